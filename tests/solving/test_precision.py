"""Offsets, units and outliers in noisy, fused and stored problems."""

import numpy as np
import pytest
import scipy.sparse
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

import bigott
from bigott import Cost
from bigott.datasets import distance_pair, graph_pair, triplet_answers
from bigott.storage.tensors import save_tensor
from bigott.tensors.convert import as_tensor


def with_sentinel(array):
    array = array.copy()
    array[1, 2] = 1e9
    return array


CHANGES = {
    "sentinel": with_sentinel,
    "column": lambda array: array + 1e9 * (np.arange(array.shape[1]) == 0),
    "offset": lambda array: array + 1e9,
    "units": lambda array: array * 1e9,
}
each_change = pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)


@pytest.mark.parametrize("options", [{}, {"loss": "absolute"}, {"loss": "kl"}, {"unbalanced": True}, {"mass": 1}])
@pytest.mark.parametrize("large", [9999, 1e10])
def test_one_large_distance(large, options, device):
    x, y, truth = distance_pair(40)
    x, y = x + 1, y + 1
    plain = bigott.objective(x, y, {"a": truth}, "aa", loss=options.get("loss", "square"))
    x[0, 1] = x[1, 0] = y[truth[0], truth[1]] = y[truth[1], truth[0]] = large
    result = bigott.align(x, y, "aa", device=device, **options)
    assert result.plans["a"].matching().tolist() == truth.tolist()
    assert result.value == pytest.approx(plain, rel=0.02)


@pytest.mark.parametrize("change", [CHANGES["offset"], CHANGES["units"], lambda array: array - 30])
def test_one_side_may_have_its_own_offset_and_units(change):
    x, y, truth = distance_pair(60)
    result = bigott.align(x, change(y), "aa")
    assert result.plans["a"].matching().tolist() == truth.tolist()
    assert result.value == pytest.approx(np.mean((x - change(y)[truth][:, truth]) ** 2), rel=1e-12)


@pytest.mark.parametrize("way", ["features", "costs"])
@pytest.mark.parametrize("change", [*CHANGES.values(), lambda array: array + 20])
def test_features_and_costs_keep_their_say(way, change):
    x, y, truth = distance_pair(100, noise=0.6)
    own, back = np.random.default_rng(0).normal(size=(100, 3)), np.argsort(truth)
    given = (change(own), change(own)[back]) if way == "features" else change(cdist(own, own[back], "sqeuclidean"))
    assert np.mean(bigott.align(x, y, "aa", **{way: {"a": given}}).plans["a"].matching() == truth) >= 0.98


@pytest.mark.parametrize("memory", [None, "16MB"])
@pytest.mark.usefixtures("by_descent")
def test_a_graph_with_a_sentinel_among_its_weights(memory, tmp_path):
    x, _, truth = graph_pair(1000, degree=80, noise=0)
    x.data = np.append(1e9, np.random.default_rng(0).random(x.nnz - 1) + 0.5)
    back = np.argsort(truth)
    sides = {"x": x, "y": x[back][:, back]}
    stores = [save_tensor(as_tensor(side), tmp_path / name, chunk_entries=2**12) for name, side in sides.items()]
    assert ("streamed" in str(bigott.explain(*stores, "aa", memory=memory))) == bool(memory)
    assert bigott.align(*stores, "aa", memory=memory).plans["a"].matching().tolist() == truth.tolist()


def test_counts_with_a_heavy_tail():
    rng, (x, _, truth) = np.random.default_rng(0), graph_pair(1500, noise=0)
    x.data = np.exp(2 * rng.normal(size=x.nnz)).round() + 1
    y = x[np.argsort(truth)][:, np.argsort(truth)]
    y.data *= np.exp(0.3 * rng.normal(size=x.nnz))
    assert np.mean(bigott.align(x, y, "aa").plans["a"].matching() == truth) > 0.99


def test_edges_far_above_a_floor_of_noise_are_not_tamed_away():
    rng, (x, y, truth) = np.random.default_rng(0), graph_pair(300)
    x, y = (side.toarray() + 1e-6 * rng.normal(size=side.shape) for side in (x, y))
    assert np.mean(bigott.align(x, y, "aa").plans["a"].matching() == truth) > 0.99


@pytest.mark.parametrize("convert", [np.asarray, scipy.sparse.csr_array])
def test_the_objective_beside_an_outlier(convert):
    x = np.diag([1e9, 1.0, 2.0, 0.0, 0.0])
    y = x + np.diag([0, 0.5, 0, 0, 0])
    assert bigott.objective(convert(x), convert(y), {"a": np.arange(5)}, "aa") == pytest.approx(0.25 / 25, rel=1e-12)


def test_a_linear_problem_is_converged_only_if_it_is_proved():
    x, y = np.random.default_rng(0).normal(size=(2, 30, 2))
    exact, *others = (bigott.align(x, y, "a:", **own) for own in ({}, {"gradient": "sampled"}, {"finish": False}))
    assert [result.status for result in (exact, *others)] == ["converged", "unproven", "unproven"]


def test_a_linear_problem_under_a_soft_fixed_plan():
    rng = np.random.default_rng(0)
    x, y, plan = rng.normal(size=(20, 12)), rng.normal(size=(20, 14)), rng.dirichlet(np.ones(168)).reshape(12, 14)
    costs = np.einsum("ikjl,jl->ik", (x[:, None, :, None] - y[:, None]) ** 2, plan)
    result = bigott.align(x, y, "ab", fixed={"b": plan})
    assert result.plans["a"].matching().tolist() == linear_sum_assignment(costs)[1].tolist()


def test_sparse_costs_stay_sparse():
    rng, items = np.random.default_rng(0), 100_000
    truth = rng.permutation(items)
    rewards = scipy.sparse.csr_array((-np.ones(items // 2), (np.arange(items // 2), truth[: items // 2])), (items,) * 2)
    costs = rewards + scipy.sparse.eye_array(items) * np.where(truth == np.arange(items), 0, 3.0)
    result = bigott.align([Cost(costs)], memory="300MB")
    assert (result.value, result.status) == (pytest.approx(-0.5), "converged")


def test_sparse_costs_guide_a_graph_within_the_budget():
    items, truth = 20_000, np.random.default_rng(0).permutation(20_000)
    path, back = scipy.sparse.eye_array(items, k=1, format="csr"), np.argsort(truth)
    rewards = scipy.sparse.csr_array((-np.ones(items // 2), (np.arange(0, items, 2), truth[::2])), (items,) * 2)
    result = bigott.align(path, path[back][:, back], "aa", costs={"a": rewards}, memory="100MB")
    assert result.plans["a"].matching().tolist() == truth.tolist()


@each_change
def test_the_barycenter_of_copies(change):
    x, y, truth = distance_pair(30, noise=0)
    x = change(x)
    y = x[np.argsort(truth)][:, np.argsort(truth)]
    found = bigott.barycenter([x, y], "aa", {"a": 30})
    first, second = (plans["a"].matching() for plans in found.plans)
    assert first.tolist() == second[truth].tolist()
    np.testing.assert_allclose(found.tensor[first][:, first], x, rtol=1e-12, atol=1e-12)
    assert found.value <= 1e-12 * np.median(abs(np.diff(x[:, 1]))) ** 2


@pytest.mark.parametrize("loss", ["square", "absolute"])
def test_the_barycenter_of_places_in_one_city(loss):
    labels = np.arange(45) % 3
    places = 0.01 * np.eye(3)[labels, :2] + np.random.default_rng(0).normal(0, 1e-3, (45, 2)) + [48.85, 2.35]
    found = bigott.barycenter([places], "a:", {"a": 3}, loss=loss)
    partners, middle = found.plans[0]["a"].matching(), np.mean if loss == "square" else np.median
    assert adjusted_rand_score(labels, partners) == 1
    np.testing.assert_allclose(found.tensor, [middle(places[partners == k], axis=0) for k in range(3)], atol=1e-9)


@each_change
def test_co_clusters(change):
    rng, rows, columns = np.random.default_rng(1), np.arange(120) % 3, np.arange(80) % 4
    matrix = change(rng.permutation(12).reshape(3, 4)[rows][:, columns] + 0.5 * rng.normal(size=(120, 80)))
    model = bigott.CoClustering().fit(matrix)
    assert adjusted_rand_score(rows, model.row_labels_) == 1
    assert adjusted_rand_score(columns[1:], model.column_labels_[1:]) == 1
    block = matrix[model.row_labels_ == model.row_labels_[1]][:, model.column_labels_ == model.column_labels_[2]]
    assert model.barycenter_[model.row_labels_[1], model.column_labels_[2]] == pytest.approx(block.mean())


@each_change
def test_adaptation(change):
    rng, labels = np.random.default_rng(0), np.arange(60) % 3
    source, target = (change(6 * np.eye(3)[labels] + rng.normal(size=(60, 3))) for _ in range(2))
    assert np.mean(bigott.DomainAdaptation("a:").fit_predict(source, labels, target) == labels) > 0.96


def test_one_question_with_countless_votes():
    labels = np.arange(90) // 30
    rows = triplet_answers(np.array([0, 10, 30.0])[labels, None] + np.random.default_rng(0).normal(size=(90, 1)))
    votes = np.column_stack([np.append(1e9, np.ones(len(rows) - 1)), np.zeros(len(rows))])
    assert adjusted_rand_score(labels, bigott.TripletClustering(3).fit(rows, votes).labels_) == 1


def test_features_that_are_streamed_still_reach_the_optimum(tmp_path):
    x, y = np.random.default_rng(0).normal(size=(2, 100, 3000))
    stores = [save_tensor(as_tensor(side), tmp_path / name, chunk_entries=2**12) for name, side in [("x", x), ("y", y)]]
    result, costs = bigott.align(*stores, "a:", memory="16MB"), cdist(x, y, "sqeuclidean")
    assert result.status == "unproven"
    assert costs[np.arange(100), result.plans["a"].matching()].sum() == pytest.approx(
        costs[linear_sum_assignment(costs)].sum(), rel=1e-6
    )
