"""Descriptions of nodes by the kinds of their links, whether or not the other ends have partners."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from bigott.matching.links import Graph

F = np.float32

_DIMENSIONS = 32
_CLEAR = 0.05
"""Two kinds count as alike from this chance up that a link of one is conserved as one of the other."""


def roles(graphs: Sequence[Graph], table: np.ndarray) -> list[np.ndarray]:
    """A unit vector for each node. Each kind has a random direction, which it shares with the kinds that it becomes."""
    if min(table.shape) < 2:
        return [np.empty((len(graph.triangles), 0), F) for graph in graphs]
    alike = csr_array(np.where(table > _CLEAR, table, 0))
    directions = np.random.default_rng(0).standard_normal((table.shape[1], _DIMENSIONS), F)
    source = unit(alike @ unit(alike.T @ unit(alike @ directions)))
    return [unit(graph.kind_weights @ own) for graph, own in zip(graphs, (source, unit(alike.T @ source)), strict=True)]


def unit(rows: np.ndarray) -> np.ndarray:
    """Rows of length 1, or 0."""
    return rows / np.sqrt(np.einsum("if,if->i", rows, rows) + F(1e-12))[:, None]
