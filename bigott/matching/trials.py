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

_FLOOR, _CROWDING, _LUCK = 0.25, 0.45, 1.0
"""Unrelated items get a sureness of up to floor + crowding * closeness, give or take luck / sqrt(items)."""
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
        """The mixture of cold and hot that gives the likeliest matching as much chance as the shaken odds do."""
        pairs, versions = self.cold.pairs, (self.cold.chances, self.hot, self.shaken.chances)
        cold, hot, shaken = (pairs.support(chances, self.cold.best) for chances in versions)
        shares = [np.interp(shaken, [0, min(hot, cold), cold], ends) for ends in ([0, 0, 1], [0, 1, 0])]
        mixed = shares[0] * self.cold.chances + shares[1] * self.hot
        taken = np.bincount(pairs.columns.ravel() + 1, mixed.ravel())[pairs.columns + 1]
        return Chances.ranked(pairs.columns, mixed / np.maximum(taken, 1))

    def found(self, rng: np.random.Generator) -> bool:
        """Whether the items are surer of their partners than the nearest of unrelated ones would make them."""
        if self.cold.pairs.sureness(self.hot) > _CERTAIN:
            return True
        odds = self.shaken
        floor = _FLOOR + _CROWDING * closeness(odds.pairs, odds.partners, odds.weights, rng)
        return odds.sureness > floor + _LUCK / math.sqrt(max(odds.pairs.allowed.most_pairs, 1))
