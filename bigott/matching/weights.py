"""How much each clue counts: as it usually does, or as it does on pairs whose answer is known."""

import math

import numpy as np
from scipy.special import expit, logsumexp, softmax

from bigott.kernels import sweep as clue
from bigott.matching.network import Network

F = np.float32

HIGHEST = 3.0
"""The most that the constant can be. Odds that are higher throughout change little, and slow the propagation."""
_USUAL = {
    clue.HITS: 0.6,
    clue.SOURCE_MISSES: 0.1,
    clue.TARGET_MISSES: 0.1,
    clue.PLACE: 0.7,
    clue.DEGREE_GAP: -0.3,
    clue.PROFILE_GAP: -1.0,
    clue.FEATURE_GAP: -1.0,
    clue.ROLE_GAP: -2.5,
    clue.REGION_GAP: -3.0,
    clue.COST: -1.0,
}
_STRICTER = 0.17
"""Misses count for this much more once nearly all nodes have partners, or strangers would be paired off at last."""
_STRONGEST = {clue.PROFILE_GAP: 1.0, clue.FEATURE_GAP: 3.0}
"""The most nats that a unit of these distances stands for."""
_SUPERSEDED = 0.8
"""The share of what profiles say that links repeat, once nearly all nodes have partners."""
_LEAST_PAIRS, _MOST_PAIRS = 20, 2000
_TYPICAL = 0.6
"""If this quantile of the distances is d for true pairs and D for others, d stands for log(D / d) nats."""
_RIDGE = 50.0
"""The precision with which the usual weights are believed."""
_FREAK = 0.01
"""Any listed target may be the partner with this chance, so that one misjudged hub does not set the weights."""
_MOST_LISTED = 0.9
"""Held-out sources all have partners and others may not, so no greater share is taken to be listed, unless it
comes first.
"""
_NEWTON_STEPS, _STEP_SIZES = 3, (1.0, 0.3, 0.1, 0.03)
_HOPE = 1.0
"""Nats on top of the constant that held-out pairs show, which lack the help that they could give each other."""


def usual_weights(network: Network, partners: np.ndarray, count: float) -> np.ndarray:
    """A distance counts by how well it tells the given pairs from pairs at random. `count` pairs are believed in."""
    weights = np.array([_USUAL.get(number, 0.0) for number in range(clue.CLUES)], F)
    late = min(count / min(network.shape), 1) ** 4
    weights[[clue.SOURCE_MISSES, clue.TARGET_MISSES]] += _STRICTER * late
    rows = np.flatnonzero(partners >= 0)
    if len(rows) < _LEAST_PAIRS:
        return weights
    rows, (source, target) = np.random.default_rng(0).permutation(rows)[:_MOST_PAIRS], network.sides
    points = (source.profiles, target.profiles), (source.features, target.features)
    for (number, strongest), (x, y) in zip(_STRONGEST.items(), points, strict=True):
        gaps = (np.linalg.norm(x[rows] - y[np.roll(partners[rows], turn)], axis=1) for turn in (0, 1))
        near, far = (np.quantile(own, _TYPICAL) + 1e-6 for own in gaps)
        weights[number] = -np.clip(math.log(far / near) / near, 0, strongest)
    weights[clue.PROFILE_GAP] *= 1 - _SUPERSEDED * late
    return weights


def fitted_weights(clues: np.ndarray, offsets: np.ndarray, right: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """From sources whose partner is known, with a row each: `right` marks it, and `offsets` add to the log odds.

    The clues are weighed by how they rank it where it is listed. The constant then follows from how often it is.
    """
    listed = right.any(1)
    weights = _conditional_logit(clues[listed].astype(float), offsets[listed], right[listed], usual.astype(float))
    weights[clue.CONSTANT] = 0
    scores = clues @ weights
    highest = HIGHEST - min(np.median(np.where(np.isfinite(offsets), scores, -50).max(1)), 0)
    totals, constants = logsumexp(scores + offsets, axis=1), np.linspace(-50, highest, 107)
    expected = expit(totals[:, None] + constants).sum(0)
    firsts = np.take_along_axis(right, (scores + offsets).argmax(1)[:, None], 1).sum()
    wanted = min(listed.sum(), max(_MOST_LISTED * len(listed), firsts)) + 0.5
    weights[clue.CONSTANT] = min(np.interp(wanted, expected, constants) + _HOPE, highest)
    return weights.astype(F)


def _conditional_logit(clues: np.ndarray, offsets: np.ndarray, right: np.ndarray, usual: np.ndarray) -> np.ndarray:
    def loss_and_shares(weights: np.ndarray) -> tuple[float, np.ndarray]:
        shares = softmax(clues @ weights + offsets, axis=1)
        return _RIDGE * np.sum((weights - usual) ** 2) / 2 - np.log(shares[right] + _FREAK).sum(), shares

    weights, flat = usual, clues.reshape(-1, clue.CLUES)
    loss, shares = loss_and_shares(weights)
    for _ in range(_NEWTON_STEPS):
        trust, means = shares[right] / (shares[right] + _FREAK), np.einsum("rc,rcf->rf", shares, clues)
        gradient = trust @ (means - clues[right]) + _RIDGE * (weights - usual)
        curvature = (flat.T * (shares * trust[:, None]).ravel()) @ flat - (means.T * trust) @ means
        move = np.linalg.solve(curvature + _RIDGE * np.eye(clue.CLUES), gradient)
        for size in _STEP_SIZES:
            tried, tried_shares = loss_and_shares(weights - size * move)
            if tried < loss:
                weights, loss, shares = weights - size * move, tried, tried_shares
                break
    return weights
