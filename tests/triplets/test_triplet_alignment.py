"""align_triplets finds planted matchings, and says how sure it is."""

import numpy as np
import oracle
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bigott
from bigott.datasets import clustered_points, triplet_answers, triplet_studies


@pytest.fixture(scope="module")
def independent():
    pair = triplet_studies(200, shared=0)
    return pair, bigott.align_triplets(pair.source, pair.target)


def test_independent_samples_are_matched_by_their_geometry(independent):
    pair, result = independent
    assert pair.accuracy(result.plans["a"].matching()) > 0.85
    assert result.held_out.found
    assert 0.7 < result.held_out.chance < result.held_out.agreement < 0.92
    assert str(result.held_out).startswith("Alignment found")
    assert [points.shape for points in result.embeddings] == [(200, 3), (200, 3)]


@pytest.mark.parametrize(("shared", "noise"), [(0.8, 0.1), (0.2, 0.1), (0.8, 0.5), (1.0, 0.0)])
def test_shared_questions_are_used_with_or_without_geometry(shared, noise):
    pair = triplet_studies(100, shared, noise)
    result = bigott.align_triplets(pair.source, pair.target)
    assert pair.accuracy(result.plans["a"].matching()) == 1
    assert result.held_out.found
    assert result.plans["a"].confidence.min() > 0.9


def test_a_copy_too_small_for_a_verdict_is_still_matched():
    rows = triplet_answers(clustered_points(8)[0], 60)
    result = bigott.align_triplets(rows, 7 - rows)
    assert_array_equal(result.plans["a"].matching(), np.arange(8)[::-1])
    assert result.value == 0


@pytest.mark.parametrize("dimensions", [2, 6, 12])
def test_clouds_without_a_long_axis_are_matched_in_their_own_dimension(dimensions):
    points = np.random.default_rng(dimensions).normal(size=(120, dimensions))
    result = bigott.align_triplets(
        triplet_answers(points, 40_000, seed=1), triplet_answers(points[::-1], 40_000, seed=2)
    )
    assert np.mean(result.plans["a"].matching() == np.arange(120)[::-1]) > 0.9
    assert [each.shape[1] for each in result.embeddings] == [dimensions] * 2


@pytest.mark.parametrize(("items", "noise"), [(120, 0.02), (300, 0.1), (400, 0.2)])
def test_confidence_is_the_share_that_is_right(items, noise):
    pairs = [triplet_studies(items, 0, noise, seed) for seed in range(2)]
    plans = [bigott.align_triplets(pair.source, pair.target).plans["a"] for pair in pairs]
    right = np.concatenate([plan.matching() == pair.truth for plan, pair in zip(plans, pairs, strict=True)])
    confidence = np.concatenate([plan.confidence for plan in plans])
    assert np.sum(confidence >= 0.9) > 50
    assert right[confidence >= 0.9].mean() >= 0.95
    assert -0.03 < right.mean() - confidence.mean() < 0.15


def test_the_smaller_study_gets_partners_on_either_side():
    points = clustered_points(200, seed=1)[0]
    large, small = triplet_answers(points, seed=1), triplet_answers(points[:130], 25_000, seed=2)
    forward, backward = bigott.align_triplets(small, large), bigott.align_triplets(large, small)
    matching = forward.plans["a"].matching()
    assert np.mean(matching == np.arange(130)) > 0.85
    assert_array_equal(backward.plans["a"].matching()[matching], np.arange(130))
    assert [len(ids) for ids in backward.plans["a"].unmatched()] == [70, 0]
    assert [len(each) for each in backward.embeddings] == [200, 130]


def test_items_in_no_answer_get_no_partner(independent):
    pair, result = independent
    plan = bigott.align_triplets(pair.source * 500, pair.target * 2).plans["a"]
    assert_array_equal(plan.matching()[::500], result.plans["a"].matching() * 2)
    assert (plan.matching() >= 0).sum() == 200


def test_the_value_is_the_plain_objective():
    rows = triplet_answers(clustered_points(7)[0], 80), triplet_answers(clustered_points(9)[0], 120)
    result = bigott.align_triplets(*rows)
    source, target = (bigott.from_triplets(each).to_dense() for each in rows)
    plan = result.plans["a"].to_dense()
    assert_allclose(plan.sum(), 1)
    assert_allclose(result.value, oracle.objective(source, target, {"a": plan}, "aaa"))


def test_a_seed_gives_one_result_in_any_units(independent):
    pair, result = independent
    votes = np.full(len(pair.source), 2.0**-30)
    again = bigott.align_triplets(bigott.from_triplets(pair.source, votes, coding="signed"), pair.target)
    assert again.held_out == result.held_out
    assert_array_equal(again.plans["a"].confidence, result.plans["a"].confidence)
    assert bigott.align_triplets(pair.source, pair.target, seed=1).held_out != result.held_out


def test_matches_are_in_the_users_ids():
    pair = triplet_studies(60)
    source, target = pd.DataFrame(pair.source).map("s{}".format), pd.DataFrame(pair.target).map("t{}".format)
    matches = bigott.align_triplets(source, target).plans["a"].matches()
    assert dict(zip(matches.source, matches.target, strict=True)) == {
        f"s{i}": f"t{k}" for i, k in enumerate(pair.truth)
    }
    assert matches.confidence.between(0.9, 1).all()


def test_the_score_and_the_points_are_saved(independent, tmp_path):
    result = independent[1]
    result.save(tmp_path / "run")
    opened = bigott.open(tmp_path / "run")
    assert str(opened.held_out) == str(result.held_out)
    assert opened.held_out == result.held_out
    assert_array_equal(opened.embeddings, result.embeddings)
    assert_array_equal(opened.plans["a"].confidence, result.plans["a"].confidence)


def test_a_plain_result_has_neither(tmp_path):
    bigott.align(np.eye(3, k=1), np.eye(3, k=1), "aa").save(tmp_path / "run")
    opened = bigott.open(tmp_path / "run")
    assert (opened.held_out, opened.embeddings) == (None, None)


@pytest.mark.parametrize(
    ("target", "options", "cause"),
    [
        (np.zeros((4, 2), int), {}, r"target.*shape \(m, 3\)"),
        ([[0, 1, -1]], {}, "target.*row 0"),
        ([[0, 1, 2], [0, 2, 1]], {}, "target.*cancel out"),
        ("no-such-store", {}, "no-such-store"),
        ([[0, 1, 2]], {"seed": -1}, "seed=-1"),
        ([[0, 1, 2]], {"memory": "1kB"}, "too small for studies of 3 and 3 items"),
        ([[0, 1, 2]], {"client": "nearby"}, "Client"),
    ],
)
def test_bad_input_is_refused_by_its_cause(target, options, cause):
    with pytest.raises(bigott.BigottError, match=cause):
        bigott.align_triplets([[0, 1, 2]], target, **options)


def test_other_tensors_are_refused(tmp_path):
    with pytest.raises(bigott.DataError, match=r"source holds .* of shape \(3, 3, 3\), not triplets"):
        bigott.align_triplets(bigott.save(np.ones((3, 3, 3)), tmp_path / "cube"), [[0, 1, 2]])
