"""Plans held as a whole matrix."""

from __future__ import annotations

import numpy as np
from scipy.sparse import csr_array

from bigott.execution.threads import matmul
from bigott.kernels.draws import draw_columns
from bigott.kernels.selection import Ranking, select
from bigott.plans.base import Plan
from bigott.plans.ragged import from_padded


class DensePlan(Plan):
    matrix: np.ndarray

    def to_dense(self) -> np.ndarray:
        return self.matrix.astype(np.float64)

    def to_sparse(self) -> csr_array:
        return csr_array(self.matrix, dtype=np.float64)

    def heaviest(self, count: int) -> csr_array:
        n, m = self.shape
        chosen = select(Ranking.plain(n, np.zeros(m)), min(count, m), dense=self.matrix.__getitem__)
        return from_padded(chosen.columns, chosen.evidence.astype(np.float64), chosen.evidence > 0, m)

    def push(self, values: np.ndarray) -> np.ndarray:
        return matmul(self.matrix.T.astype(values.dtype, copy=False), values)

    def pull(self, values: np.ndarray) -> np.ndarray:
        return matmul(self.matrix.astype(values.dtype, copy=False), values)

    def sample(self, rows: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        return draw_columns(self.matrix, rows, rng.random(len(rows)))
