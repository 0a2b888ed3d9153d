"""Plans held as a whole matrix, on the host or on the GPU."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from bigott.kernels.draws import draw_columns
from bigott.kernels.placement import like, on_gpu, on_host, placed
from bigott.kernels.selection import heaviest
from bigott.kernels.threads import matmul
from bigott.plans.base import Plan
from bigott.plans.ragged import from_padded


class DensePlan(Plan):
    matrix: np.ndarray

    def placed(self, gpu: bool) -> Plan:
        return self if on_gpu(self.matrix) == gpu else replace(self, matrix=placed(self.matrix, gpu))

    def to_dense(self) -> np.ndarray:
        return on_host(self.matrix).astype(np.float64)

    def to_sparse(self) -> csr_array:
        return csr_array(on_host(self.matrix), dtype=np.float64)

    def heaviest(self, count: int) -> csr_array:
        columns, mass = heaviest(self.matrix, min(count, self.shape[1]))
        return from_padded(columns, mass.astype(np.float64), mass > 0, self.shape[1])

    def _entropy(self) -> float:
        terms = np.maximum(self.matrix, np.finfo(self.matrix.dtype).tiny)
        np.log(terms, out=terms)
        terms *= self.matrix
        return -float(terms.sum(dtype=float))

    def push(self, values: np.ndarray) -> np.ndarray:
        return _times(self.matrix.T, values)

    def pull(self, values: np.ndarray) -> np.ndarray:
        return _times(self.matrix, values)

    def sample(self, rows: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        return draw_columns(self.matrix, rows, rng.random(len(rows)))


def _times(matrix: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The product is taken on the GPU if either is there, and comes back where the values are."""
    gpu = on_gpu(matrix) or on_gpu(values)
    return like(matmul(placed(matrix, gpu).astype(values.dtype, copy=False), placed(values, gpu)), values)
