"""Descriptions of nodes by the degrees around them, which suggest partners before any is known."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from bigott.kernels.sweep import WIDTH
from bigott.matching.links import Graph

F = np.float32

_BUMPS = 24
_FINEST = 0.175
"""The least distance between bumps, in roots of degrees, whose noise is about this where a tenth of the links moves."""
_OVERLAP = 1.3
"""The width of a bump, in such distances."""
_ROOT_UP_TO = 4.0
"""Degrees count by their root up to the square of this, and by their logarithm beyond."""
_COMPONENTS = 12
_SAMPLE, _PROBES = 4096, 32


def profiles(graphs: Sequence[Graph]) -> list[np.ndarray]:
    """A smooth histogram of the neighbours' degrees, under a root; then the same, summed over the neighbours.

    The unit is the usual distance within which a source finds as many targets as it has candidates.
    """
    means = [max(graph.links.degrees.mean(), 1e-9) for graph in graphs]
    scales = [float(np.sqrt(means[0] * means[1]) / mean) for mean in means]
    levels = [_level(scale * graph.links.degrees) for scale, graph in zip(scales, graphs, strict=True)]
    low, high = min(own.min() for own in levels), max(own.max() for own in levels)
    spacing = max((high - low) / (_BUMPS - 1), _FINEST)
    centres = np.arange(low, high + spacing, spacing, dtype=F)
    described = [_described(*own, centres, F(spacing)) for own in zip(graphs, scales, levels, strict=True)]
    sample = np.concatenate([own[:: 1 + len(own) // _SAMPLE] for own in described], dtype=float)
    directions = np.linalg.eigh(np.cov(sample.T))[1][:, -_COMPONENTS:].astype(F)
    source, target = (own @ directions for own in described)
    unit = F(max(np.median(_apart(source[:: 1 + len(source) // _PROBES], target)), 1e-3))
    return [source / unit, target / unit]


def _apart(probes: np.ndarray, target: np.ndarray) -> np.ndarray:
    """How far each probe is from the last target that would be among its candidates."""
    rank, squares = min(WIDTH, len(target)) - 1, np.einsum("kf,kf->k", target, target)
    nearest = (target[np.argpartition(squares - 2 * (target @ probe), rank)[rank]] for probe in probes)
    return np.linalg.norm(probes - np.array(list(nearest)), axis=1)


def _level(counts: np.ndarray) -> np.ndarray:
    return (_ROOT_UP_TO * np.arcsinh(np.sqrt(counts) / _ROOT_UP_TO)).astype(F)


def _described(graph: Graph, scale: float, levels: np.ndarray, centres: np.ndarray, spacing: np.float32) -> np.ndarray:
    links = graph.links
    adjacency = csr_array((np.full(len(links.ends), scale, F), links.ends, links.starts), shape=(len(levels),) * 2)
    bumps = np.exp(np.maximum(-(((levels[:, None] - centres) / (_OVERLAP * spacing)) ** 2) / 2, -20))
    histogram = adjacency @ (bumps / F(_OVERLAP * np.sqrt(2 * np.pi)))
    own = np.column_stack([np.sqrt(histogram), levels, _level(scale * graph.triangles) / 2])
    degrees = np.maximum(scale * links.degrees, 1).astype(F)
    # A link to a hub may be lost like any other, so a hub counts for no more than a mean node.
    damped = own / np.sqrt(np.maximum(degrees / degrees.mean(), 1))[:, None]
    return np.column_stack([own, adjacency @ damped / (2 * np.sqrt(degrees))[:, None]])
