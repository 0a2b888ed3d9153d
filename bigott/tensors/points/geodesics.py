"""Distances along the surface that some points sample: shortest paths in the graph of their nearest neighbours."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from bigott.kernels.neighbours import FEW_COLUMNS, far_apart, nearest, squared_distances
from bigott.kernels.paths import Hooks, distances_to_nodes, onward
from bigott.tensors.points.rows import BLOCK_CELLS, Rows

F = np.float32

NEIGHBOURS = 12
"""Fewer make paths zigzag, and more let them jump between parts that nearly touch."""
ROUGH_NEIGHBOURS = 32
"""In many columns, who is nearest is largely noise, which more neighbours even out."""
MOST_NODES = 2**15
"""Of more points, a sample of this size makes the graph, so that a path takes the same time however many there are."""
HOOKS = 4
"""Every other point hangs from this many of its nearest nodes."""
LANDMARKS, LANDMARK_CELLS = 128, 2**21
"""At least so many, and among few nodes as many as give this many distances."""
_DENSEST = 1e-3
"""The least spacing, as a share of the mean. Points that coincide have none."""
_SHORTEST = 1e-300
"""Stands for a length of 0, which a sparse matrix would take for no edge."""


@dataclass(frozen=True, eq=False)
class Geodesics:
    graph: csr_array
    hooks: Hooks
    landmarks: np.ndarray
    """Points that are spread evenly over the others."""

    @classmethod
    def of(cls, points: np.ndarray, unit: float, neighbours: int) -> Geodesics:
        """A step of 1 among the `points` has the length `unit`."""
        from scipy.spatial import KDTree

        order = np.random.default_rng(0).permutation(len(points))[:MOST_NODES]
        # In the order of a tree's leaves, neighbours lie close in memory too.
        order = order[KDTree(points[order, :FEW_COLUMNS]).indices]
        nodes = np.ascontiguousarray(points[order])
        hooks = Hooks(np.zeros((len(points), 1), np.int32), np.zeros((len(points), 1)))
        if len(order) < len(points):
            hooks = _nearest(points, nodes, HOOKS, unit)
        hooks.nodes[order], hooks.lengths[order] = np.arange(len(order))[:, None], 0
        # From the same first one, two copies get the same landmarks.
        outermost = int(np.linalg.norm(nodes - nodes.mean(0), axis=1).argmax())
        landmarks = far_apart(nodes, max(LANDMARKS, LANDMARK_CELLS // len(nodes)), outermost)
        return cls(_joined(_graph(nodes, unit, neighbours), nodes, unit), hooks, order[landmarks])

    def evened(self) -> Geodesics:
        """With each edge relative to the lengths of those about it, so that paths count about their hops."""
        graph, rows = self.graph, np.repeat(np.arange(self.graph.shape[0]), np.diff(self.graph.indptr))
        spacings = graph.sum(1) / np.maximum(np.diff(graph.indptr), 1)
        roots = np.sqrt(np.maximum(spacings / (spacings.mean() or 1.0), _DENSEST))
        graph = csr_array((graph.data / (roots[rows] * roots[graph.indices]), graph.indices, graph.indptr), graph.shape)
        return Geodesics(
            graph, Hooks(self.hooks.nodes, self.hooks.lengths / roots[self.hooks.nodes] ** 2), self.landmarks
        )

    def between(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        height = max(2, 4 * BLOCK_CELLS // self.graph.shape[0])
        bands = (self.hooks.some(rows[start : start + height]) for start in range(0, len(rows), height))
        ends = self.hooks.some(columns)
        distances = np.vstack([onward(distances_to_nodes(self.graph, band, float), *ends).T for band in bands])
        distances[rows[:, None] == columns] = 0
        return distances


class ToLandmarks(Rows):
    """Each point's distances to the landmarks, made as they are read."""

    def __init__(self, geodesics: Geodesics) -> None:
        self._geodesics, self.shape = geodesics, (len(geodesics.hooks.nodes), len(geodesics.landmarks))
        self.height = BLOCK_CELLS // self.shape[1]

    @cached_property
    def _to_nodes(self) -> np.ndarray:
        own = self._geodesics
        return distances_to_nodes(own.graph, own.hooks.some(own.landmarks), F)

    def _read(self, rows: slice) -> np.ndarray:
        return onward(self._to_nodes, *self._geodesics.hooks.some(rows))


def _nearest(queries: np.ndarray, nodes: np.ndarray, count: int, unit: float) -> Hooks:
    found = nearest(queries, nodes, count)
    return Hooks(found, np.maximum(unit * np.sqrt(squared_distances(queries, nodes, found)), _SHORTEST))


def _graph(nodes: np.ndarray, unit: float, neighbours: int) -> csr_array:
    ends, lengths = _nearest(nodes, nodes, 1 + neighbours, unit)
    return _edges(np.arange(len(nodes)).repeat(ends.shape[1]), ends.ravel(), lengths.ravel(), len(nodes))


def _edges(starts: np.ndarray, ends: np.ndarray, lengths: np.ndarray, count: int) -> csr_array:
    graph = csr_array((lengths, (starts, ends)), shape=(count, count))
    return graph.maximum(graph.T)


def _joined(graph: csr_array, nodes: np.ndarray, unit: float) -> csr_array:
    """While the graph is in pieces, each piece gets its shortest edge to another."""
    from scipy.sparse.csgraph import connected_components

    while True:
        count, pieces = connected_components(graph, directed=False)
        if count == 1:
            return graph
        ends, lengths = np.zeros(len(nodes), int), np.full(len(nodes), np.inf)
        # Any two pieces differ in some bit of their numbers.
        for bit in range(int(count - 1).bit_length()):
            halves = [np.flatnonzero((pieces >> bit) & 1 == value) for value in (0, 1)]
            for own, others in halves, halves[::-1]:
                found, apart = (part[:, 0] for part in _nearest(nodes[own], nodes[others], 1, unit))
                closer = apart < lengths[own]
                ends[own[closer]], lengths[own[closer]] = others[found[closer]], apart[closer]
        order = np.argsort(lengths, kind="stable")
        starts = order[np.unique(pieces[order], return_index=True)[1]]
        graph = graph.maximum(_edges(starts, ends[starts], lengths[starts], len(nodes)))
