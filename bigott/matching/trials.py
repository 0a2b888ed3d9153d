"""How much of a posterior is left once the other pairs are shaken, and whether that is beyond chance.

A search picks pairs whose coincidences favour one another, so that even between unrelated data each looks sure given
the rest. Real structure does not hang on just which of its close rivals every other item took.
"""

import math
from typing import NamedTuple

import numpy as np

from bigott.matching.chances import Chances
from bigott.matching.cycles import closeness
from bigott.matching.odds import Odds

_FLOOR, _CROWDING, _CHOICE, _LUCK = 0.25, 0.45, 0.25, 1.0
"""Unrelated data were measured to stay below floor + crowding * closeness + choice * spare + luck / sqrt(pairs).

Each item has a nearest stranger. That one stands out more in many dimensions, and where a share of items is spare.
"""
_TELLING = 0.5
"""Shaking blurs real evidence too. What it takes counts in full from this share of the whole, and less below."""
_CERTAIN = 0.9
"""No coincidence is this sure when it is hot."""


class Trial(NamedTuple):
    """Three posteriors over the same lists."""

    cold: Odds
    """Given the likeliest matchings."""
    hot: np.ndarray
    """The same, at the temperature that would be right if all its evidence were coincidence."""
    shaken: Odds
    """Given matchings that were drawn from the hot odds."""

    @property
    def chances(self) -> Chances:
        """A mixture of cold and hot, in which the likeliest matching loses the chance that shaking took from it."""
        pairs, versions = self.cold.pairs, (self.cold.chances, self.hot, self.shaken.chances)
        cold, hot, shaken = (pairs.support(chances, self.cold.best) for chances in versions)
        lost = max(cold - shaken, 0)
        kept = cold - lost * min(1, lost / (_TELLING * cold or 1))
        shares = [np.interp(kept, [0, min(hot, cold), cold], ends) for ends in ([0, 0, 1], [0, 1, 0])]
        mixed = shares[0] * self.cold.chances + shares[1] * self.hot
        taken = np.bincount(pairs.columns.ravel() + 1, mixed.ravel())[pairs.columns + 1]
        return Chances.ranked(pairs.columns, mixed / np.maximum(taken, 1))

    def found(self, rng: np.random.Generator) -> bool:
        """Whether the items are surer of their partners than the nearest of unrelated ones would make them."""
        if min(self.cold.pairs.sureness(self.hot), self.shaken.sureness) > _CERTAIN:
            return True
        odds, allowed = self.shaken, self.shaken.pairs.allowed
        pairs = max(self.cold.chances.sum(), 1.0)
        crowding = closeness(odds.pairs, odds.partners, odds.weights, rng)
        spare = 1 - pairs / max(allowed.sources.sum(), allowed.targets.sum())
        return bool(odds.sureness > _FLOOR + _CROWDING * crowding + _CHOICE * spare + _LUCK / math.sqrt(pairs))
