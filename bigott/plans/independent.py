"""The plan that pairs items at random, which needs no matrix."""

import numpy as np
from scipy.sparse import csr_array

from bigott.plans.base import Plan
from bigott.plans.dense import DensePlan
from bigott.plans.polytope import Polytope


class IndependentPlan(Plan):
    """The outer product of the source's weights and `matrix`, which holds each target's share of every row."""

    @classmethod
    def on(cls, polytope: Polytope) -> IndependentPlan:
        source, target = (side.scaled(polytope.mass / side.weights.sum()) for side in polytope.sides)
        return cls(target.weights / polytope.mass, source, target)

    def to_dense(self) -> np.ndarray:
        return np.outer(self.source.weights, self.matrix)

    def to_sparse(self) -> csr_array:
        return csr_array(self.to_dense())

    def heaviest(self, count: int) -> csr_array:
        return DensePlan(self.to_dense(), self.source, self.target).heaviest(count)

    def push(self, values: np.ndarray) -> np.ndarray:
        return np.outer(self.matrix, self.source.weights @ values).astype(values.dtype)

    def pull(self, values: np.ndarray) -> np.ndarray:
        return np.outer(self.source.weights, self.matrix @ values).astype(values.dtype)

    def sample(self, rows: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        return rng.choice(len(self.matrix), len(rows), p=self.matrix), self.source.weights[rows]

    def factor(
        self, rank: int, rng: np.random.Generator, given: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        return self.source.weights.astype(np.float32)[:, None], self.matrix.astype(np.float32)[:, None]
