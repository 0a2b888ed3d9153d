"""Spaces with a known answer."""

import numpy as np
from scipy.spatial.distance import cdist

import bigott
from bigott.datasets import embedding_pair


def turned(points, rng):
    return points @ np.linalg.qr(rng.normal(size=(points.shape[1],) * 2))[0]


def population(count, dimensions, rng):
    return embedding_pair(count, dimensions, seed=rng).source


def sheet(count, rng, bend):
    """A sample of a flat shape without symmetry, rolled up by `bend`; and where each point lies on the flat one."""
    flat = rng.random((4 * count, 2)) * [3, 1]
    flat = flat[(flat[:, 1] < 0.45) | (flat[:, 0] < 0.5) | (abs(flat[:, 0] - 1.8) < 0.12)][:count]
    angles = bend * flat[:, 0]
    return turned(np.column_stack([np.sin(angles) / bend, np.cos(angles) / bend, flat[:, 1]]), rng), flat


def solve(source, target, metric="euclidean", **options):
    return bigott.align(bigott.Points(source, metric), bigott.Points(target, metric), **options)


def matched(result, truth):
    return (result.plans["a"].matching() == truth)[truth >= 0].mean()


def by_definition(source, target, plan, metric):
    """The objective, from SciPy's distances."""
    x, y, mass = cdist(source, source, metric), cdist(target, target, metric), plan.to_sparse()
    p, q = mass.sum(1), mass.sum(0)
    return p @ x**2 @ p + q @ y**2 @ q - 2 * np.vdot(x @ mass, mass @ y)
