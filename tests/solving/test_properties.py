"""Seeded draws of offsets, units, outliers, ties, lopsided sizes and numberings."""

import numpy as np
import ot
import pytest
import scipy.sparse
from scipy.optimize import linear_sum_assignment, linprog
from scipy.spatial.distance import cdist

import bigott
from bigott import Cost, Term
from bigott.datasets import distance_pair, graph_pair
from bigott.plans import tall, transport

SHAPES = [(1, 7), (30, 30), (45, 20), (3, 400), (2600, 4), (120, 120)]


@pytest.fixture(params=["whole", "shortlists"])
def search(request, monkeypatch):
    """Small problems take the way of large ones too."""
    if request.param == "shortlists":
        monkeypatch.setattr(transport, "_WHOLE", 0)
        monkeypatch.setattr(transport, "_NARROW", 0)


def power(rng, highest=9):
    return 10.0 ** rng.integers(highest + 1)


def renumbered(array, axes, rng):
    orders = {name: rng.permutation(length) for name, length in zip(axes, array.shape, strict=True) if name != ":"}
    back = [np.argsort(orders[name]) if name in orders else np.arange(array.shape[-1]) for name in axes]
    return array[np.ix_(*back)], orders


@pytest.mark.usefixtures("search")
@pytest.mark.parametrize("seed", range(24))
def test_points_reach_the_optimum_of_pot(seed):
    rng, (n, m) = np.random.default_rng(seed), SHAPES[seed % len(SHAPES)]
    # On a grid, so that offsets round nothing. A coarse one has many ties.
    grid = rng.choice([1, 2**20])
    x, y = (np.round(rng.normal(size=(length, 3)) * grid) / grid for length in (n, m))
    weights = [rng.dirichlet(np.ones(length)) if seed % 4 == 0 else np.full(length, 1 / length) for length in (n, m)]
    loss, metric = ("square", "sqeuclidean") if seed % 5 else ("absolute", "cityblock")
    costs, offset, unit = cdist(x, y, metric), [power(rng), 0, -power(rng)], 2.0 ** rng.integers(-40, 40)
    result = bigott.align((x + offset) * unit, (y + offset) * unit, "a:", loss=loss, weights={"a": weights}, seed=seed)
    best = ot.emd2(*weights, costs)
    assert result.status == "converged"
    assert (costs * result.plans["a"].to_dense()).sum() == pytest.approx(best, rel=1e-9)
    assert result.value == pytest.approx(best * unit ** (2 if loss == "square" else 1), rel=1e-9, abs=0)


@pytest.mark.usefixtures("search")
@pytest.mark.parametrize("seed", range(10))
def test_far_points_and_an_offset_of_one_side_change_nothing_for_the_others(seed):
    rng = np.random.default_rng(seed)
    x, y = np.round(rng.normal(size=(2, 80, 3)) * 2**20) / 2**20
    far = np.zeros((80, 3))
    far[:3, 0] = 1e9 / power(rng, 6)
    shift = [0, power(rng) * (seed % 2), 0]
    partners = bigott.align(x + far, y + far + shift, "a:").plans["a"].matching()
    costs = cdist(x, y, "sqeuclidean")
    best = sum(block[linear_sum_assignment(block)].sum() for block in (costs[:3, :3], costs[3:, 3:]))
    assert sorted(partners[:3]) == [0, 1, 2]
    assert costs[np.arange(80), partners].sum() == pytest.approx(best, rel=1e-9)


@pytest.mark.usefixtures("search")
@pytest.mark.parametrize("large", [1e3, 1e9, 1e30, 1e300, np.inf])
def test_costs_that_can_be_avoided_leave_the_optimum_of_the_rest(large):
    rng = np.random.default_rng(0)
    costs, barred = rng.random((60, 60)), rng.random((60, 60)) < 0.7
    best = costs[linear_sum_assignment(np.where(barred, np.inf, costs))].mean()
    result = bigott.align([Cost(np.where(barred, large, costs))])
    assert (result.value, result.status) == (pytest.approx(best, rel=1e-9), "converged")


@pytest.mark.usefixtures("search")
def test_a_large_cost_that_has_to_be_paid_leaves_the_optimum_of_the_rest():
    costs = np.random.default_rng(1).integers(2**20, size=(60, 60)) / 2**20
    offsets = np.add.outer(np.arange(60) == 7, np.arange(60) < 2, dtype=float) * 2.0**32
    partners = bigott.align([Cost(costs + offsets)]).plans["a"].matching()
    assert costs[np.arange(60), partners].sum() == costs[linear_sum_assignment(costs)].sum()


def by_linprog(costs, p, q, allowed, mass):
    n, m = costs.shape
    eye = scipy.sparse.eye_array
    sums = scipy.sparse.vstack([scipy.sparse.kron(eye(n), np.ones((1, m))), scipy.sparse.kron(np.ones((1, n)), eye(m))])
    bounds = np.column_stack([np.zeros(n * m), np.where(allowed, np.inf, 0).ravel()])
    return linprog(costs.ravel(), sums, np.append(p, q), np.ones((1, n * m)), [mass], bounds).fun


@pytest.mark.usefixtures("search")
@pytest.mark.parametrize("seed", range(40))
def test_constrained_problems_are_solved_or_refused_as_by_linprog(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(tall, "_TALL", rng.choice([2, 50]))
    (n, m), mass = rng.integers(2, 30, 2), rng.choice([None, 0.4, 0.9])
    p, q = rng.dirichlet(np.ones(n)), rng.dirichlet(np.ones(m))
    x, y = (scipy.sparse.random_array((length, 12), density=0.15, rng=rng) for length in (n, m))
    costs = cdist(x.toarray(), y.toarray(), "sqeuclidean") if seed % 3 == 0 else rng.normal(size=(n, m))
    costs *= rng.random((n, m)) < (0.2 if seed % 3 == 1 else 1)
    term = [Term(x, y, "a:"), Cost(scipy.sparse.csr_array(costs)), Cost(costs)][seed % 3]
    allowed = rng.random((n, m)) < rng.choice([0.3, 0.9])
    allowed[0] &= seed % 4 > 0
    options = {"weights": {"a": (p, q)}, "forbidden": {"a": np.argwhere(~allowed)}, "mass": mass}
    if (best := by_linprog(costs, p, q, allowed, mass or 1)) is None:
        with pytest.raises(bigott.ProblemError, match="avoids the forbidden pairs"):
            bigott.align([term], **options)
        return
    result = bigott.align([term], **options)
    assert result.value == pytest.approx(best, rel=1e-9, abs=1e-12)
    assert not result.plans["a"].to_dense()[~allowed].any()


def distinct(axes, rng):
    if axes == "aa":
        points = rng.normal(size=(50, rng.choice([1, 3])))
        return cdist(points, points)
    return rng.normal(size=[{"a": 50 if len(axes) == 2 else 14, "b": 6, "c": 4, ":": 3}[name] for name in axes])


def with_outliers(array, size, rng):
    array.flat[rng.choice(np.flatnonzero(array), 4)] = size * np.array([1, 1, -1, rng.random()])


def with_column_offset(array, size, rng):
    array[..., 0] += size


def with_column_offsets(array, size, rng):
    array += size * rng.normal(size=array.shape[-1])


def with_far_item(array, size, rng):
    array[0] *= size


def with_offset(array, size, rng):
    array += size


@pytest.mark.parametrize("spoil", [with_outliers, with_column_offset, with_column_offsets, with_far_item, with_offset])
@pytest.mark.parametrize("axes", ["a:", "aa", "ab", "aa:", "aab", "abc", "aaa"])
@pytest.mark.usefixtures("by_descent")
def test_exact_copies_reach_zero(axes, spoil):
    for seed, size in enumerate([1e2, 1e4, 1e9]):
        rng = np.random.default_rng(seed)
        x = distinct(axes, rng)
        spoil(x, size, rng)
        x *= 10.0 ** rng.integers(-9, 9)
        y, orders = renumbered(x, axes, rng)
        result = bigott.align(x, y, axes, loss="absolute" if seed == 1 else "square", seed=seed)
        assert (result.value, result.status) == (0, "converged")
        assert result.plans["a"].matching().tolist() == orders["a"].tolist()


@pytest.mark.usefixtures("by_descent")
def test_points_on_a_line_are_told_apart_beyond_float32():
    rng = np.random.default_rng(0)
    points = rng.random((800, 1))
    x = cdist(points, points)
    assert bigott.align(x, renumbered(x, "aa", rng)[0], "aa").value == 0


@pytest.mark.parametrize("seed", range(6))
def test_renumbering_either_side_leaves_the_quality(seed):
    rng = np.random.default_rng(seed)
    x, y, truth = distance_pair(60, noise=0.05, seed=rng) if seed % 2 else graph_pair(200, seed=rng)
    first = bigott.align(x, y, "aa")
    rows, columns = rng.permutation(len(truth)), rng.permutation(len(truth))
    for source, target in (x[rows][:, rows], y), (x, y[columns][:, columns]), (x, y[truth][:, truth]):
        assert bigott.align(source, target, "aa").value == pytest.approx(first.value, rel=1e-9)
