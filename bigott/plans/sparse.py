"""Plans held as their non-zero entries."""

from typing import Any

import numpy as np
from scipy.sparse import csc_array, csr_array

from bigott.kernels.placement import on_gpu, sparse_on_gpu
from bigott.plans.base import Plan
from bigott.plans.ragged import from_rows, row_numbers


class SparsePlan(Plan):
    matrix: csr_array

    def to_dense(self) -> np.ndarray:
        return self.matrix.toarray()

    def to_sparse(self) -> csr_array:
        return self.matrix

    def heaviest(self, count: int) -> csr_array:
        rows = row_numbers(self.matrix)
        order = np.lexsort((-self.matrix.data, rows))
        kept = order[np.arange(len(rows)) - self.matrix.indptr[rows] < count]
        return from_rows(rows[kept], self.matrix.indices[kept], self.matrix.data[kept], self.shape)

    def marginals(self) -> tuple[np.ndarray, np.ndarray]:
        """While it is being explored, a sparse plan falls short of its weights."""
        return self.matrix.sum(1), self.matrix.sum(0)

    def push(self, values: np.ndarray) -> np.ndarray:
        return self._times(csc_array, self.shape[::-1], values)

    def pull(self, values: np.ndarray) -> np.ndarray:
        return self._times(csr_array, self.shape, values)

    def _times(self, layout: Any, shape: tuple[int, ...], values: np.ndarray) -> np.ndarray:
        matrix = layout((self.matrix.data.astype(values.dtype), self.matrix.indices, self.matrix.indptr), shape=shape)
        return (sparse_on_gpu(matrix) if on_gpu(values) else matrix) @ values

    def sample(self, rows: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        running = np.concatenate([[0.0], np.cumsum(self.matrix.data)])
        first, last = self.matrix.indptr[rows], self.matrix.indptr[rows + 1]
        mass = running[last] - running[first]
        at = np.searchsorted(running, running[first] + mass * rng.random(len(rows)), side="right") - 1
        # An empty row draws any column, with no mass.
        return np.append(self.matrix.indices, np.int32(0))[np.minimum(at, last - 1)], mass
