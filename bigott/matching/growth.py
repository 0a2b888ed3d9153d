"""Beliefs about which node is which, and the sweep that spreads and revises them."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from bigott.kernels.images import Premises
from bigott.kernels.marginals import marginals, with_swaps
from bigott.kernels.sweep import CLOSED, CONSTANT, COST, Sweep, sweep
from bigott.matching.chances import Chances
from bigott.matching.network import Network
from bigott.matching.premises import premises
from bigott.matching.regions import regions
from bigott.matching.roles import roles
from bigott.matching.weights import HIGHEST, fitted_weights, usual_weights

F = np.float32

_SUGGESTED, _ALIKE = 0.7, 0.5
"""The chance at first of a partner that a plan suggests, and that of all the targets with the nearest profiles."""
_NEAREST, _SHARPNESS = 24, 3.0
"""How many those are, and the nats by which the furthest is less likely than one with the same profile."""
_MEMORY = 0.4
"""The share of a belief that lasts through a sweep. Without it, twins would swap for ever."""
_TOLERANCE = 0.01
_DOUBT = 1.25
"""Near twins differ by links that each lost by luck, so a swap's margin is shrunk once more, to this power.

That is for what neighbours hear, which does best with more doubt than is true of the answer.
"""
_LEAST_REACH, _PACE, _BOLDEST = 0.15, 1.15, -3.5
"""The constant is as low as lets this share of the sources reach for a partner, and so many times as many as before.

Low odds keep a region from settling on a wrong partner before the right one gets there. They rise up to the last.
"""
_THRIVING = 0.03
"""They do not rise while a sweep makes the beliefs surer by this share."""
_SETTLED = 0.01
"""Beliefs have settled once a sweep makes them surer by less than this share."""
_EARLY, _NEARLY_ALL = 3, 0.9
"""Profiles are searched only if so many sweeps leave less than this share of the nodes with a partner."""
_FAINT, _FAINT_SWEEPS = 0.02, 8
"""Beliefs that are this faint may be right all the same, and take so many sweeps to show it."""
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
    gain: float = 0.0
    """The share by which the last sweep made the beliefs surer."""
    recalled: int = 0
    """How many of the held-out pairs came first."""


def from_partners(network: Network, partners: np.ndarray) -> Belief:
    """From a suggested partner, or -1, for each source."""
    partners = partners.copy()
    partners[network.held] = -1  # What suggested them may have seen these pairs.
    columns, chances = Chances.of(partners)
    return _first(network, Chances(columns, F(_SUGGESTED) * chances), partners)


def from_profiles(network: Network) -> Belief:
    """From the targets that are nearest to each source by their profiles and features."""
    points = [np.hstack([side.profiles, side.features]) for side in network.sides]
    distances, columns = network.nearest(points, _NEAREST)
    distances[columns < 0] = 0
    near = np.exp(-_SHARPNESS * (distances / (distances.max(1, keepdims=True) + 1e-9)) ** 2) * (columns >= 0)
    chances = _ALIKE * near / (near.sum(1, keepdims=True) + 1e-9)
    return _first(network, Chances(columns, chances.astype(F)), network.known)


def _first(network: Network, chances: Chances, partners: np.ndarray) -> Belief:
    partners = network.known if len(network.held) else np.maximum(partners, network.known)
    weights = usual_weights(network, partners, int(np.sum(partners >= 0)))
    weights[CONSTANT] = _BOLDEST
    return Belief(chances, weights, holding=len(network.held) > 0)


def swept(network: Network, belief: Belief) -> Belief:
    known, held = network.known.copy(), network.held[: len(network.held) * belief.holding]
    known[held] = -1
    rows = np.flatnonzero((known < 0) & (network.groups[0] >= 0))
    given, shares = premises(network, belief.chances.with_known(known), known, belief.weights)
    out = _candidates(network, belief, given, rows, held)
    weights, reach = belief.weights.copy(), 0.0
    if not len(network.held):
        weights[CONSTANT], reach = _paced(network, belief, out.log_odds.max(1)[rows] - weights[CONSTANT])
        out.log_odds[:] += weights[CONSTANT] - belief.weights[CONSTANT]
    chances, free = marginals(out.columns, out.log_odds, network.shape[1], _TOLERANCE)

    def revised(doubt: float) -> Chances:
        new = with_swaps(out.columns, out.log_odds * shares[:, None] ** F(doubt), chances, network.shape[1])
        return Chances.ranked(out.columns, new * (1 - F(_MEMORY) * given.paired)[:, None] + F(_MEMORY) * out.before)

    moved = _counted(belief._replace(chances=revised(_DOUBT), weights=weights, reach=reach), belief, rows)
    if belief.holding:
        return _learned(network, moved, out, free)
    return _reweighed(network, moved) if moved.left else moved._replace(chances=revised(0))


def _candidates(network: Network, belief: Belief, given: Premises, rows: np.ndarray, held: np.ndarray) -> Sweep:
    lacking = belief.left <= _MOST_SWEEPS - _EARLY and given.paired.sum() < _NEARLY_ALL * min(network.shape)
    kinds, places = roles(network.graphs, given.table), regions(network, Chances(given.columns, given.chances))
    source, target = (side._replace(roles=kinds[at], regions=places[at]) for at, side in enumerate(network.sides))
    out = sweep(source, target, given, network.all_hints if lacking else network.hints, rows, held)
    if network.costs is not None:
        costs = network.costs_of(out.columns)
        barred = np.isinf(costs)
        out.columns[barred], out.before[barred], out.log_odds[barred], costs[barred] = -1, 0, CLOSED, 0
        out.log_odds[:] += given.weights[COST] * costs
        out.clues[:, :, COST] = costs[held]
    return out


def _learned(network: Network, belief: Belief, out: Sweep, free: np.ndarray) -> Belief:
    """With the weights that the held-out pairs show."""
    held, truth = network.held, network.known[network.held]
    offsets = np.where(out.columns[held] >= 0, np.log(free[held] + 1e-300), -np.inf)
    right, usual = out.columns[held] == truth[:, None], usual_weights(network, network.known, 0)
    recalled = int(np.sum(belief.chances.columns[held, 0] == truth))
    return belief._replace(weights=fitted_weights(out.clues, offsets, right, usual), recalled=recalled)


def _reweighed(network: Network, belief: Belief) -> Belief:
    """Where no pairs were held out, the likely ones say how much distances count."""
    if len(network.held):
        return belief
    partners, count = np.maximum(belief.chances.likely, network.known), belief.chances.chances.sum(dtype=float)
    weights = usual_weights(network, partners, count)
    weights[CONSTANT] = belief.weights[CONSTANT]
    return belief._replace(weights=weights)


def _paced(network: Network, belief: Belief, best: np.ndarray) -> tuple[float, float]:
    """The constant and the reach, from each source's best log odds without a constant."""
    (n, m), count = network.shape, float(belief.chances.chances.sum())
    best = np.append(best[:: 1 + len(best) // 2000], CLOSED)
    constants = np.linspace(min(-math.log(m), _BOLDEST), _BOLDEST, 16)
    paced = np.interp(max(_LEAST_REACH, _PACE * belief.reach), expit(best[:, None] + constants).mean(0), constants)
    paced = min(paced, belief.weights[CONSTANT]) if belief.gain > _THRIVING else paced
    # These odds would make as many pairs as are believed in, if nothing else were known.
    fitted = math.log((count + 1) / ((max(n - count, 0) + 1) * (max(m - count, 0) + 1)))
    constant = max(float(paced), min(fitted, HIGHEST))
    return constant, float(expit(best + constant).mean())


def _counted(new: Belief, old: Belief, rows: np.ndarray) -> Belief:
    """With the number of sweeps that are left."""
    after, before = (float(np.sum(own.chances.chances[rows, 0] ** 2, dtype=float)) for own in (new, old))
    done, steady = _MOST_SWEEPS - old.left, -_SETTLED * len(rows) <= after - before <= _SETTLED * after
    new = new._replace(gain=(after - before) / (after + 1))
    held_back = new.reach > 0 and new.weights[CONSTANT] < _BOLDEST
    settled = steady and not held_back and done >= (_FAINT_SWEEPS if after < _FAINT * len(rows) else 1)
    if not old.holding:
        return new._replace(left=0 if settled and old.left >= _LAST_SWEEPS + 1 else old.left - 1)
    if settled or old.left == _LAST_SWEEPS + 1:
        return new._replace(holding=False, left=_LAST_SWEEPS)
    return new._replace(left=old.left - 1)
