"""Barycenters against POT at order 2, and against enumeration at order 3."""

import itertools

import numpy as np
import oracle
import ot
import pytest
from numpy.testing import assert_allclose

from bigott import barycenter
from bigott.methods.barycenter.corners import corner
from bigott.plans.items import Items
from bigott.plans.polytope import Polytope

LOSSES = ["square", "kl", "absolute", lambda c, x: np.log(np.cosh(c - 2 * np.sqrt(x)))]


def enumerated(tensor, inputs, plans, axes, loss, shares):
    turned = [{name: plan.to_dense().T for name, plan in own.items()} for own in plans]
    return np.dot(shares, [oracle.objective(tensor, x, own, axes, loss) for x, own in zip(inputs, turned, strict=True)])


def distances(count, rng):
    points = rng.random((count, 2)) * [2, 1]
    return ot.dist(points, points, "euclidean") + 0.1


@pytest.mark.parametrize("loss", LOSSES, ids=["square", "kl", "absolute", "function"])
@pytest.mark.parametrize("axes", ["a:", "ab", "aaa", "aab", "aa:"])
def test_value_is_the_definition_and_no_cell_can_improve(axes, loss):
    rng, shares = np.random.default_rng(0), [0.3, 0.7]
    inputs = [rng.uniform(0.2, 5, [{"a": a, "b": b, ":": 2}[name] for name in axes]) for a, b in ((5, 4), (4, 3))]
    sizes = {name: size for name, size in (("a", 2), ("b", 3)) if name in axes}
    weights = {"a": [np.arange(1, 6), None]}
    found = barycenter(
        inputs, axes, sizes, loss=loss, shares=[3, 7], weights=weights, proportions={"a": [1, 2]}, restarts=0
    )
    assert found.status == "converged"
    assert_allclose(found.value, enumerated(found.tensor, inputs, found.plans, axes, loss, shares), rtol=1e-9)
    assert_allclose(found.plans[0]["a"].to_dense().sum(1), np.arange(1, 6) / 15, atol=1e-6)
    assert_allclose(found.plans[1]["a"].to_dense().sum(0), [1 / 3, 2 / 3], atol=1e-6)
    for cell, shift in itertools.product(np.ndindex(found.tensor.shape), (-1e-3, 1e-3)):
        moved = found.tensor.copy()
        moved[cell] += shift
        assert enumerated(moved, inputs, found.plans, axes, loss, shares) >= found.value - 1e-10


@pytest.mark.parametrize("loss", ["square", "absolute"])
@pytest.mark.parametrize("seed", range(3))
def test_order_three_reaches_the_best_of_all_partitions(seed, loss):
    rng = np.random.default_rng(seed)
    groups = rng.permutation(6) % 2
    x = rng.standard_normal((2, 2, 2))[np.ix_(groups, groups, groups)] + 0.7 * rng.standard_normal((6, 6, 6))
    centre = np.mean if loss == "square" else np.median

    def value(first):
        parts = [list(first), sorted({*range(6)} - {*first})]
        blocks = (x[np.ix_(*chosen)] for chosen in itertools.product(parts, repeat=3))
        return np.mean([oracle.LOSSES[loss](centre(block), block) for block in blocks])

    best = min(map(value, itertools.combinations(range(6), 3)))
    assert_allclose(barycenter([x], "aaa", {"a": 2}, loss=loss).value, best, rtol=1e-6)


@pytest.mark.parametrize("loss", ["square", "kl"])
def test_gromov_wasserstein_barycenter_agrees_with_pot(loss):
    rng = np.random.default_rng(1)
    inputs, name = [distances(count, rng) for count in (14, 20, 17)], f"{loss}_loss"
    found = barycenter(inputs, "aa", {"a": 6}, loss=loss)
    plans = [own["a"].to_dense().T for own in found.plans]
    update = ot.gromov.update_barycenter_structure(plans, inputs, [1 / 3] * 3, np.full(6, 1 / 6), name, target=False)
    assert_allclose(found.tensor, update, rtol=1e-6)
    theirs = ot.gromov.gromov_barycenters(6, inputs, loss_fun=name, random_state=0)
    assert found.value <= 1.02 * np.mean([ot.gromov.gromov_wasserstein2(theirs, x, loss_fun=name) for x in inputs])


def test_wasserstein_barycenter_is_a_fixed_point_of_pot():
    rng = np.random.default_rng(2)
    inputs = [rng.standard_normal((count, 2)) + shift for count, shift in ((30, 0), (24, 5))]
    found = barycenter(inputs, "a:", {"a": 4})
    assert_allclose(ot.lp.free_support_barycenter(inputs, [ot.unif(30), ot.unif(24)], found.tensor), found.tensor)
    assert_allclose(found.value, np.mean([ot.emd2([], [], ot.dist(found.tensor, x)) for x in inputs]))


@pytest.mark.parametrize("axes", ["aa", "ab", "aaa"])
def test_relabelled_copies_have_themselves_as_barycenter(axes):
    rng = np.random.default_rng(3)
    x = rng.random((9,) * len(axes))
    found = barycenter([x, x[np.ix_(*[rng.permutation(9)] * len(axes))]], axes, dict.fromkeys(axes, 9))
    assert found.value < 1e-12
    assert_allclose(np.sort(found.tensor, None), np.sort(x, None))


def test_vectors_are_averaged_by_rank():
    found = barycenter([np.array([0.0, 4.0]), np.array([6.0, 2.0])], "a", {"a": 2})
    assert_allclose(np.sort(found.tensor), [1, 5])


def test_free_proportions_follow_the_data():
    groups = np.repeat([0, 1], [18, 2])
    found = barycenter(
        [np.array([[1.0, 4], [7, 2]])[np.ix_(groups, groups)]], "aa", {"a": 2}, proportions={"a": "free"}
    )
    assert found.value < 1e-12
    assert_allclose(np.sort(found.plans[0]["a"].target.weights), [0.1, 0.9])


def test_tall_plan_is_optimal():
    gain, sizes = np.random.default_rng(4).standard_normal((4000, 3)), np.array([3000.0, 900, 100])
    plan = corner(Polytope("a", Items(np.ones(4000)), Items(sizes)), None, gain).to_dense()
    assert_allclose(plan.sum(0), sizes)
    assert_allclose((plan * gain).sum(), (ot.emd(np.ones(4000), sizes, gain.max() - gain) * gain).sum(), rtol=1e-6)
