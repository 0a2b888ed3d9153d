"""What every plan can do, dense or sparse."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.sparse import csr_array, issparse
from scipy.special import entr

from bigott.errors import ProblemError
from bigott.kernels.placement import on_host
from bigott.kernels.products import orthonormal
from bigott.kernels.simplex import Basis, maximise
from bigott.plans.items import Items
from bigott.plans.labels import label_chances
from bigott.plans.posterior import leading, ranked_chances, sure_text
from bigott.plans.ragged import entries_at, row_numbers, with_values
from bigott.plans.ties import tie_orders

if TYPE_CHECKING:
    import pandas as pd

_CANDIDATES = 16
"""A matching is first sought among this many of each source's heaviest targets."""


@dataclass(frozen=True, eq=False, repr=False)
class Plan(ABC):
    """How much mass goes from each source item to each target item."""

    matrix: Any
    source: Items
    target: Items
    confidence: np.ndarray | None = None
    """Where it was estimated: for each source item, the chance that its partner in `matching()` is right."""
    known: np.ndarray | None = None
    """Where pairs were given: for each source item, the position of its known target, or -1."""
    seed: int = 0
    """Decides between targets that get equal mass."""
    partners: np.ndarray | None = None
    """Where items were identified: the likeliest matching, which `matching()` then gives. -1 is no partner."""
    candidates: csr_array | None = None
    """Beside those: the chance that each source is each of a few targets. A row lists the likeliest first."""

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.source), len(self.target)

    @property
    def sides(self) -> tuple[Items, Items]:
        return self.source, self.target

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

    def factor(
        self, rank: int, rng: np.random.Generator, given: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """U and V with `rank` columns, where U @ V.T has the plan's marginals and its leading singular directions.

        `given` directions over the source items are kept whole, in place of as many of those.
        """
        n, m = self.shape
        if rank >= min(n, m):
            identity = np.eye(min(n, m), dtype=np.float32)
            return (identity, self.push(identity)) if n <= m else (self.pull(identity), identity)
        p, q = self.source.weights, self.target.weights / self.target.weights.sum()
        left, right = np.empty((n, 0), np.float32), np.empty((m, 0), np.float32)
        if rank > 1:
            rows, columns = (sums.astype(np.float32)[:, None] for sums in self.marginals())
            columns /= max(float(rows.sum()), 1e-30)
            kept = left if given is None else given
            right = rng.standard_normal((m, rank - 1 - kept.shape[1]), np.float32)
            for _ in range(2 if given is None else 1):
                left = orthonormal(np.hstack([kept, self.pull(right) - rows @ (columns.T @ right)]))
                right = self.push(left) - columns @ (rows.T @ left)
        return np.column_stack([p, left]).astype(np.float32), np.column_stack([q, right]).astype(np.float32)

    def marginals(self) -> tuple[np.ndarray, np.ndarray]:
        """The sums of the rows and of the columns."""
        return self.source.weights, self.target.weights

    def on_its_sums(self) -> Self:
        """The same plan, whose weights are the float64 sums of its entries."""
        rows, columns = (on_host(self.matrix.sum(axis, dtype=float)) for axis in (1, 0))
        return replace(self, source=replace(self.source, weights=rows), target=replace(self.target, weights=columns))

    def information(self) -> float:
        """The KL divergence from the product of its marginals, with all scaled to a mass of 1."""
        mass = float(self.source.weights.sum())
        apart = sum(entr(side.weights / mass).sum() for side in self.sides)
        return float(apart - self._entropy() / mass - np.log(mass))

    def _entropy(self) -> float:
        """The sum of -x log x over the entries."""
        return float(entr(self.to_sparse().data).sum(dtype=float))

    def placed(self, gpu: bool) -> Plan:
        """The plan on the GPU or on the host. Only dense plans leave the host."""
        return self

    def scaled(self, factor: float) -> Self:
        source, target = self.source.scaled(factor), self.target.scaled(factor)
        return replace(self, matrix=self.matrix * factor, source=source, target=target)

    def ranked(self, count: int) -> csr_array:
        """`heaviest`, where of targets with equal mass a known one comes first, and the seed orders the others."""
        order = tie_orders(self.seed, self.shape)[1]
        shuffled = self.matrix[:, order]
        if isinstance(shuffled, csr_array):
            shuffled.sort_indices()
        if self.known is not None and len(rows := np.flatnonzero(self.known >= 0)):
            shuffled[rows, np.argsort(order)[self.known[rows]]] *= 1 + 1e-6
        found = replace(self, matrix=shuffled).heaviest(count)
        columns = order[found.indices]
        mass = entries_at(self.matrix, row_numbers(found), columns).astype(float)
        return csr_array((mass, columns, found.indptr), shape=self.shape)

    def matching(self) -> np.ndarray:
        """For each source position, its target position, or -1 if it has no partner.

        Where items were identified it is the likeliest matching, whose pairs may have no mass.

        Elsewhere known pairs come first, and no pair is without mass. It is one-to-one, with as much of the plan's mass
        as possible, where each side's weights are equal and there are enough targets. Otherwise each source takes the
        target that gets most of its mass.
        """
        if self.partners is not None:
            return self.partners.astype(int)
        candidates = self.ranked(_CANDIDATES)
        partners = np.full(len(self.source), -1) if self.known is None else self.known.copy()
        active, usable = (np.diff(candidates.indptr) > 0) & self.source.matched & (partners < 0), self.target.matched
        usable[partners[partners >= 0]] = False
        best = candidates.indices[candidates.indptr[:-1][active]]
        distinct = len(np.union1d(best, partners)) == len(best) + len(np.unique(partners))
        even = all(
            np.ptp(side.weights[side.matched]) <= 1e-6 * side.weights.max() for side in self.sides if side.matched.any()
        )
        if not distinct and even and active.sum() <= usable.sum():
            best = self._one_to_one(candidates, active, usable)
            if (best < 0).any():
                best = self._one_to_one(self.to_sparse(), active, usable)
        partners[active] = best
        return partners

    def _one_to_one(self, candidates: csr_array, active: np.ndarray, usable: np.ndarray) -> np.ndarray:
        """Partners for as many of the active sources as the candidates allow, and then with the most mass."""
        gain = with_values(candidates, candidates.data / candidates.data.max() + len(active))
        start = Basis.empty(active * 1.0, usable * 1.0)
        basis = maximise(gain, start, usable, tie_orders(self.seed, self.shape), 1e-7)
        return basis.partners(len(active))[active]

    def matches(self) -> pd.DataFrame:
        """`matching()` in the user's own ids, as the columns source, target, weight and any confidence."""
        columns = self.matching()
        rows = np.flatnonzero(columns >= 0)
        table = self._table(rows, columns[rows])
        return table if self.confidence is None else table.assign(confidence=self.confidence[rows])

    def unmatched(self) -> tuple[np.ndarray, np.ndarray]:
        """The ids of the source items and of the target items that have no partner."""
        partners = self.matching()
        # Where mass is moved, a target that shares a source with others has a partner too.
        sharing = self.target.matched & (self.partners is None)
        targets = np.setdiff1d(np.flatnonzero(~sharing), partners)
        return self.source.names(np.flatnonzero(partners < 0)), self.target.names(targets)

    def top(self, count: int = 1) -> pd.DataFrame:
        """Up to `count` targets of each source, as the columns source, target and weight.

        Where items were identified they are the likeliest, with that chance as the column confidence, and a weight may
        be 0. Elsewhere they are the heaviest.
        """
        if not isinstance(count, int | np.integer) or count < 1:
            raise ProblemError(f"The number of targets for each source must be 1 or more, not {count!r}.")
        chances = self._chances()
        entries = self.ranked(count) if chances is None else leading(chances, count)
        table = self._table(row_numbers(entries), entries.indices).astype({"weight": float})
        return table if chances is None else table.assign(confidence=entries.data)

    def _chances(self) -> csr_array | None:
        if self.partners is None:
            return None
        candidates = csr_array(self.shape) if self.candidates is None else self.candidates
        return ranked_chances(candidates, self.partners, self.confidence)

    def _table(self, rows: np.ndarray, columns: np.ndarray) -> pd.DataFrame:
        import pandas as pd

        mass = entries_at(self.matrix, rows, columns)
        return pd.DataFrame({"source": self.source.names(rows), "target": self.target.names(columns), "weight": mass})

    def project(self, values: Any) -> Any:
        """For each source item, the weighted mean of the rows of `values` that it goes to; NaN if it moves no mass.

        `values` has a number or a row for each target item. An array or a sparse matrix goes by position, and gives an
        array. A DataFrame or Series goes by id, and gives one that is indexed by the source's ids.
        """
        rows = self.target.rows_of(values, "values")
        mass = self.pull(np.ones((self.shape[1], 1)))
        sums = (self.to_sparse() @ rows).toarray() if issparse(rows) else self.pull(rows)
        means = np.divide(sums, mass, out=np.full(sums.shape, np.nan), where=mass > 0)
        return self.source.labelled(means if np.ndim(values) == 2 else means[:, 0], like=values)

    def transfer(self, labels: Any) -> pd.DataFrame:
        """Give each target item the source label that sends it most mass, with a confidence.

        Where items were identified, that is the chance that the label is right. Elsewhere it is the label's share of
        the target's mass.

        `labels` is a sequence by position, or a dict or Series by id. Items without a label do not vote.
        """
        import pandas as pd

        one_hot, classes = self.source.one_hot(labels)
        votes = csr_array(self.matrix.T @ one_hot)
        mass = votes.max(axis=1).toarray().ravel()
        given, weights = np.where(mass > 0, votes.argmax(axis=1), -1), np.maximum(self.target.weights, 1e-300)
        if (chances := self._chances()) is None:
            confidence = np.minimum(mass / weights, 1.0)
        else:
            shares = entries_at(self.matrix, row_numbers(chances), chances.indices) / weights[chances.indices]
            confidence = label_chances(chances, shares, one_hot, given)
        winners = pd.Series(classes).infer_objects().reindex(given)
        targets = self.target.names(np.arange(len(mass)))
        return pd.DataFrame({"target": targets, "label": winners.to_numpy(), "confidence": confidence})

    def __repr__(self) -> str:
        sure = "" if self.confidence is None else f", confidence {sure_text(self.confidence)}"
        return f"<{type(self).__name__} from {self.shape[0]:,} to {self.shape[1]:,} items{sure}>"
