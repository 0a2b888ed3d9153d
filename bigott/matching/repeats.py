"""Graphs that repeat themselves, as lattices do. A shift or a mirror image then fits about as well as the truth."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bigott.kernels.sweep import FEATURE_GAP
from bigott.matching.growth import Belief
from bigott.matching.network import Network

_EVEN = 0.6
"""Degrees that fall by chance have a variance as large as their mean. Below this share of it, they are by design."""
_TELLING = 0.5
"""Features with this weight tell a shift from the truth."""
_AS_GOOD, _AS_TIGHT, _LEAST = 0.65, 0.9, 0.25
"""A rival counts if it earns the first share of the evidence; or the second for each pair, and the third in all."""
_SHARES = 1.0, 1 / 2, 1 / 8
"""What is left of the chances beside no rival, one, or two. Where there are two, a lattice has many."""


class Rivalry(NamedTuple):
    evidence: float
    """That of the first matching."""
    matchings: list[np.ndarray]
    """That one, and those that are about as good without any of the pairs before them."""
    open: bool = True

    @property
    def share(self) -> float:
        return _SHARES[len(self.matchings) - 1]

    def rest_of(self, network: Network) -> Network:
        """The network in which the pairs so far are forbidden."""
        partners = np.array(self.matchings)
        pairs = np.nonzero(partners >= 0)[1], partners[partners >= 0]
        barred = csr_array((np.full(len(pairs[0]), np.inf), pairs), shape=network.shape)
        return replace(network, costs=barred if network.costs is None else barred + network.costs)

    def after(self, rival: Belief, evidence: float) -> Rivalry:
        covered = np.sum(rival.chances.likely >= 0) / (np.sum(self.matchings[0] >= 0) + 1)
        if evidence <= self.evidence * np.clip(_AS_TIGHT * covered, _LEAST, _AS_GOOD):
            return self._replace(open=False)
        return Rivalry(self.evidence, [*self.matchings, rival.chances.likely], len(self.matchings) + 1 < len(_SHARES))


def may_repeat(network: Network, belief: Belief) -> bool:
    """Whether the degrees are even enough for a search for rivals, and nothing else pins the nodes down."""
    degrees = (own[own > 0] for own in (graph.links.degrees for graph in network.graphs))
    priced = network.costs is not None and np.isfinite(network.costs.data).any()
    featured = network.features[0].size > 0 and belief.weights[FEATURE_GAP] < -_TELLING
    return not priced and not featured and all(len(own) and own.var() < _EVEN * own.mean() for own in degrees)
