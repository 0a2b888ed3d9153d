import numpy as np
import oracle
import ot
import pytest
import sparse

import bigott
from bigott.datasets import distance_pair, graph_pair, triplet_studies


def studies(items, **options):
    pair = triplet_studies(items, **options)
    return pair._replace(source=bigott.from_triplets(pair.source), target=bigott.from_triplets(pair.target))


@pytest.mark.parametrize("gradient", ["auto", "dense", "sparse", "lowrank", "sampled"])
def test_every_route_aligns_triplets(gradient, device):
    pair = studies(40)
    result = bigott.align(pair.source, pair.target, gradient=gradient, device=device)
    assert pair.accuracy(result.plans["a"].matching()) == 1
    assert result.value == pytest.approx(bigott.objective(pair.source, pair.target, result))
    assert result.status == "converged"


@pytest.mark.parametrize("options", [{}, {"loss": "absolute"}, {"gradient": "lowrank"}, {"mass": 1}, {"unbalanced": 5}])
def test_distance_matrices(options, device):
    pair = distance_pair(60)
    result = bigott.align(pair.source, pair.target, "aa", device=device, **options)
    assert pair.accuracy(result.plans["a"].matching()) == 1


@pytest.mark.parametrize("plans", ["dense", "sparse"])
def test_graphs(plans, device):
    pair = graph_pair(200)
    result = bigott.align(pair.source, pair.target, "aa", plans=plans, device=device)
    assert pair.accuracy(result.plans["a"].matching()) > 0.98


def test_answers_without_geometry():
    pair = studies(300, noise=0.5)
    assert pair.accuracy(bigott.align(pair.source, pair.target).plans["a"].matching()) == 1


def test_large_graphs_take_sparse_plans_by_themselves():
    pair = graph_pair(6000)
    assert "plan a   6,000 x 6,000, sparse\n" in str(bigott.explain(pair.source, pair.target, "aa", memory="10GB"))
    result = bigott.align(pair.source, pair.target, "aa", memory="100MB", device="cpu")
    assert pair.accuracy(result.plans["a"].matching()) > 0.99


@pytest.mark.parametrize("axes", ["aab", "abb", "abc", "abca"])
@pytest.mark.usefixtures("by_descent")
def test_any_pattern_finds_a_relabelling(axes, device):
    rng, sizes = np.random.default_rng(0), {"a": 14, "b": 9, "c": 6}
    x = sparse.random([sizes[name] for name in axes], density=0.1, random_state=0).todense()
    orders = {name: rng.permutation(size) for name, size in sizes.items()}
    result = bigott.align(x[np.ix_(*(orders[name] for name in axes))], x, axes, device=device)
    assert result.value == pytest.approx(0, abs=1e-12)
    assert all((plan.matching() == orders[name]).all() for name, plan in result.plans.items())


@pytest.mark.parametrize("plans", ["dense", "sparse"])
@pytest.mark.parametrize("sizes", [(40, 55), (900, 700), (1, 6), (6, 1)])
def test_plans_lie_on_uneven_marginals(sizes, plans):
    rng = np.random.default_rng(1)
    x, y = (sparse.random((n, n), density=min(1, 8 / n), random_state=n) for n in sizes)
    p, q = (rng.dirichlet(np.ones(n)) for n in sizes)
    result = bigott.align(x, y, "aa", weights={"a": (p, q)}, plans=plans)
    plan = result.plans["a"].to_dense()
    np.testing.assert_allclose(plan.sum(1), p, atol=1e-10)
    np.testing.assert_allclose(plan.sum(0), q, atol=1e-10)
    assert result.value == pytest.approx(bigott.objective(x, y, {"a": plan}, "aa"), rel=1e-5)


@pytest.mark.parametrize("plans", ["dense", "sparse"])
def test_linear_transport_is_exact_past_the_size_of_one_search(plans):
    rng = np.random.default_rng(2)
    x, y = rng.normal(size=(900, 3)), rng.normal(size=(800, 3))
    assert bigott.align(x, y, "a:", plans=plans).value == pytest.approx(ot.emd2([], [], ot.dist(x, y)), rel=1e-4)


def test_tiny_problems_reach_the_best_permutation():
    rng = np.random.default_rng(3)
    pairs = [rng.normal(size=(2, 5, 5, 5)) for _ in range(10)]
    reached = [bigott.align(x, y, "aaa").value <= oracle.best_permutation(x, y, "aaa") + 1e-9 for x, y in pairs]
    assert sum(reached) >= 8


def test_the_same_seed_gives_the_same_result():
    pair = studies(60, shared=0.0)
    first, again, other = (
        bigott.align(pair.source, pair.target, gradient="sampled", seed=seed, device="cpu") for seed in (1, 1, 2)
    )
    assert first.records == again.records != other.records
    np.testing.assert_array_equal(first.plans["a"].to_dense(), again.plans["a"].to_dense())


@pytest.mark.filterwarnings("ignore::bigott.ConvergenceWarning")
def test_algorithm_1_of_the_paper(device):
    rng, epsilon = np.random.default_rng(4), 0.05
    x, y = rng.normal(size=(4, 4, 3)), rng.normal(size=(5, 5, 2))
    plans = {"a": np.full((4, 5), 1 / 20), "b": np.full((3, 2), 1 / 6)}
    strength = epsilon * oracle.objective(x, y, plans, "aab")
    for _ in range(5):
        for name, plan in plans.items():
            costs = oracle.gradient(x, y, plans, "aab", name) - strength * np.log(plan)
            plans[name] = ot.sinkhorn(plan.sum(1), plan.sum(0), costs - costs.min(), strength)
    options = {"init": "independent", "epsilon": epsilon, "finish": False, "max_iterations": 5, "device": device}
    result = bigott.align(x, y, "aab", **options)
    for name, plan in plans.items():
        np.testing.assert_allclose(result.plans[name].to_dense(), plan, atol=2e-4)


def test_a_result_comes_back_from_its_store(tmp_path):
    edges = [("007", "NA", "x"), ("NA", "=1", "y"), ("=1", "é", "x"), ("é", "NA", "x")]
    tensor = bigott.ingest(edges, tmp_path / "edges", kind="edges", columns={"source": 0, "target": 1, "layer": 2})
    for number, options in enumerate([{}, {"mass": 0.5}, {"finish": False}]):
        result = bigott.align(tmp_path / "edges", tensor, **options)
        result.save(tmp_path / str(number))
        opened = bigott.open(tmp_path / str(number))
        assert (opened.value, opened.status, opened.records) == (result.value, result.status, result.records)
        for name, plan in result.plans.items():
            assert opened.plans[name].matches().equals(plan.matches())
            assert opened.plans[name].top(3).equals(plan.top(3))
    assert set(opened.plans["a"].matches()["source"]) == {"007", "NA", "=1", "é"}
    with pytest.raises(bigott.StoreError, match="already exists"):
        result.save(tmp_path / "0")
