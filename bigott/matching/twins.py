"""Confidence, shared among twins: points of two superposed clouds that differ only by noise.

Take two sources and their partners, and add the squared Mahalanobis distances within each cloud. For twins in d
dimensions the sum t is chi-squared with 2d degrees of freedom. For items that are spread evenly over k of those
dimensions, its density is 1F1(k / 2; d; t / 2) times that. A mixture over k, where 0 is twins, is fitted to the pairs
that are close.
"""

import math
from itertools import chain

import numpy as np
from scipy.special import hyp1f1, softmax

from bigott.matching.beliefs import CANDIDATES, Belief
from bigott.matching.chances import Chances
from bigott.matching.mixtures import mixture

_REACH = 4.0
"""Pairs count as close up to this multiple of the most that twins are apart, so that the background shows."""
_FLATTERED = 1.6
"""Twins are matched by their noise, which makes the variance of the pairs look smaller by about this factor."""
_BINS = 200
_STEPS = 200
_NODES = 32


def shared_among_twins(belief: Belief, partners: np.ndarray, candidates: Chances) -> Chances:
    """The chances if twins got their partners by luck.

    Other evidence gives the odds r that a source and a twin change partners. With a 1 in b for each true twin, a source
    keeps its own with the chance E[1 / (1 + sum of b r)], which is the integral over 0 < u < 1 of the product of
    (1 - chance + chance u^r).
    """
    others, chances = _twins(belief, partners)
    odds = np.exp(np.clip(belief.log_odds_of_swaps(partners, others), -30.0, 30.0))
    kept = np.zeros(len(partners))
    for node, weight in zip(*np.polynomial.legendre.leggauss(_NODES), strict=True):
        kept += weight / 2 * (1 - chances * (1 - ((node + 1) / 2) ** odds)).prod(1)
    claims = (chances * odds).T
    given = np.maximum(1 - kept, 0) * claims / (claims.sum(0) + 1e-300)
    theirs = (Chances(candidates.columns[rows], candidates.chances[rows]) for rows in others.T)
    return mixture([kept, *given], chain([candidates], theirs))


def _twins(belief: Belief, partners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nearest sources of each, and the chance that nothing in the geometry tells it from each of them."""
    (source, target), (slack, variance) = belief.clouds, belief.noise(*belief.clouds)
    size, others = source.points.shape[1], source.nearest(source.points, min(CANDIDATES + 1, len(source)))[1]
    squares = (
        source.separations(source, others, slack)[0]
        + target.some(partners).separations(target, partners[others], slack)[0]
    )
    width = _REACH * (2 * size + 4 * math.sqrt(size)) / _BINS
    bins = np.minimum(squares / (_FLATTERED * variance * width), _BINS).astype(int)
    bins[others == np.arange(len(source))[:, None]] = _BINS
    counts = np.bincount(bins.ravel(), minlength=_BINS + 1)[:_BINS]
    return others, np.append(_twin_chances(counts, width, size), 0.0)[bins]


def _twin_chances(counts: np.ndarray, width: float, size: int) -> np.ndarray:
    """For each bin of a histogram of t, the chance that a pair in it is twins."""
    if not counts.any():
        return np.zeros(_BINS)
    t, spans = (np.arange(_BINS) + 0.5) * width, np.arange(size + 1)[:, None]
    densities = softmax((size - 1) * np.log(t) - t / 2 + np.log(hyp1f1(spans / 2, size, t / 2)), axis=1)
    shares = np.full(size + 1, 1 / (size + 1))
    for _ in range(_STEPS):
        shares = shares * (densities @ (counts / (shares @ densities + 1e-300))) / counts.sum()
    return shares[0] * densities[0] / (shares @ densities + 1e-300)
