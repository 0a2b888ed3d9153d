import itertools

import numpy as np
import oracle
import ot
import ot.coot
import pytest
import sparse
from scipy.spatial.distance import cdist
from test_routes import PATTERNS, huber
from tiny import Inside, random_plans, tensors

import bigott


@pytest.mark.parametrize("layout", ["dense", "sparse"])
@pytest.mark.parametrize("loss", ["square", "absolute", "kl", huber])
@pytest.mark.parametrize("axes", PATTERNS)
def test_objective_is_equation_4(axes, loss, layout):
    rng = np.random.default_rng(0)
    (x, y), plans = tensors(axes, rng, loss), random_plans(axes, rng, layout)
    expected = oracle.objective(x, y, plans, axes, loss)
    assert bigott.objective(x, y, plans, axes, loss=loss) == pytest.approx(expected, rel=1e-9)
    for form in "sparse", "streamed":
        inside = Inside([bigott.Term(x, y, axes, loss=loss)], plans, layout=layout, form=form, block=40)
        assert inside.objective.score(inside.plans, rng, seconds=100).value == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("filled", [True, False])
def test_an_estimate_lies_within_its_standard_error(filled):
    rng = np.random.default_rng(1)
    (x, y), plans = tensors("aab", rng), random_plans("aab", rng)
    inside = Inside([bigott.Term(x, y, "aab", loss="absolute")], plans, form="streamed", filled=filled)
    score = inside.objective.score(inside.plans, rng, seconds=0)
    assert 0 < score.standard_error < 0.01
    assert abs(score.value - oracle.objective(x, y, plans, "aab", "absolute")) < 4 * score.standard_error


def test_objectives_equal_those_of_pot():
    rng = np.random.default_rng(2)
    x, y = rng.normal(size=(30, 4)), rng.normal(size=(25, 4))
    p, q = rng.dirichlet(np.ones(30)), rng.dirichlet(np.ones(25))
    plan, log = ot.emd(p, q, ot.dist(x, y), log=True)
    assert bigott.objective(x, y, {"a": plan}, "a:") == pytest.approx(log["cost"])
    assert bigott.align(x, y, "a:", weights={"a": (p, q)}).value == pytest.approx(log["cost"])
    assert bigott.align(x[:, 0], y[:, 0], "a").value == pytest.approx(ot.wasserstein_1d(x[:, 0], y[:, 0], p=2))
    within = cdist(x, x), cdist(y, y)
    plan, log = ot.gromov.gromov_wasserstein(*within, p, q, log=True)
    assert bigott.objective(*within, {"a": plan}, "aa") == pytest.approx(log["gw_dist"])
    rows, columns, log = ot.coot.co_optimal_transport(x, y[:, :3], log=True)
    assert bigott.objective(x, y[:, :3], {"a": rows, "b": columns}, "ab") == pytest.approx(log["distances"][-1])


def test_a_matching_stands_for_its_plan():
    x, order = np.random.default_rng(3).random((6, 6)), np.array([2, 0, 1, 5, 4, 3])
    assert bigott.objective(x[order][:, order], x, {"1": order}, "11") == 0
    assert bigott.objective(x, x.T, {"a": order}, "aa") == pytest.approx(np.mean((x - x.T[order][:, order]) ** 2))


@pytest.mark.usefixtures("by_descent")
def test_shapes_whose_product_passes_int64():
    rng, length = np.random.default_rng(4), 70_000
    rows = rng.integers(length, size=(200, 4))
    rows[0] = length - 1
    tensor = bigott.ingest([(*map(int, row), 1.0) for row in rows], kind="entries", values=True)
    assert bigott.objective(tensor, tensor, dict.fromkeys("abcd", "same"), "abcd") == 0
    small = sparse.COO(rows.T % 9, 1.0, (9,) * 4)
    assert bigott.align(small, small, "aaaa").value == 0


def test_theorem_1_on_the_whole_polytope():
    """With two items a side, a plan has one free number, so a grid finds each least value."""
    rng = np.random.default_rng(5)

    def distance(first, second, axes):
        (x, p), (y, q) = first, second
        corners = np.linspace(max(0, p + q - 1), min(p, q), 9 if "b" in axes else 41)
        grid = [np.array([[t, p - t], [q - t, 1 - p - q + t]]).clip(0) for t in corners]
        names = sorted(set(axes))
        choices = (dict(zip(names, plans, strict=True)) for plans in itertools.product(grid, repeat=len(names)))
        return min(bigott.objective(x, y, plans, axes, loss="absolute") for plans in choices)

    for axes in "aaa", "aab":
        x, y, z = ((rng.normal(size=(2, 2, 2)), rng.uniform(0.2, 0.8)) for _ in range(3))
        xy, yz, xz = distance(x, y, axes), distance(y, z, axes), distance(x, z, axes)
        assert xy == pytest.approx(distance(y, x, axes))
        assert distance(x, x, axes) == pytest.approx(0, abs=1e-12)
        assert 2 * max(xy, yz, xz) <= xy + yz + xz
