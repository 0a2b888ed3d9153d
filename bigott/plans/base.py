"""What every plan can do, dense or sparse."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.sparse import csr_array

from bigott.errors import ProblemError
from bigott.kernels.simplex import Basis, maximise
from bigott.plans.items import Items
from bigott.plans.ragged import row_numbers

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Plan(ABC):
    """How much mass goes from each source item to each target item."""

    matrix: Any
    source: Items
    target: Items

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.source), len(self.target)

    @abstractmethod
    def to_dense(self) -> np.ndarray:
        """The plan as a float64 matrix."""

    @abstractmethod
    def to_sparse(self) -> csr_array:
        """The plan's non-zero entries."""

    @abstractmethod
    def heaviest(self, count: int) -> csr_array:
        """At most `count` entries of each row, the largest first."""

    @abstractmethod
    def push(self, values: np.ndarray) -> np.ndarray:
        """Carry rows of values from the source items to the target items: plan.T @ values."""

    @abstractmethod
    def pull(self, values: np.ndarray) -> np.ndarray:
        """Carry rows of values from the target items to the source items: plan @ values."""

    @abstractmethod
    def sample(self, rows: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A column for each of `rows`, drawn in proportion to its mass, and the mass of the whole row."""

    def factor(self, rank: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """U and V with `rank` columns, where U @ V.T has the plan's marginals and its leading singular directions."""
        n, m = self.shape
        if rank >= min(n, m):
            identity = np.eye(min(n, m), dtype=np.float32)
            return (identity, self.push(identity)) if n <= m else (self.pull(identity), identity)
        rows, columns = self.pull(np.ones((m, 1), np.float32)), self.push(np.ones((n, 1), np.float32))
        columns = columns / max(rows.sum(), 1e-30)
        right = rng.standard_normal((m, rank - 1), np.float32)
        for _ in range(2):
            left = np.linalg.qr(self.pull(right) - rows @ (columns.T @ right))[0]
            right = self.push(left) - columns @ (rows.T @ left)
        p, q = self.source.weights, self.target.weights / self.target.weights.sum()
        return np.column_stack([p, left]).astype(np.float32), np.column_stack([q, right]).astype(np.float32)

    def with_mass(self, mass: float) -> Self:
        factor = mass / float(self.source.weights.sum())
        source, target = (replace(side, weights=side.weights * factor) for side in (self.source, self.target))
        return replace(self, matrix=self.matrix * factor, source=source, target=target)

    def matching(self) -> np.ndarray:
        """For each source position, its target position, or -1 if it has no mass.

        It is one-to-one, with as much of the plan's mass as possible, where each side's weights are equal and there are
        enough targets. Otherwise each source takes the target that gets most of its mass.
        """
        candidates = self.heaviest(16)
        active = np.diff(candidates.indptr) > 0
        best = np.full(len(active), -1)
        best[active] = candidates.indices[candidates.indptr[:-1][active]]
        usable = self.target.weights > 0
        distinct = len(np.unique(best[active])) == active.sum()
        if distinct or not (self.source.even and self.target.even) or active.sum() > usable.sum():
            return best
        # The constant favours matching more items within the plan's support.
        gain = candidates / candidates.data.max()
        gain.data += 1e-3
        basis = maximise(gain, Basis.empty(active * 1.0, usable * 1.0), usable, 1e-7)
        rows, columns, mass = basis.pairs(len(best))
        best[:] = -1
        best[rows[mass > 0.5]] = columns[mass > 0.5]
        usable[columns[mass > 0.5]] = False
        left_over = np.flatnonzero(active & (best < 0))
        best[left_over] = np.flatnonzero(usable)[: len(left_over)]
        return best

    def matches(self) -> pd.DataFrame:
        """`matching()` in the user's own ids, as the columns source, target and weight."""
        columns = self.matching()
        rows = np.flatnonzero(columns >= 0)
        return self._table(rows, columns[rows], self.matrix[rows, columns[rows]])

    def top(self, count: int = 1) -> pd.DataFrame:
        """The `count` heaviest targets of each source, as the columns source, target and weight."""
        if not isinstance(count, int | np.integer) or count < 1:
            raise ProblemError(f"The number of targets for each source must be 1 or more, not {count!r}.")
        entries = self.heaviest(count)
        return self._table(row_numbers(entries), entries.indices, entries.data)

    def _table(self, rows: np.ndarray, columns: np.ndarray, mass: np.ndarray) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame({"source": self.source.names(rows), "target": self.target.names(columns), "weight": mass})

    def transfer(self, labels: Any) -> pd.DataFrame:
        """Give each target item the source label that sends it most mass, with that mass's share as the confidence.

        `labels` is a sequence by position, or a dict or Series by id. Items with no label, or a missing one, do not vote.
        """
        import pandas as pd

        codes, classes = pd.factorize(self.source.arrange(labels, "labels", missing=None))
        voters = np.flatnonzero(codes >= 0)
        one_hot = csr_array((np.ones(len(voters)), (voters, codes[voters])), shape=(len(codes), max(len(classes), 1)))
        votes = csr_array(self.matrix.T @ one_hot)
        mass = votes.max(axis=1).toarray().ravel()
        winners = pd.Series(classes).infer_objects().reindex(np.where(mass > 0, votes.argmax(axis=1), -1))
        confidence = np.minimum(mass / np.maximum(self.target.weights, 1e-300), 1.0)
        targets = self.target.names(np.arange(len(mass)))
        return pd.DataFrame({"target": targets, "label": winners.to_numpy(), "confidence": confidence})

    def __repr__(self) -> str:
        return f"<{type(self).__name__} from {self.shape[0]:,} to {self.shape[1]:,} items>"
