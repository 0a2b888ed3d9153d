import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import bigott
from bigott.datasets import distance_pair, graph_pair

LAYOUTS = [(60, "dense"), (60, "sparse"), (900, "dense"), (900, "sparse")]


def assert_on_even_marginals(plan):
    matrix = plan.to_dense()
    np.testing.assert_allclose(matrix.sum(1), 1 / len(matrix), atol=1e-10)
    np.testing.assert_allclose(matrix.sum(0), 1 / len(matrix.T), atol=1e-10)


@pytest.mark.parametrize(("nodes", "plans"), LAYOUTS)
def test_known_and_forbidden_pairs_hold_against_the_data(nodes, plans):
    pair = graph_pair(nodes)
    known, forbidden = {0: pair.truth[1], 2: pair.truth[2]}, [(item, pair.truth[item]) for item in range(5, 15)]
    result = bigott.align(pair.source, pair.target, "aa", known={"a": known}, forbidden={"a": forbidden}, plans=plans)
    plan = result.plans["a"]
    assert plan.matching()[[0, 2]].tolist() == pair.truth[[1, 2]].tolist()
    assert not plan.to_dense()[tuple(np.transpose(forbidden))].any()
    assert pair.accuracy(plan.matching()) > 1 - 20 / nodes
    assert_on_even_marginals(plan)


@pytest.mark.parametrize("options", [{}, {"finish": False}, {"mass": 0.8}, {"unbalanced": True}])
def test_pairs_hold_on_every_device(options, device):
    x, y, truth = distance_pair(30)
    pairs = {"known": {"a": [(0, truth[1])]}, "forbidden": {"a": [(5, truth[5])]}}
    plan = bigott.align(x, y, "aa", device=device, **pairs, **options).plans["a"].to_dense()
    assert plan[0, truth[1]] == pytest.approx(1 / 30, rel=1e-4)
    assert plan[5, truth[5]] == 0


@pytest.mark.usefixtures("by_descent")
def test_known_pairs_settle_a_symmetry():
    ring = np.roll(np.eye(40), 1, axis=1)
    assert (
        bigott.align(ring, ring, "aa", known={"a": [(0, 7)]}).plans["a"].matching().tolist()
        == np.roll(range(40), -7).tolist()
    )


def test_all_pairs_known():
    x, y, truth = distance_pair(10)
    result = bigott.align(x, y, "aa", known={"a": list(enumerate(truth[::-1]))})
    assert result.plans["a"].matching().tolist() == truth[::-1].tolist()


def test_a_fixed_plan_follows_the_ids():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(20, 6)), columns=list("uvwxyz"))
    order = rng.permutation(20)
    result = bigott.align(x.iloc[order].reset_index(drop=True), x[list("zuyvxw")], "ab", fixed={"b": "same"})
    assert result.plans["a"].matching().tolist() == order.tolist()
    matches = result.plans["b"].matches()
    assert (matches["source"] == matches["target"]).all()


@pytest.mark.parametrize("plans", ["dense", "sparse"])
def test_a_warm_start_is_never_made_worse_and_is_completed(plans):
    x = nx.to_scipy_sparse_array(nx.random_regular_graph(6, 400, seed=0))
    truth = np.random.default_rng(1).permutation(400)
    y = x[np.argsort(truth)][:, np.argsort(truth)]
    assert bigott.align(x, y, "aa", init={"a": truth}, plans=plans).value == 0
    some = np.where(np.arange(400) < 100, truth, -1)
    assert bigott.align(x, y, "aa", init={"a": some}, plans=plans, restarts=0).value == 0


def test_forbidden_pairs_that_leave_no_plan_are_refused():
    x, y, _ = distance_pair(6)
    with pytest.raises(bigott.ProblemError, match="avoids the forbidden pairs"):
        bigott.align(x, y, "aa", forbidden={"a": [(item, other) for item in (0, 1) for other in range(5)]})


@pytest.mark.filterwarnings("ignore::bigott.ConvergenceWarning")
def test_a_soft_plan_stays_soft_around_forbidden_blocks():
    x, y, _ = distance_pair(40)
    apart = [(item, other) for item in range(40) for other in range(40) if item % 2 != other % 2]
    plan = bigott.align(x, y, "aa", forbidden={"a": apart}, finish=False, max_iterations=2).plans["a"]
    assert np.count_nonzero(plan.to_dense()) > 400
    assert not plan.to_dense()[tuple(np.transpose(apart))].any()
    assert_on_even_marginals(plan)


@pytest.mark.filterwarnings("ignore::bigott.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(4))
def test_the_matching_of_a_nearly_even_plan_avoids_forbidden_pairs(seed):
    rng = np.random.default_rng(seed)
    (x, y), barred = rng.normal(size=(2, 40, 2)), rng.random((40, 40)) < 0.4
    soft = {"epsilon": 1e4, "finish": False, "max_iterations": 1, "init": "independent"}
    partners = bigott.align(x, y, "a:", forbidden={"a": np.argwhere(barred)}, **soft).plans["a"].matching()
    assert sorted(partners) == list(range(40))
    assert not barred[np.arange(40), partners].any()


def test_a_known_pair_is_the_match_of_a_source_with_many_targets(tmp_path):
    x, y = np.arange(3.0), np.arange(30.0) / 10
    bigott.align(x, y, "a", known={"a": [(0, 29), (2, 4)]}, seed=7).save(tmp_path / "run")
    plan = bigott.open(tmp_path / "run").plans["a"]
    assert plan.matching()[[0, 2]].tolist() == [29, 4]
    assert plan.top(1)["target"][[0, 2]].tolist() == [29, 4]


@pytest.mark.filterwarnings("ignore::bigott.ConvergenceWarning")
@pytest.mark.parametrize("axes", ["a:", "aa"])
@pytest.mark.parametrize("loose", [{"mass": 0.5}, {"unbalanced": True}])
@pytest.mark.parametrize("options", [{}, {"finish": False, "max_iterations": 2}, {"init": {"a": np.ones((10, 10))}}])
def test_an_item_with_only_forbidden_pairs_goes_without(axes, loose, options):
    x = distance_pair(10).source
    forbidden = [(0, other) for other in range(10)] + [(other, 3) for other in range(10)]
    plan = bigott.align(x, x, axes, forbidden={"a": forbidden}, **loose, **options).plans["a"]
    assert plan.to_dense().sum() == pytest.approx(loose.get("mass", 1))
    assert not plan.to_dense()[tuple(np.transpose(forbidden))].any()
    assert 0 in plan.unmatched()[0]
    assert 3 not in plan.matching()


@pytest.mark.parametrize("convert", [np.asarray, scipy.sparse.csr_array, pd.DataFrame])
def test_a_cost_of_infinity_forbids_its_pair(convert):
    x, y, truth = distance_pair(30)
    costs = np.zeros((30, 30))
    costs[0, truth[0]] = np.inf
    result = bigott.align(x, y, "aa", costs={"a": convert(costs)})
    assert result.plans["a"].to_dense()[0, truth[0]] == 0
    assert np.mean(result.plans["a"].matching() == truth) > 0.7
    assert bigott.objective([bigott.Cost(convert(costs))], plans={"a": truth}) == np.inf


@pytest.mark.parametrize("zeros", [np.zeros((60, 3)), scipy.sparse.csr_array((60, 3))])
def test_features_that_are_all_zero_say_nothing(zeros):
    pair, some = graph_pair(60), np.eye(60, 3)
    for features in (zeros, zeros), (zeros, some):
        result = bigott.align(pair.source, pair.target, "aa", features={"a": features})
        assert pair.accuracy(result.plans["a"].matching()) > 0.95
    assert bigott.align(zeros, some, "a:").value == pytest.approx(3 / 60)


@pytest.mark.usefixtures("by_descent")
def test_graphs_without_edges_are_matched_by_their_features():
    empty, ages = scipy.sparse.csr_array((20, 20)), np.arange(20.0)
    result = bigott.align(empty, empty, "aa", features={"a": (ages, ages[::-1])})
    assert result.plans["a"].matching().tolist() == list(range(20))[::-1]
