"""Graphs whose links have kinds, and what two of them have in common."""

from typing import NamedTuple

import numpy as np

from bigott.kernels.compiler import kernel

ANYWHERE, NEARBY, NEARBY_REVERSED = range(3)
"""The columns of `Links.rarity`."""
_FAR = 30.0
"""A shared neighbour with over so many times the links of the two counts for less, since it is everyone's."""


class Links(NamedTuple):
    """The links of node i are those from `starts[i]` to `starts[i + 1]`, in the order of their other ends."""

    starts: np.ndarray
    ends: np.ndarray
    kinds: np.ndarray
    reverse: np.ndarray
    """The same link, seen from its other end."""
    rarity: np.ndarray
    """One over the root of the chance that a node like this one has such a link: among all nodes, and nearby."""

    @property
    def degrees(self) -> np.ndarray:
        return np.diff(self.starts)

    def summed(self, values: np.ndarray) -> np.ndarray:
        """For each node, the sum of a value over its links."""
        running = np.zeros(len(values) + 1)
        np.cumsum(values, out=running[1:])
        return np.diff(running[self.starts]).astype(np.float32)


@kernel
def shared_neighbours(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """For each link from a node with at least as many as its other end: that end's links to the node's neighbours."""
    shared, reach = np.zeros(len(ends), np.float32), np.zeros(len(starts))
    for i in range(len(starts) - 1):
        own = ends[starts[i] : starts[i + 1]]
        for j in own:
            reach[j] = _FAR / (starts[j + 1] - starts[j])
        for link in range(starts[i], starts[i + 1]):
            j, count = ends[link], 0.0
            degree = starts[j + 1] - starts[j]
            if degree <= len(own):
                scale = np.sqrt(degree * len(own))
                for other in range(starts[j], starts[j + 1]):
                    count += min(scale * reach[np.uint32(ends[np.uint64(other)])], 1.0)
            shared[link] = count
        for j in own:
            reach[j] = 0
    return shared


def conserved(source: Links, target: Links, partners: np.ndarray) -> np.ndarray:
    """Two rows: links of the source, and links of the target that join the partners of their ends."""
    pairs = np.empty((2, len(source.ends)), np.int32)
    while (count := _conserved(source, target, partners.astype(np.int32), pairs)) > pairs.shape[1]:
        pairs = np.empty((2, count), np.int32)
    return pairs[:, :count]


@kernel
def _conserved(source: Links, target: Links, partners: np.ndarray, pairs: np.ndarray) -> int:
    """Returns how many there are, and writes as many as fit."""
    count, first = 0, np.zeros(len(target.starts), np.int64)
    for i in range(len(partners)):
        k = partners[i]
        if k < 0:
            continue
        low, high = target.starts[k], target.starts[k + 1]
        for other in range(high - 1, low - 1, -1):
            first[target.ends[other]] = other
        for link in range(source.starts[i], source.starts[i + 1]):
            end = partners[source.ends[link]]
            other = first[end]
            while low <= other < high and target.ends[other] == end:
                if count < pairs.shape[1]:
                    pairs[0, count], pairs[1, count] = link, other
                count, other = count + 1, other + 1
    return count
