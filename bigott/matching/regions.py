"""Descriptions of nodes by the pairs that lie up to two links away, which also reach past nodes without a partner."""

import numpy as np
from scipy.sparse import csr_array

from bigott.kernels.links import Links
from bigott.kernels.threads import over_rows
from bigott.matching.chances import Chances
from bigott.matching.network import Network
from bigott.matching.roles import unit

F = np.float32

_HUBS = 0.75
"""A pair counts by this power of one over its degree, since a hub is near to everything."""
_NEIGHBOURS = 0.6
"""What the pairs one link away count for, beside those at two."""


def regions(network: Network, believed: Chances) -> list[np.ndarray]:
    """A unit vector for each node. Each source's likeliest pair has a random direction, which spreads on both sides."""
    columns, chances = np.maximum(believed.columns[:, 0], 0), believed.chances[:, 0]
    taken = np.bincount(columns, chances, network.shape[1]).astype(F)
    held = (network.directions[columns], chances), (network.directions, taken)

    def spread(sides: slice) -> list[np.ndarray]:
        return [_spread(graph.links, *own) for graph, own in zip(network.graphs[sides], held[sides], strict=True)]

    return [own for part in over_rows(spread, 2, 20 * len(network.graphs[0].links.ends)) for own in part]


def _spread(links: Links, directions: np.ndarray, chances: np.ndarray) -> np.ndarray:
    degrees, shape = np.maximum(links.degrees, 1).astype(F), (len(chances),) * 2
    weights, shares = chances * degrees ** F(-_HUBS), (1 / degrees)[links.ends]
    one = csr_array((weights[links.ends], links.ends, links.starts), shape) @ directions
    two = csr_array((shares, links.ends, links.starts), shape) @ one
    two -= directions * (weights * links.summed(shares))[:, None]  # What went out and came straight back.
    return unit(unit(two) + F(_NEIGHBOURS) * unit(one))
