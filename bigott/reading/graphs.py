"""NetworkX graphs, and lists of graphs or of adjacency matrices."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from bigott.errors import DataError
from bigott.reading.external_sort import Layout, Sorter
from bigott.reading.networks import both_directions
from bigott.reading.reader import Entries
from bigott.reading.summary import Summary
from bigott.reading.vocabulary import natural_order
from bigott.tensors.base import Tensor
from bigott.tensors.convert import as_tensor

_EDGES_AT_A_TIME = 2**14


def is_graph(source: Any) -> bool:
    return all(hasattr(source, name) for name in ("nodes", "edges", "is_directed"))


def _on_layer(indices: np.ndarray, layer: int | None) -> np.ndarray:
    return indices if layer is None else np.vstack([indices, np.full(indices.shape[1], layer)])


def _graph_entries(graph: Any, positions: dict[Any, int], summary: Summary) -> Iterator[Entries]:
    edges = iter(graph.edges(data="weight", default=1))
    while some := list(itertools.islice(edges, _EDGES_AT_A_TIME)):
        for source, target, weight in some:
            if not isinstance(weight, int | float | np.integer | np.floating | np.bool_) or not np.isfinite(
                weight * 1.0
            ):
                raise DataError(
                    f"The edge from {source!r} to {target!r} has the weight {weight!r}, not a finite number."
                )
        summary.rows += len(some)
        indices = np.array([[positions[edge[end]] for edge in some] for end in (0, 1)])
        weights = np.array([edge[2] for edge in some], np.float64)
        yield (indices, weights) if graph.is_directed() else both_directions(indices, weights)


def read_graphs(source: Any, sorter: Sorter, summary: Summary) -> Layout:
    """One graph, or a list of them as layers over all their nodes. Nodes without edges are kept."""
    layered = not is_graph(source)
    graphs = source if layered else [source]
    # Sorting by repr first settles the order of nodes that print alike, such as 1 and "1".
    nodes = sorted({node for graph in graphs for node in graph.nodes}, key=repr)
    ids = np.fromiter(nodes, object)[natural_order(pa.array(map(str, nodes), pa.large_string()))]
    positions = {node: position for position, node in enumerate(ids)}
    for layer, graph in enumerate(graphs):
        for indices, weights in _graph_entries(graph, positions, summary):
            sorter.add(_on_layer(indices, layer if layered else None), weights)
    if all(isinstance(node, int | np.integer) and abs(int(node)) < 2**63 for node in nodes):
        ids = ids.astype(np.int64)
    order = 3 if layered else 2
    return Layout((len(ids), len(ids), len(graphs))[:order], "edges", "aab"[:order], [ids, ids, None][:order])


def add_tensor(tensor: Tensor, sorter: Sorter, summary: Summary, layer: int | None = None) -> None:
    for chunk in map(tensor.chunk, range(len(tensor.chunk_sizes))):
        summary.rows += len(chunk)
        sorter.add(_on_layer(chunk.indices, layer), chunk.values)


def read_layers(matrices: Sequence[Any], sorter: Sorter, summary: Summary, budget: int) -> Layout:
    """Adjacency matrices of one size, as the layers of a tensor."""
    size, ids = matrices[0].shape[0], None
    for layer, matrix in enumerate(matrices):
        if tuple(matrix.shape) != (size, size):
            raise DataError(f"Matrix {layer} has the shape {tuple(matrix.shape)}. Each must be {size} x {size}.")
        tensor = as_tensor(matrix, budget=budget)
        ids = tensor.ids(0) if layer == 0 else ids
        if not all(np.array_equal(np.asarray(tensor.ids(axis)), np.asarray(ids)) for axis in (0, 1)):
            raise DataError(f"Matrix {layer} has other labels than the rows of the first. Put them all in one order.")
        add_tensor(tensor, sorter, summary, layer)
    return Layout((size, size, len(matrices)), "edges", "aab", [ids, ids, None])
