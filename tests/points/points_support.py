"""Spaces with a known answer."""

import numpy as np
from scipy.spatial.distance import cdist

import bigott


def turned(points, rng, dimensions=None):
    """The points in another basis, which may have more dimensions."""
    basis = np.linalg.qr(rng.normal(size=(dimensions or points.shape[1], points.shape[1])))[0]
    return points @ basis.T


def population(count, dimensions, rng, kinds=12):
    centres = 1.5 * rng.normal(size=(kinds, dimensions))
    labels = rng.choice(kinds, count, p=np.arange(1, kinds + 1) / (kinds * (kinds + 1) / 2))
    return (centres[labels] + rng.normal(size=(count, dimensions))) * np.linspace(1, 0.4, dimensions)


def spaces(count, dimensions=40, noise=0.3, seed=0):
    """Source i is target truth[i], with noise, in other units and with five more columns."""
    rng = np.random.default_rng(seed)
    source, truth = population(count, dimensions, rng), rng.permutation(count)
    target = 70 * turned(source + noise * rng.normal(size=source.shape), rng, dimensions + 5)
    return source, target[np.argsort(truth)], truth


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
