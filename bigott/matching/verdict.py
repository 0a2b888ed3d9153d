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


def credence(network: Network, belief: Belief) -> float:
    """The chance that the likely pairs are more than the best of very many tries."""
    if belief.recalled >= max(_LEAST_RECALLED, _RECALLED * len(network.held)):
        return 1.0
    partners = np.where(network.known >= 0, network.known, belief.chances.likely)
    count = int(np.sum((partners >= 0) & (network.known < 0)))
    naming = sum(_log_choices(size, count) for size in network.shape) + math.lgamma(count + 1)
    return float(expit(survival(network.graphs, partners).evidence - _OWN_COST * naming - 1))


def _log_choices(size: int, count: int) -> float:
    return math.lgamma(size + 1) - math.lgamma(count + 1) - math.lgamma(max(size - count, 0) + 1)
