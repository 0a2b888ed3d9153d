"""The cheapest plan for exact costs, with prices that prove it.

The simplex works on a shortlist of pairs. Its prices then pick a new shortlist from all pairs, until one changes
nothing. Mass that has no pair yet pays a penalty, which grows only as far as is needed to place it: costs that the plan
can avoid, however large, then take no part in any price.
"""

import itertools
import math
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bigott.kernels.placement import on_host
from bigott.kernels.simplex import CLOSED, Basis, maximise
from bigott.plans.auctions.approach import Approach
from bigott.plans.auctions.auction import NoSaleError
from bigott.plans.exact import ExactCosts, Pairs
from bigott.plans.near_start import Near, flow_on_a_line, near_start, suits_a_tree
from bigott.plans.ragged import entries_at, from_rows
from bigott.plans.tall import Solved, TallStart, is_tall
from bigott.plans.ties import Entries, paired_around, tie_generator, tie_orders

_WHOLE = 2**19
"""Plans with up to this many cells need no shortlist. The optimum is the same, and near this size so is the time."""
_NARROW = 32
"""Nor do those with this few columns, whose rows take no more room than a shortlist."""
_CHEAPEST, _RANDOM = 12, 8
"""A row's shortlist. While prices are far off, all rows want the same columns, and random pairs set that right."""
_NEAR_CHEAPEST, _NEAR_RANDOM = 3, 1
"""The same where auctions have set the prices nearly right. More would take memory, and save no time."""
_GROWTH = 2.0**10
_MOST_PENALTY = 1e280
"""Costs beyond this are as good as infinite, since sums of them would be."""
_UNPLACED = 1e-9
"""Less than this share of an item's weight is rounding error in the weights."""


class Scope(NamedTuple):
    """Where a search starts and how far it goes. By default it ends only when its plan is proved the cheapest."""

    start: Pairs | None = None
    """The pairs of a plan to begin with."""
    among: Pairs | None = None
    """The only other pairs that may be taken, if not all."""
    rounds: float = math.inf
    """The most shortlists."""
    hold: bool = False
    """Whether there is room for all costs at once."""
    tolerance: float = 0.0
    """Between points, the search may end once its plan is proved to be within this share of the least cost."""

    def transposed(self) -> Scope:
        start, among = (pairs and (pairs[1], pairs[0]) for pairs in (self.start, self.among))
        return self._replace(start=start, among=among)


class InfeasibleError(Exception):
    """Carries a side (0 for the source) and the position of an item there whose mass has nowhere to go."""


def cheapest_flow(
    costs: ExactCosts, weights: tuple[np.ndarray, np.ndarray], moved: float | None, seed: int, scope: Scope
) -> tuple[Entries, float]:
    """Rows, columns and mass; and the most by which they can cost more than the cheapest flow, if all pairs count.

    The marginals are `weights`; or at most those, if only the mass `moved` moves.
    """
    if not costs.tables and costs.entries is not None and moved is None and scope.start is None:
        flow, optimal = _among_zeros(costs.entries, *weights, seed)
        if optimal:
            return flow, 0.0
        scope = scope._replace(start=flow[:2])
    # A pivot brings in one pair of a row, so the rows have to be the longer side.
    wide, (p, q) = costs.shape[0] < costs.shape[1], weights
    if wide:
        costs, scope, p, q = costs.transposed(), scope.transposed(), q, p
    try:
        (rows, columns, mass), gap = _upright_flow(costs, (p, q), moved, seed, scope)
    except InfeasibleError as error:
        raise InfeasibleError(int(wide), *error.args) from None
    return (columns, rows, mass) if wide else (rows, columns, mass), gap


def _upright_flow(
    costs: ExactCosts, weights: tuple[np.ndarray, np.ndarray], moved: float | None, seed: int, scope: Scope
) -> tuple[Entries, float]:
    """With at least as many rows as columns. A search with a start is a step of a descent, and near its end already."""
    points = costs.points if scope.start is None and scope.among is None and not _is_small(*costs.shape) else None
    if points and points.source.shape[1] == 1 and moved is None and costs.entries is None:
        return flow_on_a_line(points, weights, seed), 0.0
    near = None
    if points and moved != 0 and all(own.any() for own in weights) and suits_a_tree(points):
        approach = Approach((points.source, points.target), weights, moved, costs.entries, seed)
        with suppress(NoSaleError):  # The simplex finds the item that has nowhere to go.
            if scope.tolerance:
                gap = points.weight * approach.prove(scope.tolerance)
                return approach.flow(), gap
            costs, near = near_start(costs, points, approach, partial=moved is not None)
    return _Search(costs, *weights, moved, seed, scope).flow(near)


def _is_small(n: int, m: int) -> bool:
    return n * m <= _WHOLE or m <= _NARROW


def guessed_prices(columns: np.ndarray, earned: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The columns' prices, from what each pair of a plan earns.

    So few pairs leave the prices open. If the plan is about right, a pair's two items share its gain about equally.
    """
    halves = np.bincount(columns, earned, len(weights)) / 2
    return np.divide(halves, weights, out=np.zeros(len(weights)), where=weights > 0)


def _among_zeros(entries: csr_array, p: np.ndarray, q: np.ndarray, seed: int) -> tuple[Entries, bool]:
    """A flow for sparse costs, which is optimal if the mass that takes no reward finds pairs that cost nothing."""
    basis = maximise(-entries.minimum(0), Basis.empty(p, q), q, tie_orders(seed, entries.shape))
    rest = paired_around(basis.detoured[: len(p)], basis.detoured[len(p) :], entries, seed)
    rows, columns, mass = (np.concatenate(parts) for parts in zip(basis.pairs(len(p)), rest, strict=True))
    rows, columns, mass = rows[mass > 0], columns[mass > 0], mass[mass > 0]
    return (rows, columns, mass), not (entries_at(entries, rows, columns) > 0).any()


class _Search:
    """In a partial plan, the root fills the columns for nothing, and one more column takes what the rows keep."""

    def __init__(
        self, costs: ExactCosts, p: np.ndarray, q: np.ndarray, moved: float | None, seed: int, scope: Scope
    ) -> None:
        self.n, self.m = costs.shape
        self.whole = scope.among is None and _is_small(self.n, self.m)
        self.costs = costs.written_out() if (self.whole or scope.hold) and not (costs.quick or costs.index) else costs
        self.p, self.q = p, q if moved is None else np.append(q, max(p.sum() - moved, 0.0))
        self.moved, self.seed, self.scope = moved, seed, scope
        self.orders = tie_orders(seed, (self.n, len(self.q)))
        self.basis, self.penalty, self._proved = Basis.empty(self.p, self.q), 0.0, False
        self._guesses = np.zeros(self.n + len(self.q))
        """The dual values that the nodes have while they hang from the root, apart from the penalty."""
        self._last = [] if scope.start is None else [scope.start]

    @cached_property
    def _rng(self) -> np.random.Generator:
        return tie_generator(self.seed)

    def flow(self, near: Near | None = None) -> tuple[Entries, float]:
        rows, columns, mass = self.run(near).basis.pairs(self.n)
        real = columns < self.m
        return (rows[real], columns[real], mass[real]), 0.0 if self._proved else math.inf

    def run(self, near: Near | None = None) -> _Search:
        if near is not None:
            self._start_near(near)
        elif self.scope.among is None and is_tall(int(np.count_nonzero(self.p)), self.m):
            self._start_tall()
        elif self.scope.start is not None:
            self._start_from(self.scope.start)
        for done in itertools.count(1):
            waiting, gains = self._unplaced().sum(), self._gains()
            optimal = not self._pivot(gains) or self.whole or self.scope.among is not None
            left = self._unplaced()
            if not left.any() and (optimal or done >= self.scope.rounds):
                self._proved = optimal and self.scope.among is None
                break
            if left.any() and (optimal or left.sum() >= waiting):
                self._raise_penalty(gains, optimal, left)
        return self

    def _unplaced(self) -> np.ndarray:
        """What each row sends to the root; and last, what the root gives for rows that should have kept their mass."""
        detoured = self.basis.detoured
        left = np.append(detoured[: self.n], detoured[self.n + self.m :].sum())
        rounding = np.finfo(float).eps * self.n * self.p.sum()
        return np.where(left > _UNPLACED * np.append(self.p, self.p.max()) + rounding, left, 0.0)

    def _raise_penalty(self, gains: np.ndarray | csr_array, optimal: bool, left: np.ndarray) -> None:
        values = gains if isinstance(gains, np.ndarray) else gains.data
        # No way to place more mass changes more pairs than there are items.
        enough = 2 * (self.n + self.m) * float(abs(values[np.isfinite(values)]).max(initial=0))
        if self.penalty <= min(enough, _MOST_PENALTY):
            self.penalty *= _GROWTH
        elif optimal:
            raise InfeasibleError(int(left[:-1].argmax()))

    def _pivot(self, gains: np.ndarray | csr_array) -> bool:
        """Returns whether anything changed."""
        self.penalty = self.penalty or _GROWTH * _typical(gains)
        detours = self._guesses.copy()
        detours[: self.n] -= self.penalty
        detours[self.n + self.m :] -= self.penalty
        before, self.basis = self.basis, maximise(gains, self.basis, self.q, self.orders, detours=detours)
        return not all(map(np.array_equal, before, self.basis, strict=True))

    def _gains(self, prices: np.ndarray | None = None) -> np.ndarray | csr_array:
        """Minus the costs of all pairs, or of a shortlist at the basis's prices or at those given for all nodes."""
        if self.whole:
            costs = on_host(self.costs.band(slice(None)))
            return -costs if self.moved is None else -np.pad(costs, ((0, 0), (0, 1)))
        if self.scope.among is not None:
            return self._on_pairs([self.scope.among, *self._last])
        dual, fine = (self.basis.dual, self.basis.fine) if prices is None else (prices, np.zeros_like(prices))
        columns = slice(self.n, self.n + self.m)
        width, draws = (_NEAR_CHEAPEST, _NEAR_RANDOM) if self.costs.index else (_CHEAPEST, _RANDOM)
        cheapest = self.costs.shortlist(dual[: self.n], (dual[columns], fine[columns]), width, self._rng)
        drawn = np.arange(self.n).repeat(draws), self._rng.integers(self.m, size=draws * self.n)
        # Pairs that the new prices have only just pushed out tend to come back.
        lists, self._last = [cheapest, drawn, *self._last, self.basis.pairs(self.n)[:2]], [cheapest]
        return self._on_pairs(lists)

    def _on_pairs(self, lists: list[Pairs]) -> csr_array:
        if self.moved is not None:
            lists = [*lists, (np.arange(self.n), np.full(self.n, self.m))]
        keys = np.sort(np.concatenate([rows.astype(np.int64) * len(self.q) + columns for rows, columns in lists]))
        rows, columns = np.divmod(keys[np.diff(keys, prepend=-1) > 0], len(self.q))
        gains, real = np.zeros(len(rows)), columns < self.m
        gains[real] = -self.costs.at(rows[real], columns[real])
        return from_rows(rows, columns, gains, (self.n, len(self.q)))

    def _start_from(self, pairs: Pairs) -> None:
        self._pivot(self._on_pairs([pairs]))
        if self.whole or self.moved is not None or self.scope.among is not None:
            return
        rows, columns, mass = self.basis.pairs(self.n)
        prices = guessed_prices(columns, -mass * self.costs.at(rows, columns), self.q)
        self._pivot(self._gains(np.concatenate([np.zeros(self.n), np.where(self.q > 0, prices, CLOSED)])))

    def _start_near(self, near: Near) -> None:
        """A plan's pairs leave most prices open. With good guesses as the gains of detours, few need a pivot."""
        self._guesses, self.penalty = np.where(np.append(self.p, self.q) > 0, near.duals, 0.0), _GROWTH * near.error
        if self.moved is not None:
            self._guesses[self.n : self.n + self.m] = 0.0
        self._last = [near.pairs]
        self._pivot(self._on_pairs(self._last))
        self._pivot(self._gains(near.duals))

    def _start_tall(self) -> None:
        start = TallStart(self.costs, self.p, self.q, self._among, self._rng)
        with suppress(InfeasibleError):
            for solved in start.bases(self.orders[0]):
                self.basis, self.penalty = solved

    def _among(self, rows: np.ndarray, p: np.ndarray, q: np.ndarray) -> Solved:
        moved = None if self.moved is None else p.sum() - q[-1]
        q = q * (p.sum() / q.sum()) if moved is None else q[: self.m]  # Sums over many rows are not quite exact.
        search = _Search(self.costs.of_rows(rows), p, q, moved, self.seed, Scope()).run()
        return Solved(search.basis, search.penalty)


def _typical(gains: np.ndarray | csr_array) -> float:
    """The size of the costs that a plan is likely to use, among which are the least of each row."""
    sizes = abs(gains if isinstance(gains, np.ndarray) else gains.data).ravel()
    sizes = sizes[(sizes > 0) & np.isfinite(sizes)]
    rank = min(gains.shape[0], len(sizes) // 2)
    return float(np.partition(sizes, rank)[rank]) if len(sizes) else 1.0
