"""Beliefs about which node is which, and the sweep that spreads and revises them."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from bigott.kernels.images import Premises
from bigott.kernels.marginals import marginals
from bigott.kernels.sweep import CLOSED, CONSTANT, COST, HITS, WIDTH, Sweep, shrinkage, sweep
from bigott.matching.chances import Chances
from bigott.matching.network import Network
from bigott.matching.survival import survival
from bigott.matching.weights import HIGHEST, fitted_weights, usual_weights

F = np.float32

_SUGGESTED, _ALIKE = 0.7, 0.5
"""The chance at first of a partner that a plan suggests, and that of all the targets with the nearest profiles."""
_SHARPNESS = 3.0
"""The nats by which the furthest of those is less likely than one with the same profile."""
_MEMORY = 0.4
"""The share of a belief that lasts through a sweep. Without it, twins would swap for ever."""
_LEAST_FREE = 0.02
"""A target that seems taken is still found with this chance, since what took it may be wrong."""
_TOLERANCE = 0.01
_LEAST_REACH, _PACE, _BOLDEST = 0.15, 1.15, -4.0
"""The constant is as low as lets this share of the sources reach for a partner, and so many times as many as before.

Low odds keep a region from settling on a wrong partner before the right one gets there. They rise up to the last.
"""
_SETTLED = 0.01
"""Beliefs have settled once a sweep makes them surer by less than this share."""
_MOST_SWEEPS, _LAST_SWEEPS = 40, 3
"""The last ones follow the release of the held-out pairs."""


class Belief(NamedTuple):
    chances: Chances
    weights: np.ndarray
    """Those of the clues."""
    holding: bool
    """Whether some known pairs are held out."""
    left: int = _MOST_SWEEPS
    """The most sweeps still to come."""
    reach: float = 0.0
    """The share of sources that would take a partner if none had to compete."""
    recalled: int = 0
    """How many of the held-out pairs came first."""


def first_belief(network: Network, suggested: np.ndarray | None, by_profiles: bool) -> Belief:
    """From a partner or -1 for each source, from the targets whose profiles are nearest, or both."""
    columns, chances = np.full((network.shape[0], WIDTH), -1, np.int32), np.zeros((network.shape[0], WIDTH), F)
    if by_profiles:
        distances, columns = network.nearest([side.profiles for side in network.sides], WIDTH)
        distances[columns < 0] = 0
        near = np.exp(-_SHARPNESS * (distances / (distances.max(1, keepdims=True) + 1e-9)) ** 2) * (columns >= 0)
        chances = (_ALIKE * near / (near.sum(1, keepdims=True) + 1e-9)).astype(F)
    if suggested is not None:
        # What suggested them may have seen the pairs that are held out.
        rows = np.setdiff1d(np.flatnonzero(suggested >= 0), network.held)
        columns[rows], chances[rows] = -1, 0
        columns[rows, 0], chances[rows, 0] = suggested[rows], _SUGGESTED
    weights = usual_weights(network, network.known)
    weights[CONSTANT] = _BOLDEST
    return Belief(Chances(columns, chances), weights, holding=len(network.held) > 0)


def swept(network: Network, belief: Belief) -> Belief:
    known, held = network.known.copy(), network.held[: len(network.held) * belief.holding]
    known[held] = -1
    rows = np.flatnonzero((known < 0) & (network.groups[0] >= 0))
    given = _premises(network, belief.chances.with_known(known), known, belief.weights)
    out = _priced(network, sweep(*network.sides, given, network.hints, rows, held), held, belief.weights)
    weights, reach = belief.weights.copy(), 0.0
    if not len(network.held):
        weights[CONSTANT], reach = _paced(network, belief, out.log_odds[rows].max(1) - weights[CONSTANT])
        out.log_odds[:] += weights[CONSTANT] - belief.weights[CONSTANT]
    chances, free = marginals(out.columns, out.log_odds, network.shape[1], _TOLERANCE)
    chances *= 1 - F(_MEMORY) * np.minimum(given.paired, 1)[:, None]
    moved = belief._replace(chances=Chances.ranked(out.columns, chances + F(_MEMORY) * out.before), reach=reach)
    if belief.holding:
        offsets = np.where(out.columns[held] >= 0, np.log(free[held] + 1e-300), -np.inf)
        right = out.columns[held] == network.known[held, None]
        weights = fitted_weights(out.clues, offsets, right, usual_weights(network, network.known))
        moved = moved._replace(recalled=int(np.sum(moved.chances.columns[held, 0] == network.known[held])))
    elif not len(network.held):
        constant, weights = weights[CONSTANT], usual_weights(network, moved.chances.likely)
        weights[CONSTANT] = constant
    return _counted(moved._replace(weights=weights), belief, rows)


def _premises(network: Network, believed: Chances, known: np.ndarray, weights: np.ndarray) -> Premises:
    (columns, chances), (source, target) = believed, (graph.links for graph in network.graphs)
    paired = np.minimum(chances.sum(1), 1)
    taken = np.minimum(np.bincount(columns.ravel() + 1, chances.ravel(), network.shape[1] + 1)[1:], 1).astype(F)
    model = survival(network.graphs, believed.likely)
    free = np.where(network.groups[1] >= 0, np.log(np.maximum(1 - taken, F(_LEAST_FREE))), CLOSED)
    free[known[known >= 0]] = CLOSED
    heed = max(weights[HITS], F(0)) * shrinkage.py_func(2 * source.summed(paired[source.ends])) * (known < 0)
    # A miss costs both sides alike, however much sparser one of them is.
    lasting = 1 - np.sqrt((1 - model.lasting[0]) * F(1 - model.shares[1]))
    misses = target.summed(np.log1p(-model.lasting[1][target.kinds] * taken[target.ends]))
    seen = target.summed(taken[target.ends])
    return Premises(columns, chances, paired, heed, model.table, lasting, free, misses, seen, weights)


def _priced(network: Network, out: Sweep, held: np.ndarray, weights: np.ndarray) -> Sweep:
    if network.costs is not None:
        costs = network.costs_of(out.columns)
        barred = np.isinf(costs)
        out.columns[barred], out.before[barred], out.log_odds[barred], costs[barred] = -1, 0, CLOSED, 0
        out.log_odds[:] += weights[COST] * costs
        out.clues[:, :, COST] = costs[held]
    return out


def _paced(network: Network, belief: Belief, best: np.ndarray) -> tuple[float, float]:
    """The constant and the reach, from each source's best log odds without a constant."""
    (n, m), count = network.shape, float(belief.chances.chances.sum())
    best = np.append(best[:: 1 + len(best) // 2000], CLOSED)
    constants = np.linspace(min(-math.log(m), _BOLDEST), _BOLDEST, 16)
    paced = np.interp(max(_LEAST_REACH, _PACE * belief.reach), expit(best[:, None] + constants).mean(0), constants)
    # These odds would make as many pairs as are believed in, if nothing else were known.
    fitted = math.log((count + 1) / ((max(n - count, 0) + 1) * (max(m - count, 0) + 1)))
    constant = max(float(paced), min(fitted, HIGHEST))
    return constant, float(expit(best + constant).mean())


def _counted(new: Belief, old: Belief, rows: np.ndarray) -> Belief:
    """With the number of sweeps that are left."""
    after, before = (float(np.sum(own.chances.chances[rows, 0] ** 2, dtype=float)) for own in (new, old))
    first = old.left == _MOST_SWEEPS
    settled = not first and abs(after - before) <= _SETTLED * after
    if not old.holding:
        return new._replace(left=0 if settled and old.left >= _LAST_SWEEPS + 1 else old.left - 1)
    if settled or old.left == _LAST_SWEEPS + 1:
        return new._replace(holding=False, left=_LAST_SWEEPS)
    return new._replace(left=old.left - 1)
