"""Confidence is shared where the answers cannot decide, and known pairs and features decide in their place."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from doors import interrupted_after
from numpy.testing import assert_allclose, assert_array_equal

import bigott
from bigott.matching.chances import Chances
from bigott.matching.mixtures import mixture

GRID = np.array(list(np.ndindex(4, 9)), float)
RING = np.column_stack([np.cos(np.arange(20) * np.pi / 10), np.sin(np.arange(20) * np.pi / 10)])


def answers(points, rng, popularity=None):
    """Ties are answered at random, and a tenth of the rest wrongly."""
    rows = rng.choice(len(points), (8000, 3), p=popularity)
    rows = rows[(rows != np.roll(rows, 1, axis=1)).all(1)]
    first, second = (np.linalg.norm(points[rows[:, 0]] - points[rows[:, option]], axis=1) for option in (1, 2))
    kept = (first - second < rng.normal(0, 1e-9, len(rows))) ^ (rng.random(len(rows)) < 0.1)
    return np.where(kept[:, None], rows, rows[:, [0, 2, 1]])


def studies(points, seed=0, popularity=None):
    rng = np.random.default_rng(seed)
    truth = rng.permutation(len(points))
    return answers(points, rng, popularity), truth[answers(points, rng, popularity)], truth


def with_twins():
    """Items 0 to 9 are there again as 40 to 49."""
    points = np.random.default_rng(0).normal(size=(40, 3))
    return studies(np.vstack([points, points[:10]]))


@pytest.mark.parametrize("seed", range(2))
def test_mirror_images_share_the_confidence(seed):
    source, target, truth = studies(GRID, seed)
    result = bigott.align_triplets(source, target)
    top, places = result.plans["a"].top(4), truth.reshape(4, 9)
    assert result.found
    assert result.plans["a"].confidence[np.arange(36) % 9 != 4].max() < 0.4
    assert set(top.target[top.source == 0]) == set(places[::3, ::8].ravel())
    assert top.groupby("source").confidence.sum().min() > 0.9


def test_turns_share_the_confidence():
    assert bigott.align_triplets(*studies(RING)[:2]).plans["a"].confidence.max() < 0.15


def test_twins_share_the_confidence():
    source, target, truth = with_twins()
    plan = bigott.align_triplets(source, target).plans["a"]
    assert_allclose(plan.confidence[:10].mean(), 0.5, atol=0.1)
    assert np.median(plan.confidence[10:40]) > 0.9
    assert_array_equal(
        np.sort(plan.top(2).target[:20].to_numpy().reshape(10, 2)), np.sort(np.c_[truth[:10], truth[40:]])
    )


def test_sure_pairs_are_right_where_a_few_items_get_most_questions():
    popularity, right = 1 / np.arange(1, 101), []
    for seed in range(2):
        points = np.random.default_rng(seed).normal(size=(100, 3))
        source, target, truth = studies(points, seed, popularity / popularity.sum())
        plan = bigott.align_triplets(source, target).plans["a"]
        right += list((plan.matching() == truth)[plan.confidence >= 0.9])
    assert len(right) > 20
    assert np.mean(right) >= 0.9


def test_candidates_are_ranked_and_the_same_from_either_side(tmp_path):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(50, 3))
    small, large = answers(points[:40], rng) * 2, answers(points, rng)
    bigott.align_triplets(large, small).save(tmp_path / "run")
    plans = bigott.align_triplets(small, large).plans["a"], bigott.open(tmp_path / "run").plans["a"]
    assert_array_equal(plans[0].candidates.toarray(), plans[1].candidates.toarray().T)
    assert len(plans[0].top(10)) == 400
    for plan in plans:
        by_source, rows = plan.top(10).groupby("source").confidence, np.flatnonzero(plan.partners >= 0)
        assert by_source.is_monotonic_decreasing.all()
        assert by_source.sum().max() < 1.001
        assert_array_equal(plan.candidates.toarray()[rows, plan.partners[rows]], plan.confidence[rows])


def test_a_mixture_is_the_weighted_sum():
    first = Chances(np.array([[2, 0], [1, -1]]), np.array([[0.6, 0.4], [1.0, 0.0]]))
    second = Chances(np.array([[0, 3], [3, 2]]), np.array([[0.8, 0.1], [0.7, 0.2]]))
    columns, chances = mixture([0.5, np.array([0.5, 0.25])], [first, second])
    assert columns.tolist() == [[0, 2, 3, -1], [1, 3, 2, -1]]
    assert_allclose(chances, [[0.6, 0.3, 0.05, 0], [0.5, 0.175, 0.05, 0]], atol=1e-6)


@pytest.mark.parametrize("form", [list, dict, lambda pairs: pd.DataFrame(pairs, columns=["source", "target"])])
def test_known_pairs_settle_the_mirror_image(form):
    source, target, truth = studies(GRID)
    plan = bigott.align_triplets(source, target, known={"a": form([(0, truth[0]), (11, truth[11])])}).plans["a"]
    assert_array_equal(plan.matching(), truth)
    assert plan.confidence.min() > 0.9
    top = plan.top(10)
    assert top[(top.source == 0) | (top.target == truth[0])].confidence.tolist() == [1]


def test_a_known_item_need_be_in_no_answer():
    source, target, truth = studies(GRID)
    plan = bigott.align_triplets(source + 2, target + 1, known={"a": [(1, 0), (2, truth[0] + 1)]}).plans["a"]
    assert plan.matching()[:3].tolist() == plan.known[:3].tolist() == [-1, 0, truth[0] + 1]


@pytest.mark.parametrize("steps", [0, 8])
def test_known_pairs_outlast_an_interruption(steps):
    with interrupted_after(steps):
        result = bigott.align_triplets(*studies(GRID)[:2], known={"a": [(3, 5)]})
    plan = result.plans["a"]
    assert (result.status, plan.matching()[3], plan.confidence[3]) == ("interrupted", 5, 1)
    assert len(set(plan.matching())) == 36


@pytest.mark.parametrize("make", [lambda: studies(GRID), with_twins])
def test_features_settle_mirror_images_and_twins(make):
    (source, target, truth), rng = make(), np.random.default_rng(1)
    table = rng.normal(size=(len(truth), 4))
    other = pd.DataFrame(1e6 + 1e3 * (table + rng.normal(0, 0.2, table.shape)), index=truth)
    plan = bigott.align_triplets(source, target, features={"a": (table, other)}).plans["a"]
    assert_array_equal(plan.matching(), truth)
    assert plan.confidence.mean() > 0.9


@pytest.mark.parametrize("tables", [np.random.default_rng(0).normal(size=(2, 36, 4)), np.ones((2, 36))])
def test_useless_features_settle_nothing(tables):
    plan = bigott.align_triplets(*studies(GRID)[:2], features={"a": tuple(tables)}).plans["a"]
    assert_allclose(np.median(plan.confidence), 0.25, atol=0.05)


@pytest.mark.parametrize(
    "options",
    [
        {"known": [(0, 1)]},
        {"known": {"b": [(0, 1)]}},
        {"known": {"a": [(0, 9)]}},
        {"known": {"a": [0, 1, 2]}},
        {"features": {"a": np.ones((3, 2))}},
        {"features": {"a": (np.ones((4, 2)), np.ones((3, 2)))}},
        {"features": {"a": (np.ones((3, 2)), np.ones((3, 1)))}},
        {"features": {"a": (np.ones(3), np.full(3, np.nan))}},
    ],
)
def test_bad_clues_are_refused_as_by_align(options):
    tensor = bigott.from_triplets([[0, 1, 2]])
    with pytest.raises(bigott.BigottError) as expected:
        bigott.align(tensor, tensor, "aaa", **options)
    with pytest.raises(expected.type) as raised:
        bigott.align_triplets(tensor, tensor, **options)
    assert str(raised.value) == str(expected.value)


def test_an_item_has_one_known_partner():
    with pytest.raises(bigott.ProblemError, match="item 0 is in several known pairs"):
        bigott.align_triplets([[0, 1, 2]], [[0, 1, 2]], known={"a": [(0, 1), (0, 2)]})


def test_features_are_within_the_budget():
    source, target, truth = studies(GRID)
    table = np.random.default_rng(0).normal(size=(36, 1000))
    features = {"a": (table[truth], table)}
    bigott.align_triplets(source, target, memory="3MB")
    with pytest.raises(bigott.BudgetError):
        bigott.align_triplets(source, target, features=features, memory="3MB")
    tracemalloc.start()
    try:
        bigott.align_triplets(source, target, features=features, memory="5MB")
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


def test_a_checkpoint_is_of_its_own_clues(tmp_path):
    source, target, truth = studies(GRID)
    call = {"source": source, "target": target, "checkpoint": tmp_path / "state"}
    with interrupted_after(12):
        bigott.align_triplets(**call, known={"a": [(0, truth[0])]})
    with pytest.raises(bigott.StoreError):
        bigott.align_triplets(**call, known={"a": [(0, truth[8])]})
    assert_array_equal(bigott.align_triplets(**call, known={"a": [(0, truth[0])]}).plans["a"].matching(), truth)
