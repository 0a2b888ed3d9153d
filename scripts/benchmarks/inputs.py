"""Generated inputs, beyond those of `bigott.datasets`. Each takes a size and a seed."""

import numpy as np
import sparse
from scipy.spatial.distance import cdist

from bigott.datasets import Planted, clustered_points, distance_pair, embedding_pair, graph_pair, triplet_answers


def relabelled(array, axes, noise, rng):
    orders = {name: rng.permutation(length) for name, length in zip(axes, array.shape, strict=True)}
    orders[":"] = np.arange(array.shape[-1])
    copy = (array + rng.normal(0, noise, array.shape))[np.ix_(*(np.argsort(orders[name]) for name in axes))]
    return Planted(array, copy, orders["a"])


def points(size, seed):
    return relabelled(clustered_points(size, 10, seed=seed)[0], "a:", 0.3, np.random.default_rng([seed, 1]))


def embeddings(size, seed):
    return embedding_pair(size, 128, 0.5, seed)


def surfaces(size, seed):
    """Two samples of a flat shape, one of them rolled up. The truth is where each point lies on the flat one."""
    rng = np.random.default_rng(seed)
    flat = rng.random((8 * size, 2)) * [3, 1]
    flat = flat[(flat[:, 1] < 0.45) | (flat[:, 0] < 0.5) | (abs(flat[:, 0] - 1.8) < 0.12)][: 2 * size].reshape(2, -1, 2)
    angles = 1.6 * flat[1, :, 0]
    return Planted(flat[0], np.column_stack([np.sin(angles) / 1.6, np.cos(angles) / 1.6, flat[1, :, 1]]), flat)


def space_filling(size, seed):
    return relabelled(clustered_points(size, seed=seed)[0], "a:", 0.01, np.random.default_rng([seed, 1]))


def distances(size, seed):
    return distance_pair(size, seed=seed)


def positive_distances(size, seed):
    x, y, truth = distance_pair(size, seed=seed)
    return Planted(x + 0.1, y + 0.1, truth)


def graphs(size, seed):
    return graph_pair(size, seed=seed)


def tables(size, seed):
    rng, width = np.random.default_rng(seed), max(10, size // 4)
    return relabelled(rng.gamma(1, size=(size, 8)) @ rng.gamma(1, size=(8, width)), "ab", 0.3, rng)


def images(size, seed):
    rng = np.random.default_rng(seed)
    return relabelled(np.einsum("ir,jr,kr->ijk", *(rng.gamma(1, size=(n, 8)) for n in (size, 24, 24))), "abc", 0.5, rng)


def layers(size, seed):
    """Each edge of a graph lies in one of eight layers of uneven sizes, and each side keeps its own 90% of them."""
    rng = np.random.default_rng(seed)
    edges = np.array(graph_pair(size, 20, seed=rng).source.nonzero())
    entries, truth = np.vstack([edges, (8 * rng.random(edges.shape[1]) ** 2).astype(int)]), rng.permutation(size)
    x, y = (entries[:, rng.random(entries.shape[1]) < 0.9] for _ in range(2))
    y = np.vstack([truth[y[:2]], rng.permutation(8)[y[2]]])
    return Planted(*(sparse.COO(side, 1.0, (size, size, 8)) for side in (x, y)), truth)


def featured(size, seed):
    """Distance matrices, each with a noisy feature for every item."""
    (x, y, truth), rng = distance_pair(size, seed=seed), np.random.default_rng([seed, 1])
    features = rng.normal(size=(size, 2))
    return Planted((x, features), (y, (features + rng.normal(0, 0.5, (size, 2)))[np.argsort(truth)]), truth)


def overlapping(size, seed):
    """Distance matrices in which the last tenth of the points of each side has no partner."""
    rng = np.random.default_rng(seed)
    shared, extra = clustered_points(size - size // 10, seed=rng)[0], size // 10
    x, y = (np.vstack([shared + rng.normal(0, 0.01, shared.shape), rng.normal(0, 5, (extra, 3))]) for _ in range(2))
    order = rng.permutation(size)
    return Planted(cdist(x, x), cdist(y[order], y[order]), np.argsort(order)[: len(shared)])


def three_clusters(size, seed):
    labels = np.random.default_rng(seed).choice(3, size, p=[0.6, 0.3, 0.1])
    places = np.array([[0, 0], [5, 0], [0, 5]])[labels] + np.random.default_rng([seed, 1]).normal(size=(size, 2))
    return triplet_answers(places, seed=seed), labels


def blocks(size, seed):
    rng = np.random.default_rng(seed)
    rows, columns = rng.choice(4, size, p=[0.4, 0.3, 0.2, 0.1]), rng.choice(3, size // 2, p=[0.5, 0.3, 0.2])
    return rng.uniform(0.5, 8, (4, 3))[rows][:, columns] + rng.normal(size=(size, size // 2)), rows


def preferences(size, seed):
    """Two sets of items in two classes, as 50 users' preference tensors."""
    rng = np.random.default_rng(seed)
    taste, labels = rng.normal(0.3, 1, size=(50, 1)), np.arange(size) % 2
    ratings = (taste * (labels - 0.5) + rng.normal(size=(50, size)) for _ in range(2))
    return Planted(*(np.sign(side[:, :, None] - side[:, None]) for side in ratings), labels)


def triplet_file(path, rows, seed):
    import pyarrow as pa
    from pyarrow import csv

    rng, items = np.random.default_rng(seed), min(10_000, rows // 10)
    ids, schema = (
        pa.array(map(str, range(items))),
        pa.schema(dict.fromkeys(["anchor", "closer", "farther"], pa.string())),
    )
    with csv.CSVWriter(path, schema, write_options=csv.WriteOptions(quoting_style="none")) as writer:
        for start in range(0, rows, 10**6):
            columns = rng.integers(items, size=(3, min(10**6, rows - start)))
            writer.write(pa.table([ids.take(column) for column in columns], schema=schema))
    return path
