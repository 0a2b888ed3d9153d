"""From what pairs cost to their chances, where any item may also stay single."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bigott.kernels.marginals import marginals
from bigott.kernels.simplex import Basis, maximise
from bigott.matching.chances import Chances
from bigott.matching.cycles import coldness
from bigott.matching.shortlists import Evidence, Shortlist, owners_of
from bigott.plans.ragged import from_padded
from bigott.plans.ties import tie_orders

_MOST_FITS = 4
"""Further fits move a temperature by less than its sample leaves open."""
_SURE, _DOUBTFUL = 0.95, 0.5
"""Above the first sureness a drawn matching is much like the best. Below the second, one fit falls short."""
_SURER = 0.1
"""Another start has to gain this much sureness, which is more than samples of the noise differ by."""
_CLEARER = 1.5
"""One matching is clearer than another if it shows this many times less noise, which no sample does by luck."""
_SEED, _LEAST_SEED = 0.1, 8
"""The cheapest tenth of the pairs, and at least so many, are taken to be true."""
_SPREADS, _MARGIN = 5.0, 8.0
"""A true pair costs at most so many standard deviations, and so many nats, above the median."""
_SINGLE = 12.0
"""The most nats that staying single is charged. More would slow the propagation, and less would break long chains."""
_FINE, _ROUGH = 0.003, 0.02
"""The error that is left in the chances. Doubtful ones take longest to settle, and need it least."""


@dataclass(frozen=True, eq=False)
class Odds:
    pairs: Shortlist
    partners: np.ndarray
    """The matching that the weights were measured on."""
    weights: np.ndarray
    """For each term, the nats that a cost of 1 stands for."""
    choosy: bool = True
    """Whether items stay single rather than pay far more than most pairs do."""
    tolerance: float = _FINE

    @classmethod
    def fitted(cls, pairs: Shortlist, partners: np.ndarray, rng: np.random.Generator) -> Odds:
        """The best matching has absorbed some noise, so the weights are measured again on matchings that are drawn."""
        odds = cls._measured(pairs, partners, rng)
        for start in odds._other_starts() if odds.sureness < _SURE else ():
            rival = cls._measured(pairs, start, rng)
            odds = rival if rival.sureness > odds.sureness + _SURER else odds
        for fit in range(_MOST_FITS):
            if odds.sureness > (_DOUBTFUL if fit else _SURE):
                break
            drawn = pairs.drawn(odds.chances, rng)
            tolerance = _ROUGH if odds.sureness < _DOUBTFUL else _FINE
            odds = replace(odds, partners=drawn, weights=coldness(pairs, drawn, rng), tolerance=tolerance)
        return odds

    @classmethod
    def _measured(cls, pairs: Shortlist, partners: np.ndarray, rng: np.random.Generator) -> Odds:
        return cls(pairs, partners, coldness(pairs, partners, rng))._with_or_without_singles(rng)._cleared(rng)

    def _other_starts(self) -> Iterator[np.ndarray]:
        """Many wrong pairs hide how little noise there is. Strangers or a noisy term may have brought them in."""
        if len(self.weights) > 1:
            yield from (replace(self, weights=alone, choosy=False).best for alone in np.diag(self.weights))
        paired, paid = self.partners >= 0, (self._costs * self.pairs.places(self.partners)).sum(1)
        cheap = paired & (paid <= _limit(paid[paired], 0.0))
        if cheap.sum() < _SURE * paired.sum():
            yield np.where(cheap, self.partners, -1)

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

    @cached_property
    def _costs(self) -> np.ndarray:
        return np.tensordot(self.weights, self.pairs.values, 1)

    @cached_property
    def _gains(self) -> np.ndarray:
        """The log odds of each pair against both its items staying single."""
        columns, costs = self.pairs.columns, self._costs
        paid = costs[self.pairs.places(self.partners)]
        beyond_all = costs.max() + np.ptp(costs) + 2 * _SINGLE
        most = _limit(paid, _MARGIN) if self.choosy else beyond_all
        return np.where(columns >= 0, most - costs, -np.inf)

    @cached_property
    def _basis(self) -> Basis:
        n, m = self.pairs.shape
        arcs, room = from_padded(self.pairs.columns, self._gains, self._gains > 0, m), np.ones(m)
        return maximise(arcs, Basis.empty(np.ones(n), room), room, tie_orders(0, arcs.shape), _FINE)

    @cached_property
    def best(self) -> np.ndarray:
        """The likeliest matching."""
        return self._basis.partners(self.pairs.shape[0])

    @cached_property
    def chances(self) -> np.ndarray:
        """Of each listed pair. The best matching's prices come off first, since odds could not hold them."""
        (n, m), columns = self.pairs.shape, self.pairs.columns
        prices = np.maximum(self._basis.dual[n:-1], 0)[columns]
        profits = np.maximum((self._gains - prices).max(1, keepdims=True), 0)
        log_odds = self._gains - np.maximum(prices - _SINGLE, 0) - np.maximum(profits - _SINGLE, 0)
        return self._with_swaps(marginals(columns, log_odds, m, self.tolerance)[0].astype(float))

    @cached_property
    def _rivals(self) -> np.ndarray:
        """For each listed pair, the source that has its target in the best matching, or -1."""
        return np.append(owners_of(self.best, self.pairs.shape[1]), -1)[self.pairs.columns]

    @cached_property
    def _margins(self) -> np.ndarray:
        """The nats that the best matching loses if a paired source takes a target, and gives its own in exchange."""
        paid = (self._costs * self.pairs.places(self.best)).sum(1)
        possible = (self.pairs.columns >= 0) & (self.best >= 0)[:, None]
        margins, swaps = np.where(possible, self._costs - paid[:, None], np.inf), possible & (self._rivals >= 0)
        rivals, left_over = self._rivals[swaps], self.best[np.nonzero(swaps)[0]]
        margins[swaps] += self.weights @ self.pairs.at(rivals, left_over) - paid[rivals]
        margins[swaps] += self.pairs.allowed.barred.at(rivals, left_over)
        return np.maximum(margins, 0)

    def _with_swaps(self, chances: np.ndarray) -> np.ndarray:
        """Belief propagation is blind to the shortest cycles: of two near twins it takes the likelier for certain."""
        held = np.append((chances * self.pairs.places(self.best)).sum(1), 0.0)
        raised = np.maximum(chances, np.minimum(held[:-1, None], held[self._rivals]) * np.exp(-self._margins))
        return raised / (1 + (raised - chances).sum(1, keepdims=True))

    def heated(self, factor: float) -> np.ndarray:
        """The chances at a temperature this many times as high, where each source of a swap pays half.

        Sources do not compete here. Lists favour the same few targets, so most would be left with their own partners.
        """
        odds = np.exp(-self._margins / np.where(self._rivals >= 0, 2 * factor, factor))
        return odds * (self.chances.sum(1) / np.maximum(odds.sum(1), 1))[:, None]

    @property
    def listed(self) -> Chances:
        return Chances.ranked(self.pairs.columns, self.chances)

    @property
    def sureness(self) -> float:
        return self.pairs.sureness(self.chances)

    def support(self, partners: np.ndarray) -> float:
        return self.pairs.support(self.chances, partners)


def _limit(paid: np.ndarray, margin: float) -> float:
    """The most that a true pair would cost, from the cheapest cluster among what some pairs cost."""
    if not len(paid):
        return margin
    paid = np.sort(paid)
    count = min(len(paid), max(_LEAST_SEED, int(_SEED * len(paid))))
    while True:
        middle, high = paid[count // 2], paid[int(0.84 * count)]  # One standard deviation apart.
        most = middle + _SPREADS * (high - middle) + margin
        if (within := int(np.searchsorted(paid, most, "right"))) <= count:
            return float(most)
        count = within
