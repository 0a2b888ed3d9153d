"""The embedding's kernels against their formulas in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bigott.kernels.ellipsoids import add_information, separate
from bigott.kernels.ordinal import add_gradient, margins, padded_points

F = np.float32


def naive_margins(points, questions):
    anchors, seconds, thirds = points[questions]
    return np.linalg.norm(anchors - thirds, axis=1) - np.linalg.norm(anchors - seconds, axis=1)


def slopes(function, points):
    """Central differences, with the points' axes first."""
    steps = 1e-5 * np.eye(points.size).reshape(-1, *points.shape)
    differences = np.array([function(points + step) - function(points - step) for step in steps])
    return differences.reshape(points.shape + differences.shape[1:]) / 2e-5


def case(dimensions, count):
    rng = np.random.default_rng(dimensions)
    questions = np.ascontiguousarray(rng.random((count, 6)).argsort(1)[:, :3].T, np.int32)
    return 3 * rng.normal(size=(6, dimensions)), questions, rng.choice([-3.0, -1.0, 1.0, 2.0], count)


@pytest.mark.parametrize("dimensions", [2, 8, 11])
def test_likelihood_and_gradient(dimensions):
    points, questions, votes = case(dimensions, 17_000)

    def loss(at):
        return -np.log(0.1 + 0.8 / (1 + np.exp(-np.sign(votes) * naive_margins(at, questions)))) @ abs(votes) / 2

    padded = padded_points(points)
    gradient = np.zeros_like(padded)
    assert_allclose(margins(padded, questions), naive_margins(points, questions), atol=2e-3)
    assert_allclose(add_gradient(padded, questions, votes, 2.0, 0.1, gradient), loss(points), rtol=1e-3)
    expected = padded_points(slopes(loss, points))
    assert_allclose(gradient, expected, atol=5e-3 * abs(expected).max())


@pytest.mark.parametrize("dimensions", [3, 11])
def test_information_sums_outer_products_of_the_margins_slopes(dimensions):
    points, questions, votes = case(dimensions, 50)
    padded, weights = padded_points(points), np.maximum(votes, 0).astype(F)
    information = np.zeros((6, dimensions, padded.shape[1]), F)
    add_information(padded, questions, weights, information)
    each = slopes(lambda at: naive_margins(at, questions), points)
    assert_allclose(information[:, :, :dimensions], np.einsum("iae,ibe,e->iab", each, each, weights), atol=0.02)


def test_separations_are_mahalanobis_distances_and_log_determinants():
    rng = np.random.default_rng(0)
    points, roots = rng.standard_normal((9, 4), F), rng.standard_normal((9, 4, 4), F)
    spreads, columns = roots @ roots.swapaxes(1, 2), rng.integers(6, size=(3, 2), dtype=np.int32)
    out = np.empty((2, 3, 2), F)
    separate(points[:3], spreads[:3], points[3:], spreads[3:], 0.5, columns, out)
    gaps, sums = points[:3, None] - points[3:][columns], spreads[:3, None] + spreads[3:][columns] + 0.5 * np.eye(4)
    assert_allclose(out[0], np.einsum("ica,icab,icb->ic", gaps, np.linalg.inv(sums), gaps), rtol=1e-4)
    assert_allclose(out[1], np.linalg.slogdet(sums)[1], rtol=1e-4)
