"""Sparse graphs: which node is which, how surely, and whether they correspond at all."""

import networkx as nx
import numpy as np
import pytest
import scipy.sparse
import sparse
from doors import interrupted_after

import bigott
from bigott.datasets import graph_pair
from bigott.kernels.marginals import marginals


@pytest.fixture(params=["small", "large"])
def size(request, monkeypatch):
    """Runs a test with dense plans, and again in the way of graphs that are too large for those."""
    if request.param == "large":
        monkeypatch.setattr("bigott.planning.strategies._DENSE_PLAN_CELLS", 0)
        monkeypatch.setattr("bigott.methods.transport.core.CORE", 80)


def undirected(edges, n):
    matrix = scipy.sparse.coo_array((np.ones(len(edges)), np.transpose(edges)), shape=(n, n))
    return ((matrix + matrix.T) > 0).astype(float).tocsr()


def edges_of(kind, n, rng):
    if kind == "uniform":
        return rng.integers(n, size=(5 * n, 2))
    if kind == "bipartite":
        return np.column_stack([rng.integers(n // 3, size=5 * n), rng.integers(n // 3, n, size=5 * n)])
    if kind == "hubs":
        weights = (np.arange(n) + 5.0) ** -0.6
        return rng.choice(n, size=(6 * n, 2), p=weights / weights.sum())
    if kind == "small world":
        return np.array(nx.watts_strogatz_graph(n, 10, 0.2, seed=int(rng.integers(999))).edges)
    return np.array(nx.random_geometric_graph(n, (4 / n) ** 0.5, seed=int(rng.integers(999))).edges)


def thinned(rows, kept, rng):
    return rows[rng.random(len(rows)) < kept]


def pair_of(kind, n, kept=0.95, seed=0):
    rng = np.random.default_rng(seed)
    edges, truth = edges_of(kind, n, rng), rng.permutation(n)
    return undirected(thinned(edges, kept, rng), n), undirected(truth[thinned(edges, kept, rng)], n), truth


def accuracy(result, truth, name="a"):
    return np.mean((result.plans[name].matching() == truth)[truth >= 0])


def assert_calibrated(plan, truth):
    right, sure = plan.matching() == truth, plan.confidence >= 0.9
    assert right[sure].mean() >= 0.93
    assert plan.confidence.mean() == pytest.approx(right.mean(), abs=0.07)


@pytest.mark.parametrize("kind", ["uniform", "bipartite", "hubs", "small world"])
def test_one_node_past_dense_plans_changes_nothing(kind):
    x, y, truth = pair_of(kind, 4097, kept=0.97)
    result = bigott.align(x, y, "aa")
    assert result.found
    assert accuracy(result, truth) > 0.97
    assert_calibrated(result.plans["a"], truth)


@pytest.mark.parametrize("kind", ["uniform", "bipartite", "hubs", "small world", "geometric"])
def test_unrelated_graphs_are_not_found(kind, size):
    result = bigott.align(pair_of(kind, 300)[0], pair_of(kind, 300, seed=1)[0], "aa", restarts=0)
    assert result.found is False
    assert result.plans["a"].confidence.max() < 0.05
    assert "No alignment found" in repr(result)


@pytest.mark.parametrize("known", [0, 150])
def test_doubtful_nodes_are_ranked_and_calibrated(known, size):
    x, y, truth = pair_of("hubs", 600, kept=0.8)
    extra = np.column_stack([np.arange(600, 900), np.arange(300) // 3])  # Leaves, in threes that nothing tells apart.
    truth = np.append(truth, 600 + np.random.default_rng(0).permutation(300))
    x, y = (
        undirected(np.vstack([np.transpose(g.nonzero()), more]), 900) for g, more in ((x, extra), (y, truth[extra]))
    )
    rows = np.arange(600 - known, 600)
    plan = bigott.align(x, y, "aa", known={"a": np.column_stack([rows, truth[rows]])}, restarts=0).plans["a"]
    assert_calibrated(plan, truth)
    assert plan.confidence[600:].max() < 0.34
    assert plan.confidence[rows].tolist() == [1] * known
    top = plan.top(10)
    assert np.sum(top.target == truth[top.source]) > 0.97 * 900


def test_relations_need_not_match_one_to_one(size):
    rng = np.random.default_rng(0)
    facts = np.column_stack([edges_of("hubs", 500, rng), rng.integers(12, size=3000)])
    truth, relations = rng.permutation(500), rng.permutation(14)
    ours, theirs = thinned(facts, 0.85, rng), thinned(facts, 0.85, rng)
    split = np.where((theirs[:, 2] < 2) & (rng.random(len(theirs)) < 0.5), theirs[:, 2] + 12, theirs[:, 2])
    theirs = np.column_stack([truth[theirs[:, :2]], relations[split]])
    x, y = (sparse.COO(np.unique(own, axis=0).T, 1.0, (500, 500, count)) for own, count in ((ours, 12), (theirs, 14)))
    result = bigott.align(x, y, "aab", restarts=0)
    assert accuracy(result, truth) > 0.98
    assert result.plans["b"].matching()[2:].tolist() == relations[2:12].tolist()
    assert result.plans["b"].confidence[2:].min() > 0.9


@pytest.mark.parametrize(
    ("axes", "shape"), [("aa", (400, 400)), ("ab", (400, 250)), ("aaa", (400,) * 3), ("abc", (300, 200, 5))]
)
def test_any_pattern_with_weights_and_directions(axes, shape, size):
    rng = np.random.default_rng(0)
    cells = np.unique((np.array(shape) * rng.random((3000, len(shape))) ** 2).astype(int), axis=0)
    values, orders = (
        rng.lognormal(size=len(cells)),
        {name: rng.permutation(n) for name, n in zip(axes, shape, strict=True)},
    )
    kept = rng.random((2, len(cells))) < 0.95
    moved = np.array([orders[name][cells[:, axis]] for axis, name in enumerate(axes)])
    x, y = (
        sparse.COO(cells.T[:, kept[0]], values[kept[0]], shape),
        sparse.COO(moved[:, kept[1]], values[kept[1]], shape),
    )
    result = bigott.align(x, y, axes, restarts=0)
    assert result.found
    assert min(accuracy(result, orders[name], name) for name in axes) > 0.95


@pytest.mark.parametrize("options", [{}, {"mass": 0.75}, {"unbalanced": True}])
def test_partial_overlap_needs_no_option(options, size):
    x, y, truth = pair_of("hubs", 700, kept=1.0)
    rng = np.random.default_rng(1)
    ours, theirs = (np.flatnonzero(rng.random(700) < 0.8) for _ in range(2))
    places = np.full(700, -1)
    places[theirs] = np.arange(len(theirs))
    truth = places[truth[ours]]
    result = bigott.align(x[ours][:, ours], y[theirs][:, theirs], "aa", restarts=0, **options)
    plan = result.plans["a"]
    assert accuracy(result, truth) > 0.85
    assert plan.confidence[truth < 0].mean() < 0.2
    assert_calibrated(plan, np.where(truth < 0, -2, truth))
    assert len(set(plan.matching()) - {-1}) == np.sum(plan.matching() >= 0)


@pytest.mark.parametrize("prior", ["features", "dense costs", "sparse costs"])
def test_a_weak_prior_settles_what_links_leave_open(prior, size):
    rng = np.random.default_rng(0)
    edges = np.vstack([edges_of("hubs", 200, rng), np.column_stack([np.arange(200, 400), np.arange(200) // 4])])
    truth, features = rng.permutation(400), rng.normal(size=(400, 4))
    theirs = (features + 0.3 * rng.normal(size=features.shape))[np.argsort(truth)]
    costs = np.linalg.norm(features[:, None] - theirs, axis=2)
    given = {
        "features": {"features": {"a": (features, theirs)}},
        "dense costs": {"costs": {"a": costs}},
        "sparse costs": {"costs": {"a": scipy.sparse.csr_array(np.minimum(costs - 1.3, 0))}},
    }
    x, y = undirected(edges, 400), undirected(truth[np.vstack([thinned(edges[:-200], 0.9, rng), edges[-200:]])], 400)
    assert accuracy(bigott.align(x, y, "aa", restarts=0, **given[prior]), truth) > 0.93


def test_features_that_say_nothing_do_no_harm(size):
    x, y, truth = pair_of("hubs", 400, kept=0.9)
    noise = np.random.default_rng(0).normal(size=(2, 400, 5))
    assert accuracy(bigott.align(x, y, "aa", features={"a": tuple(noise)}, restarts=0), truth) > 0.97


def test_forbidden_pairs_and_weightless_items_are_no_candidates(size):
    x, y, truth = pair_of("hubs", 300)
    weights = np.ones(300), np.ones(300)
    weights[0][-5:] = weights[1][truth[-10:-5]] = 0
    forbidden = np.column_stack([np.arange(100, 120), truth[100:120]])
    plan = bigott.align(x, y, "aa", weights={"a": weights}, forbidden={"a": forbidden}, restarts=0).plans["a"]
    top = plan.top(10)
    assert not (top.target == truth[top.source])[top.source.between(100, 119)].any()
    assert top.source.max() < 295
    assert not np.isin(top.target, truth[-10:-5]).any()
    assert np.mean(plan.matching()[:100] == truth[:100]) > 0.97


def test_loops_alone_are_left_to_the_plan(size):
    values, order = np.arange(1.0, 41), np.random.default_rng(0).permutation(40)
    result = bigott.align(scipy.sparse.diags_array(values), scipy.sparse.diags_array(values[order] + 0.01), "aa")
    assert result.plans["a"].matching().tolist() == np.argsort(order).tolist()


def test_an_interrupted_growth_gives_the_pairs_that_it_has(monkeypatch):
    monkeypatch.setattr("bigott.planning.strategies._DENSE_PLAN_CELLS", 0)
    x, y, truth = pair_of("hubs", 400)
    with interrupted_after(3):
        result = bigott.align(x, y, "aa", known={"a": np.column_stack([np.arange(40), truth[:40]])})
    assert (result.status, result.found) == ("interrupted", None)
    assert accuracy(result, truth) > 0.8


def test_a_smaller_budget_is_refused_or_changes_nothing():
    pair = graph_pair(2000, noise=0.1)
    usual = bigott.explain(*pair[:2], "aa").memory
    assert pair.accuracy(bigott.align(*pair[:2], "aa", memory=usual // 4).plans["a"].matching()) > 0.99
    with pytest.raises(bigott.BudgetError, match="links and their candidates"):
        bigott.align(*pair[:2], "aa", memory=usual // 20)


def test_propagation_is_exact_where_candidates_form_a_tree():
    columns, odds = np.array([[0, 1], [1, 2], [2, -1]], np.int32), np.array([[2.0, 5], [3, 0.5], [4, 1]])
    weights = np.zeros((3, 3, 3))  # Each source takes its first candidate, its second, or none.
    for choice in np.ndindex(3, 3, 3):
        taken = [(i, c) for i, c in enumerate(choice) if c < 2]
        targets = [columns[own] for own in taken]
        weights[choice] = (len(set(targets) - {-1}) == len(targets)) * np.prod([odds[own] for own in taken])
    exact = [weights.sum(tuple({0, 1, 2} - {i}))[:2] / weights.sum() for i in range(3)]
    np.testing.assert_allclose(marginals(columns, np.log(odds), 3, 0.0)[0], exact, atol=1e-5)


def test_shifts_of_a_lattice_share_their_confidence(size):
    rng, edges = np.random.default_rng(0), np.array(nx.convert_node_labels_to_integers(nx.grid_2d_graph(18, 19)).edges)
    truth = rng.permutation(342)
    x, y = undirected(thinned(edges, 0.96, rng), 342), undirected(truth[thinned(edges, 0.96, rng)], 342)
    assert bigott.align(x, y, "aa", restarts=0).plans["a"].confidence.max() <= 0.5
    rows = rng.choice(342, 30, replace=False)
    pinned = bigott.align(x, y, "aa", known={"a": np.column_stack([rows, truth[rows]])}, restarts=0)
    assert accuracy(pinned, truth) > 0.95
    assert_calibrated(pinned.plans["a"], truth)


def test_a_node_that_is_linked_to_all_hides_nothing(size):
    x, y, truth = pair_of("hubs", 400, kept=0.9)
    star, truth = np.column_stack([np.full(400, 400), np.arange(400)]), np.append(truth, 400)
    x, y = (undirected(np.vstack([np.transpose(own.nonzero()), star]), 401) for own in (x, y))
    result = bigott.align(x, y, "aa", restarts=0)
    assert result.found
    assert accuracy(result, truth) > 0.97


def test_known_pairs_make_no_one_less_sure(size):
    x, y, truth = pair_of("hubs", 800, kept=0.9)
    rows = np.arange(0, 800, 4)
    plan = bigott.align(x, y, "aa", known={"a": np.column_stack([rows, truth[rows]])}, restarts=0).plans["a"]
    assert np.mean(plan.confidence >= 0.9) > 0.98
