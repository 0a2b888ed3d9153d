"""From what pairs cost to their chances, where any item may also stay single."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bigott.kernels.marginals import marginals
from bigott.kernels.simplex import Basis, maximise
from bigott.matching.cycles import coldness
from bigott.matching.shortlists import Evidence, Shortlist, owners_of
from bigott.plans.ragged import from_padded
from bigott.plans.ties import tie_orders

_MOST_FITS = 4
_SURE, _DOUBTFUL = 0.95, 0.5
"""Above the first sureness a drawn matching is much like the best. Below the second, one fit falls short."""
_CLEARER = 1.5
"""One matching is clearer than another if it shows this many times less noise, which no sample does by luck."""
_SEED, _LEAST_SEED = 0.1, 8
"""The cheapest tenth of the pairs, and at least so many, are taken to be true."""
_SPREADS, _MARGIN = 5.0, 8.0
"""A true pair costs at most so many standard deviations, and so many nats, above the median."""
_SINGLE = 12.0
"""The most nats that staying single is charged. More would slow the propagation, and less would break long chains."""
_TOLERANCE = 0.003
"""The error that is left in the chances, and in nats that of the best matching."""
_DRAWS = 4
"""How often a source draws again if its target was taken."""
_LEAST_LEFT = 0.02
"""A source whose free targets have less chance than this stays single in a draw."""


@dataclass(frozen=True, eq=False)
class Odds:
    pairs: Shortlist
    partners: np.ndarray
    """The matching that the weights were measured on."""
    weights: np.ndarray
    """For each term, the nats that a cost of 1 stands for."""
    choosy: bool = True
    """Whether items stay single rather than pay far more than most pairs do."""

    @classmethod
    def fitted(cls, pairs: Shortlist, partners: np.ndarray, rng: np.random.Generator) -> Odds:
        """The best matching has absorbed some noise, so the weights are measured again on matchings that are drawn."""
        odds = cls(pairs, partners, coldness(pairs, partners, rng))._with_or_without_singles(rng)._cleared(rng)
        for fit in range(_MOST_FITS):
            if odds.sureness > (_DOUBTFUL if fit else _SURE):
                break
            drawn = odds.drawn(rng)
            odds = replace(odds, partners=drawn, weights=coldness(pairs, drawn, rng))
        return odds

    def _with_or_without_singles(self, rng: np.random.Generator) -> Odds:
        """A costly pair may be of two strangers, or of one item that lies where the sides are most distorted."""
        eager = replace(self, choosy=False)
        if np.sum(self.best >= 0) >= self.pairs.allowed.most_pairs or np.array_equal(self.best, eager.best):
            return self
        ours, theirs = (coldness(self.pairs, odds.best, rng) for odds in (self, eager))
        return self if (ours > _CLEARER * theirs).any() else eager

    def _cleared(self, rng: np.random.Generator) -> Odds:
        """Wrong pairs pass for noise, so the weights are measured again while the best matching sheds them."""
        odds = self
        for _ in range(_MOST_FITS):
            if np.array_equal(odds.best, odds.partners):
                break
            weights = coldness(self.pairs, odds.best, rng)
            if not (weights > _CLEARER * odds.weights).any():
                break
            odds = replace(odds, partners=odds.best, weights=weights)
        return odds

    def under(self, terms: Sequence[Evidence], rng: np.random.Generator) -> Odds:
        """The odds from other costs of the same pairs."""
        pairs = replace(self.pairs, terms=terms)
        return replace(self, pairs=pairs, weights=coldness(pairs, self.partners, rng))

    def heated(self, factor: float) -> Odds:
        return replace(self, weights=self.weights / factor)

    @cached_property
    def _gains(self) -> np.ndarray:
        """The log odds of each pair against both its items staying single."""
        columns, costs = self.pairs.columns, np.tensordot(self.weights, self.pairs.values, 1)
        paid = costs[self.pairs.places(self.partners)]
        beyond_all = costs.max() + np.ptp(costs) + 2 * _SINGLE
        most = _limit(paid) if self.choosy and len(paid) else beyond_all
        return np.where(columns >= 0, most - costs, -np.inf)

    @cached_property
    def _basis(self) -> Basis:
        n, m = self.pairs.shape
        arcs, room = from_padded(self.pairs.columns, self._gains, self._gains > 0, m), np.ones(m)
        return maximise(arcs, Basis.empty(np.ones(n), room), room, tie_orders(0, arcs.shape), _TOLERANCE)

    @cached_property
    def best(self) -> np.ndarray:
        """The likeliest matching."""
        best = np.full(self.pairs.shape[0], -1)
        rows, taken, mass = self._basis.pairs(len(best))
        best[rows[mass > 0.5]] = taken[mass > 0.5]
        return best

    @cached_property
    def chances(self) -> np.ndarray:
        """Of each listed pair. The best matching's prices come off first, since odds could not hold them."""
        (n, m), columns = self.pairs.shape, self.pairs.columns
        prices = np.maximum(self._basis.dual[n:-1], 0)[columns]
        profits = np.maximum((self._gains - prices).max(1, keepdims=True), 0)
        log_odds = self._gains - np.maximum(prices - _SINGLE, 0) - np.maximum(profits - _SINGLE, 0)
        return self._with_swaps(marginals(columns, log_odds, m, _TOLERANCE)[0].astype(float))

    def _with_swaps(self, chances: np.ndarray) -> np.ndarray:
        """Belief propagation is blind to the shortest cycles: of two near twins it takes the likelier for certain."""
        pairs, best = self.pairs, self.best
        own, owners = pairs.places(best), np.append(owners_of(best, pairs.shape[1]), -1)[pairs.columns]
        rows, places = np.nonzero((owners >= 0) & (best >= 0)[:, None] & ~own)
        rivals, held = owners[rows, places], (chances * own).sum(1)
        costs = np.tensordot(self.weights, pairs.values, 1)
        paid, left_over = (costs * own).sum(1), self.weights @ pairs.at(rivals, best[rows])
        margins = costs[rows, places] + left_over - paid[rows] - paid[rivals]
        swapped, raised = np.minimum(held[rows], held[rivals]) * np.exp(-np.maximum(margins, 0)), chances.copy()
        raised[rows, places] = np.maximum(chances[rows, places], swapped)
        return raised / (1 + (raised - chances).sum(1, keepdims=True))

    @property
    def sureness(self) -> float:
        """The mean chance of a source's likeliest target, among as many sources as can have one."""
        return float(self.chances.max(1).sum() / max(self.pairs.allowed.most_pairs, 1))

    def support(self, partners: np.ndarray) -> float:
        """How many of these pairs can be expected to be right, as a share of those that there can be."""
        return float(self.chances[self.pairs.places(partners)].sum() / max(self.pairs.allowed.most_pairs, 1))

    def drawn(self, rng: np.random.Generator) -> np.ndarray:
        """A matching whose pairs come up about as often as their chances say."""
        columns, chances = self.pairs.columns, self.chances
        partners, free = np.full(len(columns), -1), np.ones(self.pairs.shape[1], bool)
        rows = np.flatnonzero(rng.random(len(columns)) < chances.sum(1))
        for _ in range(_DRAWS):
            rows = rng.permutation(rows)
            running = np.cumsum(chances[rows] * free[columns[rows]], axis=1)
            rows, running = (part[running[:, -1] > _LEAST_LEFT] for part in (rows, running))
            places = (running <= rng.random((len(rows), 1)) * running[:, -1:]).sum(1)
            wanted, first = np.unique(columns[rows, places], return_index=True)
            partners[rows[first]], free[wanted] = wanted, False
            rows = np.delete(rows, first)
        return partners


def _limit(paid: np.ndarray) -> float:
    """The most that a true pair would cost, from the cheapest cluster among what some pairs cost."""
    paid = np.sort(paid)
    count = min(len(paid), max(_LEAST_SEED, int(_SEED * len(paid))))
    while True:
        middle, high = paid[count // 2], paid[int(0.84 * count)]  # One standard deviation apart.
        most = middle + _SPREADS * (high - middle) + _MARGIN
        if (within := int(np.searchsorted(paid, most, "right"))) <= count:
            return float(most)
        count = within
