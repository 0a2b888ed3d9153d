import numpy as np
import oracle
import ot
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.special import kl_div

import bigott
from bigott import ClassPenalty, Cost, Term
from bigott.datasets import clustered_points, distance_pair, graph_pair
from bigott.objectives.gain import Gain


def clouds(seed, sizes=(30, 25)):
    rng = np.random.default_rng(seed)
    points = clustered_points(sum(sizes), seed=rng)[0]
    return points[: sizes[0]], points[sizes[0] :], *(np.full(size, 1 / size) for size in sizes)


def test_fused_values_agree_with_pot():
    ratios = []
    for seed in range(5):
        x, y, p, q = clouds(seed)
        within, costs = (cdist(x, x), cdist(y, y)), ot.dist(x, y)
        plan, log = ot.gromov.fused_gromov_wasserstein(costs, *within, p, q, alpha=0.7, log=True)
        for linear in Term(x, y, "a:", weight=0.3), Cost(costs, weight=0.3):
            terms = [Term(*within, "aa", weight=0.7), linear]
            assert bigott.objective(terms, plans={"a": plan}) == pytest.approx(log["fgw_dist"])
            result = bigott.align(terms)
            assert result.value == pytest.approx(bigott.objective(terms, plans=result))
            ratios.append(result.value / log["fgw_dist"])
    assert max(ratios) < 1.01


@pytest.mark.parametrize("plans", ["dense", "sparse"])
@pytest.mark.parametrize("way", ["features", "costs"])
def test_features_tell_the_nodes_of_a_ring_apart(way, plans):
    rng, nodes = np.random.default_rng(0), 200
    ring, truth = np.roll(np.eye(nodes), 1, axis=1), rng.permutation(nodes)
    back = np.argsort(truth)
    x = rng.normal(size=(nodes, 4))
    y = (x + 0.3 * rng.normal(size=x.shape))[back]
    extra = {way: {"a": (x, y) if way == "features" else ot.dist(x, y)}}
    result = bigott.align(1000 * ring, 1000 * ring[back][:, back], "aa", plans=plans, **extra)
    assert np.mean(result.plans["a"].matching() == truth) == 1
    assert len(result.term_weights) == 2


def test_features_follow_their_ids():
    graph = bigott.ingest([("p", "q"), ("q", "r"), ("r", "p")], kind="edges")
    x = pd.DataFrame({"size": [3.0, 1.0, 2.0, 9.0]}, index=["r", "p", "q", "unused"])
    y = pd.DataFrame({"size": [1.0, 2.0, 3.0]}, index=["q", "r", "p"])
    matches = bigott.align(graph, graph, features={"a": (x, y)}).plans["a"].matches()
    assert dict(zip(matches["source"], matches["target"], strict=True)) == {"p": "q", "q": "r", "r": "p"}


def test_an_open_weight_equals_the_first_term_at_chance():
    rng = np.random.default_rng(1)
    x, y, u, v = (
        rng.normal(size=(5, 5, 5)),
        rng.normal(size=(4, 4, 4)),
        rng.normal(size=(5, 2)),
        9 + rng.normal(size=(4, 2)),
    )
    weights = bigott.align(x, y, "aaa", features={"a": (u, v)}).term_weights

    def beyond_offsets_and_units(first, second, axes, over):
        """The objective at chance, once both sides are centred and have the same spread."""
        first, second = (side - side.mean(over) for side in (first, second))
        factor = np.sqrt(second.std() / first.std())
        return oracle.objective(first * factor, second / factor, {"a": np.full((5, 4), 1 / 20)}, axes)

    expected = beyond_offsets_and_units(x, y, "aaa", None)
    assert weights[1] * beyond_offsets_and_units(u, v, "a:", 0) == pytest.approx(expected, rel=1e-4)


def test_the_class_penalty_keeps_a_target_to_one_class():
    rng = np.random.default_rng(2)
    labels = np.arange(60) % 2
    x, y = rng.normal(size=(60, 2)) + labels[:, None], rng.normal(size=(10, 2)) + 0.5
    plain, penalised = bigott.align(x, y, "a:"), bigott.align([Term(x, y, "a:"), ClassPenalty(labels, strength=2)])
    purity = [result.plans["a"].transfer(labels)["confidence"].mean() for result in (plain, penalised)]
    assert purity[0] < 0.9 < 0.97 < purity[1]
    assert penalised.value == pytest.approx(bigott.objective(x, y, penalised, "a:"))


@pytest.mark.parametrize(("sizes", "plans"), [((30, 25), "dense"), ((30, 25), "sparse"), ((800, 700), "dense")])
def test_partial_transport_agrees_with_pot(sizes, plans):
    x, y, p, q = clouds(3, sizes)
    result = bigott.align(x, y, "a:", weights={"a": (p, q)}, mass=0.6, plans=plans)
    plan = result.plans["a"].to_dense()
    assert result.value == pytest.approx(ot.partial.partial_wasserstein2(p, q, ot.dist(x, y), m=0.6), rel=1e-3)
    assert plan.sum() == pytest.approx(0.6)
    assert (plan.sum(1) <= p + 1e-12).all()
    assert (plan.sum(0) <= q + 1e-12).all()


def test_partial_gromov_wasserstein_is_no_worse_than_pot():
    ours = theirs = 0
    for seed in range(5):
        x, y, p, q = clouds(seed)
        within = cdist(x, x), cdist(y, y)
        plan, log = ot.gromov.partial_gromov_wasserstein(*within, p, q, m=0.7, log=True)
        assert bigott.objective(*within, {"a": plan.clip(0)}, "aa") == pytest.approx(log["partial_gw_dist"])
        ours += bigott.align(*within, "aa", weights={"a": (p, q)}, mass=0.7).value
        theirs += log["partial_gw_dist"]
    assert ours <= 1.01 * theirs


def test_unbalanced_transport_agrees_with_pot():
    x, y, p, q = clouds(4)
    costs, price = ot.dist(x, y), 0.3
    plan = ot.unbalanced.mm_unbalanced(p, q, costs, price * costs.mean(), div="kl", numItermax=50_000)
    ours = bigott.align(x, y, "a:", unbalanced=price).plans["a"].to_dense()
    np.testing.assert_allclose(ours.sum(1), plan.sum(1) / plan.sum(), atol=2e-3)

    def total(plan):
        return (costs * plan).sum() + price * costs.mean() * (
            kl_div(plan.sum(1), p).sum() + kl_div(plan.sum(0), q).sum()
        )

    assert total(ours) == pytest.approx(total(plan / plan.sum()), rel=2e-3)


def test_unbalanced_gromov_wasserstein_is_no_worse_than_pot():
    x, y, p, q = clouds(5, (14, 12))
    within, price = (cdist(x, x), cdist(y, y)), 0.3
    strength = price * bigott.objective(*within, {"a": np.outer(p, q)}, "aa")
    # POT's divergence is between the squares of the marginals, which doubles it.
    plan, *_ = ot.gromov.fused_unbalanced_gromov_wasserstein(
        *within, p, q, reg_marginals=strength / 2, alpha=0, max_iter=50
    )

    def total(plan):
        divergence = kl_div(plan.sum(1), p).sum() + kl_div(plan.sum(0), q).sum()
        return oracle.objective(*within, {"a": plan}, "aa") + strength * divergence

    assert total(bigott.align(*within, "aa", unbalanced=price).plans["a"].to_dense()) <= 1.01 * total(plan / plan.sum())


@pytest.mark.parametrize("options", [{"mass": 0.5}, {"mass": {"a": 0.7, "b": 0.5}}, {"unbalanced": {"a": (0, np.inf)}}])
def test_loose_values_at_order_3_are_equation_4(options, device):
    rng = np.random.default_rng(6)
    x, y = rng.normal(size=(5, 5, 3)), rng.normal(size=(4, 4, 4))
    result = bigott.align(x, y, "aab", device=device, **options)
    plans = {name: plan.to_dense() for name, plan in result.plans.items()}
    assert result.value == pytest.approx(oracle.objective(x, y, plans, "aab"), rel=1e-6)
    assert result.value < bigott.align(x, y, "aab").value


@pytest.mark.parametrize("options", [{"mass": 60 / 70}, {"unbalanced": True}])
def test_items_without_a_partner_are_reported(options):
    rng = np.random.default_rng(7)
    shared = clustered_points(60, seed=rng)[0]
    x, y = (
        np.concatenate([shared + rng.normal(0, 0.01, shared.shape), rng.normal(0, 4, (extra, 3))]) for extra in (10, 15)
    )
    plan = bigott.align(cdist(x, x), cdist(y, y), "aa", **options).plans["a"]
    assert [side.tolist() for side in plan.unmatched()] == [list(range(60, 70)), list(range(60, 75))]
    assert plan.matching().tolist() == [*range(60), *[-1] * 10]
    assert len(plan.matches()) == 60


@pytest.mark.parametrize("plans", ["dense", "sparse"])
def test_graphs_that_overlap_in_part(plans):
    pair = graph_pair(1000, noise=0.0)
    target = pair.target[pair.truth][:, pair.truth]
    plan = bigott.align(pair.source[:950, :950], target[50:, 50:], "aa", mass=900 / 950, plans=plans).plans["a"]
    assert np.mean(plan.matching()[50:] == np.arange(900)) > 0.98
    assert np.mean(plan.matching()[:50] == -1) > 0.9


@pytest.mark.parametrize("plans", ["dense", "sparse"])
@pytest.mark.parametrize("price", [True, 1.0])
def test_unbalanced_plans_keep_the_partners_of_noisy_graphs(price, plans):
    pair = graph_pair(400, noise=0.15)
    result = bigott.align(pair.source, pair.target, "aa", unbalanced=price, plans=plans, restarts=0)
    assert pair.accuracy(result.plans["a"].matching()) > 0.98
    assert result.value < bigott.objective(pair.source, pair.target, {"a": pair.truth}, "aa")


@pytest.mark.parametrize("axes", ["a:", "ab", "aa"])
def test_the_default_price_follows_the_noise(axes):
    x, noise = np.random.default_rng(0).normal(size=(2, 80, 80 if axes == "aa" else 20))
    assert bigott.align(x, x + 0.5 * noise, axes, unbalanced=True).plans["a"].matching().tolist() == list(range(80))


def test_a_partial_finish_on_sparse_data_lists_no_row_whole(monkeypatch):
    pair, shapes, dense_rows = graph_pair(1500, noise=0), set(), Gain._dense_rows
    monkeypatch.setattr(Gain, "_dense_rows", lambda gain, *rest: shapes.add(gain.shape) or dense_rows(gain, *rest))
    result = bigott.align(pair.source, pair.target, "aa", mass=0.8, plans="sparse", restarts=0)
    assert (result.value, (1500, 1500) in shapes) == (0, False)
    assert np.count_nonzero(result.plans["a"].matching() >= 0) == 1200


def test_a_cost_alone():
    result = bigott.align([Cost(np.array([[4.0, 1, 3], [2, 0, 5], [3, 2, 2]]))])
    assert (result.plans["a"].matching().tolist(), result.value) == ([1, 0, 2], pytest.approx(5 / 3))
    assert "3 x 3" in str(bigott.explain([Cost(np.eye(3))]))


def test_few_points_against_many():
    x, y = np.arange(8.0), np.random.default_rng(0).normal(size=40_000)
    assert bigott.align(x, y, "a").value == pytest.approx(ot.wasserstein_1d(x, y, p=2), rel=1e-9)


@pytest.mark.usefixtures("by_descent")
def test_an_unbalanced_exact_copy_converges():
    x, y, truth = distance_pair(40, noise=0)
    result = bigott.align(x, y, "aa", unbalanced=True)
    assert (result.status, result.plans["a"].matching().tolist()) == ("converged", truth.tolist())
