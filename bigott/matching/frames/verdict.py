"""Whether two spaces hold the same items, or only items of the same kinds.

Any two samples of one population lie on top of each other, so a good fit shows nothing. Items that the search never saw
show it in two ways. A stranger has neighbours on the other side as a native has, whereas an item that is there too has
one more, before them all. And its partner is one that no other item has for its nearest.
"""

import math
from collections.abc import Sequence

import numpy as np

from bigott.matching.frames.frame import Finder, Pairs
from bigott.matching.frames.spaces import Spaces, mutual_share

_NEIGHBOURS = 8
_GRAIN = 1e-5
"""Points of a frame that are closer than this differ by little more than float32's rounding."""
_NATIVES = 2000
_REPEATED = 0.2
"""With fewer points in places that repeat, those have no say."""
_LEAST = 0.05
_ERRORS = 3.5
"""A sign counts if it passes that share by so many standard errors."""
_LEAST_MUTUAL = 0.15
"""With fewer items nearest to their own nearest, the sides do not even lie on each other, as both signs assume."""
_FARTHEST = 2.0
"""Nor do they if the squared distances across are this many times those between neighbours within."""
_MOST_CLAIMS = 2**26
"""Pairs. With more, the first sign is exact enough, and the second would take a search for every item."""


def is_identified(spaces: Spaces, pairs: Pairs, rng: np.random.Generator) -> bool:
    points = spaces.with_features(spaces.frame(pairs, spaces.items), pairs, spaces.items)
    sides = points[spaces.smaller], points[1 - spaces.smaller]
    kept, counts = zip(*map(_distinct, sides), strict=True)
    own, others, held = (
        sides[0][kept[0]],
        sides[1][kept[1]],
        np.isin(spaces.items[spaces.smaller][kept[0]], spaces.held),
    )
    if held.sum() < 2 or len(others) < 4:
        return False
    if mutual_share(spaces.finder, own, others, np.flatnonzero(held)) < _LEAST_MUTUAL:
        return False
    signs = [_nearer(spaces.finder, own[held], others, rng)]
    if len(own) * len(others) <= _MOST_CLAIMS:
        signs.append(_unclaimed(spaces.finder, own, others, held))
    return _as_often(spaces.finder, own, others, counts) and any(
        share > _LEAST + _ERRORS * error for share, error in signs
    )


def _distinct(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One of each set of points that coincide, as far as their leading axes show, and the size of that set."""
    cells = np.round(points[:, :_NEIGHBOURS] / _GRAIN).astype(np.int64).view(np.uint64)
    keys = cells @ np.random.default_rng(0).integers(2**63, size=cells.shape[1], dtype=np.uint64)
    firsts, counts = np.unique(keys, return_index=True, return_counts=True)[1:]
    return firsts, counts


def _as_often(finder: Finder, own: np.ndarray, others: np.ndarray, counts: Sequence[np.ndarray]) -> bool:
    """Whether places that repeat do so as often on the other side. Any two samples of whole numbers share places."""
    repeated = np.flatnonzero(counts[0] > 1)[:_NATIVES]
    if counts[0][counts[0] > 1].sum() < _REPEATED * counts[0].sum() or counts[1].max() == 1:
        return True
    return bool(np.mean(counts[1][finder(own[repeated], others, 1)[:, 0]] == counts[0][repeated]) > 0.5)


def _nearer(finder: Finder, held: np.ndarray, others: np.ndarray, rng: np.random.Generator) -> tuple[float, float]:
    """By what share the nearest of the others is nearer than the next ones foretell, and its standard error."""
    natives = others[rng.permutation(len(others))[:_NATIVES]]
    found = finder.distances(np.vstack([held, natives]), others, 1 + _NEIGHBOURS)
    # Each point's distances count relative to its own, so that those in sparse regions do not decide.
    across, within = (own / (own[:, -1:] + 1e-30) for own in (found[: len(held), :-1], found[len(held) :, 1:]))
    (first, second, *_), (first_native, second_native, *_) = across.mean(0), within.mean(0)
    slope = (1 - second) / max(1 - second_native, 1e-9)
    foretold, whole = 1 - min(slope, 1) * (1 - first_native), max(min(slope, 1) * first_native, 1e-9)
    # Noise adds the same to every distance. Those that spread more than the natives' show a partner only if it is
    # nearer outright: they may be those of points that lie another way.
    outright = 1 - np.median(found[: len(held), 0]) / (np.median(found[len(held) :, 1]) + 1e-30)
    steep = (1 - slope * (1 - first_native) - first) / whole
    # A few strangers that are all near by luck also vary little, so they count as varying as natives do at least.
    spread = within[:, 0].var()
    error = math.sqrt(max(across[:, 0].var(), spread) / len(across) + spread / len(within))
    share = min((foretold - first) / whole, max(steep, outright)) if outright > 1 - _FARTHEST else 0.0
    return float(share), error / whole


def _unclaimed(finder: Finder, own: np.ndarray, others: np.ndarray, held: np.ndarray) -> tuple[float, float]:
    """By what share more of the held items want one that no other wants than luck could give, and its error."""
    prices = finder.hub_prices(others, others)
    wanted, free = finder(own, others, 1, prices)[:, 0], np.ones(len(others), bool)
    free[wanted[~held]] = False
    luck = free.mean()
    return float(free[wanted[held]].mean() - luck), math.sqrt(luck * (1 - luck) / held.sum())
