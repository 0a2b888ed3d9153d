"""Generated problems with a known answer, for demos, tests and benchmarks."""

import math
import os
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bigott.tensors.chunk import CHUNK_ENTRIES, Chunk

Seed = int | np.random.Generator


class Planted(NamedTuple):
    source: Any
    target: Any
    truth: np.ndarray
    """The target position of each source item."""

    def accuracy(self, matching: np.ndarray) -> float:
        return float(np.mean(matching == self.truth))


def clustered_points(
    items: int, dimensions: int = 3, clusters: int = 6, seed: Seed = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Points in Gaussian clusters of uneven sizes, and the cluster of each."""
    rng = np.random.default_rng(seed)
    shares = 0.75 ** np.arange(clusters)
    labels = rng.choice(clusters, items, p=shares / shares.sum())
    return rng.normal(0, 2, (clusters, dimensions))[labels] + rng.normal(0, 0.7, (items, dimensions)), labels


def triplet_answers(points: np.ndarray, count: int | None = None, noise: float = 0.1, seed: Seed = 0) -> np.ndarray:
    """Rows of (anchor, closer, farther) for random questions, of which the share `noise` is answered wrongly.

    The default count is N log(N)^3.
    """
    rng, items = np.random.default_rng(seed), len(points)
    count = int(items * math.log(items) ** 3) if count is None else count
    anchor, step, other = (
        rng.integers(items, size=count),
        rng.integers(1, items, count),
        rng.integers(1, items - 1, count),
    )
    first, second = (anchor + step) % items, (anchor + other + (other >= step)) % items
    to_first, to_second = (np.square(points[anchor] - points[option]).sum(1) for option in (first, second))
    kept = (to_first < to_second) ^ (rng.random(count) < noise)
    return np.column_stack([anchor, np.where(kept, first, second), np.where(kept, second, first)])


def triplet_studies(items: int, shared: float = 0.8, noise: float = 0.1, seed: Seed = 0) -> Planted:
    """Two studies of the same items under different numbers, with the share `shared` of their answers in common."""
    rng = np.random.default_rng(seed)
    points, truth = clustered_points(items, seed=rng)[0], rng.permutation(items)
    source = triplet_answers(points, noise=noise, seed=rng)
    common = round(shared * len(source))
    target = np.concatenate([source[:common], triplet_answers(points, len(source) - common, noise, rng)])
    return Planted(source, truth[rng.permutation(target)], truth)


def triplet_stores(
    folder: str | os.PathLike[str],
    items: int,
    answers: int,
    shared: float = 0.8,
    noise: float = 0.1,
    seed: int = 0,
    chunk_entries: int = CHUNK_ENTRIES,
) -> Planted:
    """`triplet_studies` of any size, written an anchor at a time to the stores "source" and "target" in a folder."""
    from bigott.storage.tensors import write_tensor

    points, truth = clustered_points(items, seed=seed)[0], np.random.default_rng([seed, 1]).permutation(items)
    each = math.ceil(answers / items)

    def answered(anchor: int, study: int, count: int) -> np.ndarray:
        # Enough draws that `each` different questions are left once the repeats are gone.
        pairs = (items - 1) * (items - 2) / 2
        draws = int(-count / each * pairs * math.log1p(-each / pairs) * (1 + 3 / items))
        rng = np.random.default_rng([seed, study, anchor])
        options = rng.integers(items, size=(2, draws), dtype=np.int32)
        distances = np.square(points - points[anchor]).sum(1)
        kept = (distances[options[0]] < distances[options[1]]) ^ (rng.random(draws, np.float32) < noise)
        return np.where(kept, options, options[::-1])

    def copied(anchor: int) -> np.ndarray:
        own = answered(anchor, 2, each)
        return truth[np.hstack([own[:, : int(shared * own.shape[1])], answered(anchor, 3, round((1 - shared) * each))])]

    studies = {
        "source": (_anchor_chunk(anchor, answered(anchor, 2, each), items) for anchor in range(items)),
        "target": (_anchor_chunk(name, copied(anchor), items) for name, anchor in enumerate(np.argsort(truth))),
    }
    traits: dict[str, Any] = {"antisymmetric": True, "kind": "triplets", "axes": "aaa", "chunk_entries": chunk_entries}
    source, target = (
        write_tensor(f"{folder}/{name}", chunks, (items,) * 3, **traits) for name, chunks in studies.items()
    )
    return Planted(source, target, truth)


def _anchor_chunk(anchor: int, options: np.ndarray, items: int) -> Chunk:
    """The sorted entries for rows of closer and farther items. Of a repeated question, one answer is kept."""
    low, high = np.minimum(*options), np.maximum(*options)
    keys = ((low.astype(np.int64) * items + high) * 2 + (low == options[0]))[
        (low < high) & (low != anchor) & (high != anchor)
    ]
    keys.sort()
    keys = keys[np.diff(keys >> 1, prepend=-1) > 0]
    indices = np.array([np.full(len(keys), anchor), *np.divmod(keys >> 1, items)], np.int32)
    return Chunk(indices, (2 * (keys & 1) - 1).astype(np.float32))


def graph_pair(nodes: int, degree: int = 10, noise: float = 0.05, seed: Seed = 0) -> Planted:
    """The adjacency matrices of a graph with hubs and of a renumbered copy with the share `noise` of edges moved."""
    rng = np.random.default_rng(seed)
    newer = np.repeat(np.arange(1, nodes), degree // 2)
    # Squaring favours the early nodes, which gives degrees a power law.
    edges = rng.permutation(nodes)[np.stack([newer, (newer * rng.random(len(newer)) ** 2).astype(int)])]
    moved = np.where(rng.random(len(newer)) < noise, rng.integers(nodes, size=edges.shape), edges)
    truth = rng.permutation(nodes)
    return Planted(_adjacency(edges, nodes), _adjacency(truth[moved], nodes), truth)


def _adjacency(edges: np.ndarray, nodes: int) -> csr_array:
    both = np.hstack([edges, edges[::-1]])
    return csr_array((np.ones(both.shape[1], bool), tuple(both)), shape=(nodes, nodes)).astype(float)


def distance_pair(items: int, noise: float = 0.01, seed: Seed = 0) -> Planted:
    """The distance matrices of a point cloud and of a renumbered copy whose points are moved by `noise`."""
    from scipy.spatial.distance import cdist

    rng = np.random.default_rng(seed)
    points, truth = clustered_points(items, seed=rng)[0], rng.permutation(items)
    moved = (points + rng.normal(0, noise, points.shape))[np.argsort(truth)]
    return Planted(cdist(points, points), cdist(moved, moved), truth)


def embedding_pair(items: int, dimensions: int = 40, noise: float = 0.3, seed: Seed = 0) -> Planted:
    """Clustered points, and the same with noise: renumbered, turned, in other units and with five more columns."""
    rng = np.random.default_rng(seed)
    source, truth = (
        clustered_points(items, dimensions, 12, rng)[0] * np.linspace(1.4, 0.6, dimensions),
        rng.permutation(items),
    )
    basis = np.linalg.qr(rng.normal(size=(dimensions + 5, dimensions)))[0]
    return Planted(source, 70 * (source + rng.normal(0, noise, source.shape))[np.argsort(truth)] @ basis.T, truth)
