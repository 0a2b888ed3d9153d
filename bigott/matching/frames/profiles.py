"""First pairs between two spaces, from what each shows by itself."""

import numpy as np

from bigott.kernels.neighbours import nearest
from bigott.kernels.threads import over_rows
from bigott.matching.frames.frame import Finder, Pairs, coloured, evened
from bigott.matching.frames.search import TREE_POOL
from bigott.matching.frames.spaces import Spaces, both_ways, some_of
from bigott.tensors.points.spectra import Spectrum

F = np.float32

DESCRIBED, COMPARED = 2**12, 2**14
"""The most points of a side that get a profile, and that each of those is compared with."""
COLOURS = 0.35, 0.0, 0.7
"""Powers of their spreads by which axes count, in the order to try them. Crowds show in the lesser axes too."""
_LEADING = 8
_RANKS = 24
_NEIGHBOURS = 10
"""Beside its own profile, a point has the mean of those of so many neighbours, which is less noisy."""
_HEIGHT = 128


def along_axes(spaces: Spaces, rng: np.random.Generator) -> Pairs:
    """Two close copies have the same principal axes, and each axis is skewed the same way."""
    width = min(_LEADING, *(len(spectrum.spreads) for spectrum in spaces.spectra))
    pool = some_of(spaces.seen, TREE_POOL, rng)
    leading = (spectrum.scores[own, :width] for spectrum, own in zip(spaces.spectra, pool, strict=True))
    skews = (np.mean(spectrum.scores[:, :width] ** 3, 0, float) for spectrum in spaces.spectra)
    x, y = (np.where(skew < 0, -scores, scores) for scores, skew in zip(leading, skews, strict=True))
    return both_ways(spaces.finder, (x, y), pool, DESCRIBED, rng)


def alike(spaces: Spaces, colour: float, rng: np.random.Generator) -> Pairs:
    """By how crowded each point's surroundings are at every scale.

    Hardly any of them are right. But they join points of the same kind often enough to tilt a frame the right way.
    """
    compared = some_of(spaces.seen, COMPARED, rng)
    described = some_of(compared, DESCRIBED, rng)
    width = min(len(spectrum.spreads) for spectrum in spaces.spectra)
    x, y = (_profiles(*side, width, colour) for side in zip(spaces.spectra, described, compared, strict=True))
    return both_ways(Finder(thin=False, gpu=spaces.gpu), (x, y), described, DESCRIBED, rng)


def _profiles(spectrum: Spectrum, described: np.ndarray, compared: np.ndarray, width: int, colour: float) -> np.ndarray:
    points = coloured(Spectrum(spectrum.scores[compared, :width], spectrum.spreads[:width]), colour)
    points = evened(points, points.var(0, dtype=float))
    own, halves = points[np.searchsorted(compared, described)], np.einsum("ij,ij->i", points, points) / 2
    # As shares of the points, so that sides of different sizes have the same ranks.
    shares = np.geomspace(1.5 / len(points), 0.5, _RANKS)
    ranks = (len(points) * np.append(shares, 1 - shares[::4])).astype(int).clip(0, len(points) - 1)
    found = np.empty((len(own), len(ranks)), F)

    def fill(some: slice) -> None:
        for start in range(some.start, some.stop, _HEIGHT):
            rows = slice(start, min(start + _HEIGHT, some.stop))
            apart = halves - own[rows] @ points.T
            apart.sort()
            found[rows] = apart[:, ranks] - apart[:, :1]

    over_rows(fill, len(own), len(own) * (points.size / 16 + 8 * len(points)))
    found = (found - found.mean(0)) / (found.std(0) + F(1e-9))
    return np.hstack([found, found[nearest(own, own, 1 + _NEIGHBOURS)].mean(1)])
