"""Two spaces of points, with all that is given about their pairs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bigott.kernels.neighbours import squared_distances
from bigott.matching.frames.frame import THIN_WIDTH, Finder, Frame, Pairs, Positions, coloured, is_thin
from bigott.tensors.points.spectra import Spectrum

F = np.float32

_ITEMS_PER_AXIS, _FEWEST_AXES = 4, 8
"""With more axes for so few items, a frame could fit any pairs."""
_ASKED_BACK = 200
_HELD_SHARE, _MOST_HELD = 0.2, 2000
_KNOWN_SHARE = 0.3
"""Known pairs count for up to this share of the others, so that a few settle which way round the sides lie."""
_MOST_FOR_ONE = 0.01
"""But one of them counts for no more than this share, or the frame would fit its noise."""


@dataclass(frozen=True, eq=False)
class Spaces:
    spectra: tuple[Spectrum, Spectrum]
    items: Positions
    """Those that have any weight."""
    known: Pairs
    features: tuple[np.ndarray, np.ndarray] | None = None
    """Coordinates that mean the same on both sides."""
    gpu: bool = False
    seed: int = 0
    rough: bool = False

    @property
    def smaller(self) -> int:
        """The side with fewer items, of which more can have a partner."""
        return int(len(self.items[1]) < len(self.items[0]))

    @cached_property
    def held(self) -> np.ndarray:
        """Items of the smaller side that the search never sees, and so cannot have fitted."""
        unknown = without(self.items[self.smaller], self.known[self.smaller])
        count = min(int(_HELD_SHARE * len(unknown)), _MOST_HELD)
        return np.random.default_rng(self.seed).permutation(unknown)[:count]

    @cached_property
    def seen(self) -> Positions:
        rest = without(self.items[self.smaller], self.held)
        return (self.items[0], rest) if self.smaller else (rest, self.items[1])

    @cached_property
    def thin(self) -> bool:
        return all(map(is_thin, self.spectra))

    @cached_property
    def finder(self) -> Finder:
        return Finder(self.thin, self.gpu)

    @cached_property
    def _points(self) -> list[np.ndarray]:
        most = max(_FEWEST_AXES, min(map(len, self.items)) // _ITEMS_PER_AXIS)
        return [coloured(Spectrum(scores[:, :most], spreads[:most])) for scores, spreads in self.spectra]

    def frame(self, pairs: Pairs, shown: Positions, width: int | None = None, folds: np.ndarray | None = None) -> Frame:
        """On all axes, or on the half of the first `width` that agree best."""
        x, y = (points[:, :width] for points in self._points)
        rank = x.shape[1] if width is None else width // 2
        return Frame.fitted(
            x, y, self._with_known(pairs), min(rank, THIN_WIDTH) if self.thin else rank, self.rough, shown, folds
        )

    def known_agreement(self, pairs: Pairs) -> float:
        """The correlation of the known pairs in the frame of these, or 0 if there are none."""
        frame = self.frame(pairs, (self.known.sources, self.known.targets))
        size = np.linalg.norm(frame.source) * np.linalg.norm(frame.target)
        return float(np.vdot(frame.source, frame.target) / size) if size else 0.0

    def _with_known(self, pairs: Pairs) -> Pairs:
        count, whole = len(self.known.sources), pairs.weights.sum()
        each = max(1.0, whole * min(_KNOWN_SHARE / max(count, 1), _MOST_FOR_ONE))
        return Pairs.joined(pairs, self.known._replace(weights=np.full(count, each)))

    @property
    def everything(self) -> Positions:
        return np.arange(len(self.spectra[0].scores)), np.arange(len(self.spectra[1].scores))

    def everywhere(self, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
        """The places of all items, in the frame of these pairs and by their features."""
        return self.with_features(self.frame(pairs, self.everything), pairs, self.everything)

    def with_features(self, frame: Frame, pairs: Pairs, shown: Positions) -> tuple[np.ndarray, np.ndarray]:
        """The frame's points beside their features, which count by how well they agree on the pairs."""
        if self.features is None:
            return frame.source, frame.target
        (x, y), (sources, targets, weights) = self.features, self._with_known(pairs)
        by_chance = x.var(0).sum() + y.var(0).sum() + 1e-30
        apart = np.average(squared_distances(x[sources], y, targets[:, None])[:, 0], weights=weights)
        scale = F(max(1 - apart / by_chance, 0.0) * np.sqrt(2 / by_chance))
        return np.hstack([frame.source, scale * x[shown[0]]]), np.hstack([frame.target, scale * y[shown[1]]])


def some_of(items: Positions, count: int, rng: np.random.Generator) -> Positions:
    """At most so many of each side's."""
    first, second = (own if len(own) <= count else np.sort(rng.choice(own, count, replace=False)) for own in items)
    return first, second


def both_ways(
    finder: Finder, points: tuple[np.ndarray, np.ndarray], items: Positions, count: int, rng: np.random.Generator
) -> Pairs:
    """Some of each side's items with their nearest on the other. Those that want the same one share a weight of 1."""
    parts = []
    for side, rows in enumerate(some_of((np.arange(len(items[0])), np.arange(len(items[1]))), count, rng)):
        found = finder(points[side][rows], points[1 - side], 1)[:, 0]
        ends = items[side][rows], items[1 - side][found]
        parts.append(Pairs(ends[side], ends[1 - side], 1 / np.bincount(found)[found]))
    return Pairs.joined(*parts)


def mutual_share(finder: Finder, own: np.ndarray, others: np.ndarray, rows: np.ndarray) -> float:
    """The share of some of a side's points that are the nearest of their nearest."""
    rows = rows[:: -(-len(rows) // _ASKED_BACK)]
    return float(np.mean(finder(others[finder(own[rows], others, 1)[:, 0]], own, 1)[:, 0] == rows))


def without(items: np.ndarray, others: np.ndarray) -> np.ndarray:
    return items[~np.isin(items, others)]
