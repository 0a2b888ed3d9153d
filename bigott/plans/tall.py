"""A start for transport with many rows to a column.

Near the optimum of such a problem, each pivot takes a sweep over all rows, so most are kept out of the search. A sample
of the rows gives rough prices. Rows with a clear favourite at those take it, and the others share out the rest.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bigott.kernels.simplex import Basis
from bigott.plans.exact import ExactCosts

_TALL = 50
"""With this many rows to a column, most rows have a clear favourite."""


class Solved(NamedTuple):
    basis: Basis
    penalty: float
    """What unplaced mass pays in it."""


class _Favourites(NamedTuple):
    columns: np.ndarray
    leads: np.ndarray
    """By how much each row's cheapest column leads its next."""


def is_tall(rows: int, columns: int) -> bool:
    return rows > _TALL * max(columns, _TALL)


@dataclass(frozen=True)
class TallStart:
    costs: ExactCosts
    p: np.ndarray
    q: np.ndarray
    """In a partial plan it has one more column than the costs, for what the rows keep."""
    solve: Callable[[np.ndarray, np.ndarray, np.ndarray], Solved]
    """The optimum among some rows, with these weights for them and for the columns."""
    rng: np.random.Generator

    def bases(self, order: np.ndarray) -> Iterator[Solved]:
        """Bases for all rows, each nearer to the optimum than the last. `order` is a random one of the rows."""
        p, q = self.p, self.q
        rows = clear = order[p[order] > 0]
        sample = rows[: len(rows) // 4]
        favourites = self._favourites(self.solve(sample, p[sample] * (p.sum() / p[sample].sum()), q).basis)
        # A sample misjudges each column's mass by about the root of its number of rows.
        count = min(int(4 * math.sqrt(len(rows) * self.costs.shape[1])), len(rows) // 4)
        while favourites is not None:
            clear = self._fitting(clear[np.argsort(favourites.leads[clear], kind="stable")][count:], favourites.columns)
            if len(clear) < len(rows) // 4:
                return
            doubtful, chosen = np.setdiff1d(rows, clear, assume_unique=True), favourites.columns[clear]
            part = self.solve(doubtful, p[doubtful], q - np.bincount(chosen, p[clear], len(q)))
            yield part._replace(basis=self._extended(part.basis, doubtful, clear, chosen))
            favourites = self._favourites(part.basis)
            if favourites is None or not favourites.leads[clear[favourites.columns[clear] != chosen]].any():
                return
            clear = clear[favourites.columns[clear] == chosen]

    def _fitting(self, rows: np.ndarray, favourites: np.ndarray) -> np.ndarray:
        """For each column, the last of the rows that favour it, as far as they leave it some room."""
        rows = rows[::-1][np.argsort(favourites[rows[::-1]], kind="stable")]
        wanted = np.bincount(favourites[rows], self.p[rows], len(self.q))
        filled = np.cumsum(self.p[rows]) - (np.cumsum(wanted) - wanted)[favourites[rows]]
        return rows[filled + self.p[rows] / 2 < self.q[favourites[rows]]]

    def _favourites(self, part: Basis) -> _Favourites | None:
        """At the prices of a search among some rows. None if a row has no column at all."""
        (n, m), prices = self.costs.shape, part.dual[-1 - len(self.q) : -1]
        best = self.costs.cheapest(np.zeros(n), (prices[:m], np.zeros(m)), 2, self.rng)
        totals = self.costs.at(np.arange(n).repeat(2), best.clip(0).ravel()).reshape(-1, 2) + prices[best]
        keeping = prices[-1] if len(self.q) > m else np.inf
        totals = np.column_stack([np.where(best >= 0, totals, np.inf), np.full(n, keeping)])
        first, ranked = totals.argmin(1), np.sort(totals)
        if np.isinf(ranked[self.p > 0, 0]).any():
            return None
        columns = np.where(first == 2, m, best[np.arange(n), first.clip(max=1)].clip(0))
        return _Favourites(columns, ranked[:, 1] - np.where(self.p > 0, ranked[:, 0], 0.0))

    def _extended(self, part: Basis, rows: np.ndarray, others: np.ndarray, favourites: np.ndarray) -> Basis:
        """The basis of a search among some rows, with the others hanging from their favourites."""
        basis, n = Basis.empty(self.p, self.q), len(self.p)
        nodes = np.concatenate([rows, np.arange(n, len(basis.parent))])
        basis.parent[nodes], basis.parent[others] = nodes[part.parent], n + favourites
        for own, found in zip(basis[1:], part[1:], strict=True):
            own[nodes] = found
        basis.flow[others] = self.p[others]
        return basis
