"""Frames and series go by their labels, or are refused."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import bigott
from bigott import Cost, Term
from bigott.datasets import distance_pair

X, Y, TRUTH = distance_pair(20)
SHUFFLE = np.random.default_rng(0).permutation(20)
IDS = {"default": pd.RangeIndex(20), "shuffled": pd.Index(SHUFFLE), "text": pd.Index([f"n{n}" for n in range(20)])}
each_kind_of_id = pytest.mark.parametrize("ids", IDS.values(), ids=IDS)


def frames(ids):
    return pd.DataFrame(X, ids, ids), pd.DataFrame(Y, ids, ids)


@each_kind_of_id
def test_the_columns_of_a_matrix_follow_its_rows(ids):
    x, y = frames(ids)
    assert bigott.align(x[ids[SHUFFLE]], y, "aa").plans["a"].matching().tolist() == TRUTH.tolist()
    found = bigott.barycenter([x, x[ids[SHUFFLE]]], "aa", {"a": 20})
    assert found.value == pytest.approx(0, abs=1e-20)


@each_kind_of_id
def test_features_follow_their_names(ids):
    x = pd.DataFrame(X, columns=ids)
    assert bigott.align(x, x[ids[SHUFFLE]], "a:").value == 0


@each_kind_of_id
def test_plans_follow_their_labels(ids):
    x, y = frames(ids)
    matrix, partners = pd.DataFrame(np.eye(20)[TRUTH] / 20, ids, ids), pd.Series(ids[TRUTH], ids)
    table = pd.DataFrame({"weight": 0.05, "Target": ids[TRUTH], "Source": ids})
    expected = bigott.objective(X, Y, {"a": TRUTH}, "aa")
    for plan in (
        matrix.sort_index().sort_index(axis=1),
        matrix.iloc[::-1],
        partners.iloc[SHUFFLE],
        table,
        dict(partners),
    ):
        assert bigott.objective(x, y, {"a": plan}, "aa") == pytest.approx(expected)
        assert bigott.align(x, y, "aa", fixed={"a": plan}).plans["a"].matching().tolist() == TRUTH.tolist()
        warm = bigott.align(x, y, "aa", init={"a": plan}, restarts=0)
        assert warm.value == pytest.approx(expected)


@each_kind_of_id
def test_pairs_follow_their_labels(ids):
    x, y = frames(ids)
    wrong = {ids[3]: ids[TRUTH[4]], ids[0]: ids[TRUTH[1]]}
    table = pd.DataFrame({"note": "x", "target": wrong.values(), "source": wrong.keys()})
    for pairs in table, pd.Series(wrong), pd.Series({**wrong, ids[5]: np.nan}):
        assert bigott.align(x, y, "aa", known={"a": pairs}).plans["a"].matching()[[3, 0]].tolist() == [*TRUTH[[4, 1]]]


@each_kind_of_id
def test_costs_follow_their_labels(ids):
    points = np.arange(20.0)[:, None]
    costs = pd.DataFrame(cdist(points, points[np.argsort(TRUTH)]), ids, ids).sort_index().iloc[:, ::-1]
    flat = pd.DataFrame(np.zeros((20, 1)), ids)
    for terms in [Term(flat, flat, "a:"), Cost(costs)], [Cost(costs)]:
        matches = bigott.align(terms).plans["a"].matches()
        assert dict(zip(matches["source"], matches["target"], strict=True)) == dict(zip(ids, ids[TRUTH], strict=True))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fixed": {"a": pd.DataFrame(np.eye(20), IDS["text"])}}, "lack the item '0'"),
        ({"fixed": {"a": pd.DataFrame(np.eye(3))}}, "columns named source and target"),
        ({"init": {"a": pd.Series(TRUTH, IDS["text"])}}, "'n0', which is not among"),
        ({"weights": {"a": (pd.Series(1.0, [0, *range(20)]), None)}}, "'0' occurs twice"),
        ({"known": {"a": pd.DataFrame({"source": [0]})}}, "one column of sources and one of targets"),
    ],
)
def test_labels_that_do_not_fit_are_refused(options, message):
    with pytest.raises(bigott.ProblemError, match=message):
        bigott.align(X, Y, "aa", **options)


def test_terms_that_number_their_items_differently_are_refused():
    with pytest.raises(bigott.ProblemError, match="different source ids, or in another order"):
        bigott.align([Term(pd.DataFrame(X), Y, "aa"), Term(pd.DataFrame(X, SHUFFLE), Y, "a:")])


def test_responses_follow_their_rows():
    rows, responses = pd.DataFrame([["a", "b", "c"], ["c", "b", "a"], ["b", "a", "c"]]), pd.Series([True, False, False])
    expected = bigott.from_triplets(rows, responses).to_dense()
    np.testing.assert_array_equal(bigott.from_triplets(rows, responses.iloc[::-1]).to_dense(), expected)


def test_ratings_follow_their_column_names():
    ratings = pd.DataFrame({"Item": ["tea", "rum"], "rating": [5, 1], "user": "ann"})
    assert bigott.preference_tensor(ratings, items=["tea", "rum"]).to_dense().tolist() == [[[0, 1], [-1, 0]]]


def test_shares_follow_their_inputs():
    found = bigott.barycenter([np.array([1.0]), np.array([5.0])], "a", {"a": 1}, shares=pd.Series({1: 3, 0: 1}))
    assert found.tensor.tolist() == [4]
