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


def evidence(network: Network, belief: Belief) -> float:
    """The nats that the links among the likely pairs are worth."""
    return survival(network.graphs, np.where(network.known >= 0, network.known, belief.chances.likely)).evidence


def credence(network: Network, belief: Belief, nats: float) -> float:
    """The chance that the likely pairs, whose evidence is `nats`, are more than the best of very many tries."""
    if belief.recalled >= max(_LEAST_RECALLED, _RECALLED * len(network.held)):
        return 1.0
    count = int(np.sum((belief.chances.likely >= 0) & (network.known < 0)))
    naming = sum(_log_choices(size, count) for size in network.shape) + math.lgamma(count + 1)
    return float(expit(nats - _OWN_COST * naming - 1))


def _log_choices(size: int, count: int) -> float:
    return math.lgamma(size + 1) - math.lgamma(count + 1) - math.lgamma(max(size - count, 0) + 1)
