import numpy as np
import oracle
import pytest
from tiny import Inside, assert_same_gradient, random_plans, tensors

import bigott
from bigott import Term
from bigott.storage.tensors import save_tensor
from bigott.tensors.convert import as_tensor

PATTERNS = ["a", "a:", "aa", "ab", "aa:", "aaa", "aab", "abb", "abc", "abca"]
ROUTES = [
    ("dense", "dense"),
    ("sparse", "sparse"),
    ("sparse", "streamed"),
    ("lowrank", "dense"),
    ("lowrank", "streamed"),
]


def huber(x, y):
    return np.where(abs(x - y) < 1, (x - y) ** 2 / 2, abs(x - y) - 0.5) + 0.1 * x * y**2


@pytest.mark.parametrize("layout", ["dense", "sparse"])
@pytest.mark.parametrize("loss", ["square", "absolute", "kl", huber])
@pytest.mark.parametrize("axes", PATTERNS)
def test_exact_routes_match_the_definition(axes, loss, layout, device):
    rng = np.random.default_rng(len(axes))
    for route, form in ROUTES:
        # The low-rank route takes other losses on tensors with few distinct values.
        x, y = tensors(axes, rng, loss, distinct=route == "lowrank")
        plans = random_plans(axes, rng, layout)
        options = {"soft": route, "form": form, "size": 8, "block": 40, "layout": layout, "device": device}
        inside = Inside([Term(x, y, axes, loss=loss)], plans, **options)
        for name in plans:
            assert_same_gradient(inside.gradient(name), oracle.gradient(x, y, plans, axes, name, loss))
            slope = inside.slope(name)
            value = slope.value(slope.gain.inner(inside.plans[name]))
            assert value == pytest.approx(oracle.objective(x, y, plans, axes, loss), rel=1e-4)


@pytest.mark.parametrize(("route", "form"), ROUTES)
@pytest.mark.parametrize("axes", ["a:", "aa", "aab", "aaa"])
def test_a_plan_with_loose_marginals_gets_the_whole_gradient(axes, route, form, device):
    rng = np.random.default_rng(1)
    (x, y), plans = tensors(axes, rng), random_plans(axes, rng)
    inside = Inside([Term(x, y, axes)], plans, soft=route, form=form, loose=1.0, device=device)
    expected = oracle.gradient(x, y, plans, axes, "a")
    ours = inside.gradient("a")
    np.testing.assert_allclose(ours - ours.mean(), expected - expected.mean(), atol=1e-4 * abs(expected).max())


@pytest.mark.parametrize("loss", ["square", "absolute", huber])
@pytest.mark.parametrize("route", ["sparse", "lowrank"])
def test_the_implied_half_of_triplets_counts(route, loss, device):
    rng = np.random.default_rng(2)
    x, y = (bigott.from_triplets(rng.permuted(np.tile(np.arange(n), (15, 1)), axis=1)[:, :3], items=n) for n in (4, 5))
    plans = random_plans("aaa", rng)
    inside = Inside([Term(x, y, "aaa", loss=loss)], plans, soft=route, form="streamed", device=device)
    assert_same_gradient(inside.gradient("a"), oracle.gradient(x.to_dense(), y.to_dense(), plans, "aaa", "a", loss))


@pytest.mark.parametrize("filled", [True, False])
@pytest.mark.parametrize(("axes", "loss"), [("aa", "absolute"), ("aab", huber), ("aaa", "square")])
def test_sampled_gradients_converge_at_the_root_of_the_sample_size(axes, loss, filled, device):
    rng = np.random.default_rng(3)
    (x, y), plans = tensors(axes, rng, loss), random_plans(axes, rng)
    exact = oracle.centred(oracle.gradient(x, y, plans, axes, "a", loss))

    def draws(samples):
        options = {"soft": "sampled", "form": "streamed", "filled": filled, "size": samples, "device": device}
        inside = Inside([Term(x, y, axes, loss=loss)], plans, **options)
        return np.array([oracle.centred(inside.gradient("a", seed)) - exact for seed in range(12)])

    few, many = draws(20), draws(2000)
    assert 6 < np.linalg.norm(few) / np.linalg.norm(many) < 16
    assert np.linalg.norm(many.mean(0)) < 2 * np.linalg.norm(many) / 12


@pytest.mark.parametrize("route", ["sparse", "lowrank", "sampled"])
def test_the_chunk_size_changes_nothing(route, tmp_path, device):
    rng = np.random.default_rng(4)
    (x, y), plans = tensors("aab", rng), random_plans("aab", rng)
    gradients = []
    for size in 1000, 7:
        sides = [
            save_tensor(as_tensor(side), tmp_path / f"{size}-{n}", chunk_entries=size) for n, side in enumerate((x, y))
        ]
        options = {
            "soft": route,
            "form": "streamed",
            "filled": False,
            "size": 50 if route == "sampled" else 2,
            "device": device,
        }
        gradients.append(Inside([Term(*sides, "aab")], plans, **options).gradient("a"))
    assert_same_gradient(*gradients, tolerance=1e-5)


def test_fused_terms_add_their_gradients(device):
    rng = np.random.default_rng(5)
    plans, costs = random_plans("ab", rng), rng.normal(size=(4, 5))
    parts = [
        (*tensors(axes, rng), axes, weight) for axes, weight in [("aab", 2.0), ("a:", 0.3), ("bb", 1.5), ("aaa", 1)]
    ]
    terms = [*(Term(x, y, axes, weight=weight) for x, y, axes, weight in parts), bigott.Cost(costs, weight=0.7)]
    inside = Inside(terms, plans, device=device)
    value = (
        sum(weight * oracle.objective(x, y, plans, axes) for x, y, axes, weight in parts)
        + 0.7 * (costs * plans["a"]).sum()
    )
    for name in "ab":
        expected = sum(
            weight * oracle.gradient(x, y, plans, axes, name) for x, y, axes, weight in parts if name in axes
        )
        assert_same_gradient(inside.gradient(name), expected + (0.7 * costs if name == "a" else 0))
        slope = inside.slope(name)
        assert slope.value(slope.gain.inner(inside.plans[name])) == pytest.approx(value, rel=1e-4)
    assert bigott.objective(terms, plans=plans) == pytest.approx(value)
