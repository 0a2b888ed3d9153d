"""Whether two graphs correspond beyond chance."""

import math

import numpy as np
from scipy.special import expit

from bigott.matching.growth import Belief
from bigott.matching.network import Network
from bigott.matching.survival import survival

_OWN_COST = 0.7
"""The share of the nats for naming the pairs that their links must earn. A search earns less on unrelated graphs."""
_RECALLED, _LEAST_RECALLED = 0.05, 5
"""Held-out pairs settle it if this share of them came first, and at least so many."""
DEBUG = []


def credence(network: Network, belief: Belief) -> float:
    """The chance that the likely pairs are more than the best of very many tries."""
    partners = belief.chances.with_known(network.known).likely
    known = int(np.sum(network.known >= 0))
    count, (n, m) = int(np.sum(partners >= 0)) - known, (size - known for size in network.shape)
    naming = _log_choices(n, count) + _log_choices(m, count) + math.lgamma(count + 1)
    DEBUG.append((round(survival(network.graphs, partners).evidence / max(naming, 1), 2), 40 - belief.left))
    if belief.recalled >= max(_LEAST_RECALLED, _RECALLED * len(network.held)):
        return 1.0
    return float(expit(survival(network.graphs, partners).evidence - _OWN_COST * naming - 1))


def _log_choices(size: int, count: int) -> float:
    return math.lgamma(size + 1) - math.lgamma(count + 1) - math.lgamma(max(size - count, 0) + 1)
