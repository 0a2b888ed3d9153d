"""Shortest paths in a graph, between points that each hang from a few of its nodes."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bigott.kernels.compiler import bare_kernel, inline, kernel
from bigott.kernels.threads import over_rows

_HEAP_WORK = 8
"""Array entries that could be read in the time that Dijkstra's algorithm takes for one edge."""


class Hooks(NamedTuple):
    """For each point, a row of nodes and its distance from each."""

    nodes: np.ndarray
    lengths: np.ndarray

    def some(self, points: np.ndarray | slice) -> Hooks:
        return Hooks(self.nodes[points], self.lengths[points])


def distances_to_nodes(graph: csr_array, starts: Hooks, dtype: type) -> np.ndarray:
    """A row for each node, and a column for each start."""
    out: np.ndarray = np.empty((graph.shape[0], len(starts.nodes)), dtype)
    edges = graph.indptr.astype(np.uint64), graph.indices.astype(np.uint32), graph.data

    def fill(some: slice) -> None:
        for number in range(some.start, some.stop):
            found, (heap, places) = np.full(len(out), np.inf), np.full((2, len(out)), -1, np.int64)
            _dijkstra(*edges, starts.nodes[number], starts.lengths[number], found, heap, places)
            out[:, number] = found

    over_rows(fill, len(starts.nodes), _HEAP_WORK * graph.nnz * len(starts.nodes))
    return out


@kernel
def onward(to_nodes: np.ndarray, nodes: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """From the distances to the nodes, those to the points with these hooks: a row for each point."""
    out = np.full((len(nodes), to_nodes.shape[1]), np.inf, to_nodes.dtype)
    for i in range(len(nodes)):
        for h in range(nodes.shape[1]):
            row, via, length = out[i], to_nodes[nodes[i, h]], to_nodes.dtype.type(lengths[i, h])
            for c in range(len(row)):
                row[c] = min(row[c], via[c] + length)
    return out


@bare_kernel
def _dijkstra(
    starts: np.ndarray,
    ends: np.ndarray,
    lengths: np.ndarray,
    seeds: np.ndarray,
    offsets: np.ndarray,
    found: np.ndarray,
    heap: np.ndarray,
    places: np.ndarray,
) -> None:
    size = 0
    for at in range(len(seeds)):
        size = _offer(found, heap, places, size, seeds[at], offsets[at])
    while size:
        node, size = heap[0], size - 1
        _sink(found, heap, places, size, heap[size])
        for e in range(starts[node], starts[node + 1]):
            size = _offer(found, heap, places, size, ends[e], found[node] + lengths[e])


@inline
def _offer(found: np.ndarray, heap: np.ndarray, places: np.ndarray, size: int, node: int, distance: float) -> int:
    """A node that has left the heap is never offered less. Returns the heap's new size."""
    if distance < found[node]:
        at = places[node]
        if at < 0:
            at, size = size, size + 1
        while at and found[heap[(at - 1) // 2]] > distance:
            heap[at] = heap[(at - 1) // 2]
            places[heap[at]], at = at, (at - 1) // 2
        found[node], heap[at], places[node] = distance, node, at
    return size


@inline
def _sink(found: np.ndarray, heap: np.ndarray, places: np.ndarray, size: int, node: int) -> None:
    at, child = 0, 1
    while child < size:
        child += child + 1 < size and found[heap[child + 1]] < found[heap[child]]
        if found[heap[child]] >= found[node]:
            break
        heap[at] = heap[child]
        places[heap[at]], at, child = at, child, 2 * child + 1
    heap[at], places[node] = node, at
