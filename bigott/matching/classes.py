"""Nodes that nothing tells apart, by colour refinement."""

import numpy as np

from bigott.kernels.partition import mixed
from bigott.matching.network import Network

_MOST_ROUNDS = 64
"""What lies further off than so many links has had no say in the beliefs either."""


def classes(network: Network, side: int) -> np.ndarray:
    """For each of the source's (side 0) or the target's (side 1) nodes, a number that it shares with its like."""
    links, colours, count = network.graphs[side].links, _given(network, side), 0
    kinds, running = mixed(links.kinds.astype(np.uint64)) | np.uint64(1), np.zeros(len(links.ends) + 1, np.uint64)
    for _ in range(_MOST_ROUNDS):
        np.cumsum(colours[links.ends] * kinds, out=running[1:])
        colours = mixed(mixed(colours) + np.diff(running[links.starts]))
        before, count = count, 1 + int(np.count_nonzero(np.diff(np.sort(colours))))
        if count in (before, len(colours)):
            break
    return np.unique(colours, return_inverse=True)[1]


def _given(network: Network, side: int) -> np.ndarray:
    """From all but the links. A node that has a known partner, or pairs with costs, is like no other."""
    singled, rows = np.zeros(network.shape[side], bool), np.flatnonzero(network.known >= 0)
    singled[network.known[rows] if side else rows] = True
    if network.costs is not None:
        singled[network.costs.nonzero()[side]] = True
    colours = np.cumsum(singled, dtype=np.uint64) * singled
    for column in network.groups[side], network.graphs[side].triangles, *network.features[side].T:
        colours = mixed(mixed(colours) + column.astype(np.float32).view(np.uint32))
    return colours
