import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

import bigott
from bigott import DomainAdaptation, preference_tensor


@pytest.fixture(scope="module")
def films():
    """Preferences among 40 old and 40 new films, by users who each lean to one of two genres; and the genres."""
    rng = np.random.default_rng(0)
    genres = pd.Series(np.tile(["war", "war", "war", "comedy"], 20), index=[f"film{n}" for n in range(80)])
    scores = np.outer(rng.standard_normal(60), np.where(genres == "war", 0.5, -0.5)) + rng.standard_normal((60, 80))
    table = pd.DataFrame(np.clip(np.round(scores + 3), 1, 5), columns=genres.index).stack().reset_index()
    sides = genres[:40], genres[40:]
    return [preference_tensor(table.sample(frac=0.7, random_state=0), items=side.index) for side in sides], sides


def test_preferences_follow_the_definition():
    rng = np.random.default_rng(1)
    matrix = rng.integers(1, 6, (5, 9)) * (rng.random((5, 9)) < 0.6)
    filled = np.array([np.where(row > 0, row, np.percentile(row[row > 0], 33)) for row in matrix])
    users, items = [3, 0], [7, 2, 4, 1]
    kept = filled[np.ix_(users, items)]
    rows = np.column_stack([*matrix.nonzero(), matrix[matrix > 0]])
    for ratings in rows, pd.DataFrame(np.vstack([rows, rows[:4]])), scipy.sparse.csr_array(matrix):
        tensor = preference_tensor(ratings, users, items)
        assert_array_equal(tensor.to_dense(), np.sign(kept[:, :, None] - kept[:, None]))
        assert (tensor.ids(0).tolist(), tensor.ids(2).tolist()) == (users, items)


@pytest.mark.parametrize("pairs", [None, {"a": "same"}, {"a": [(user, user) for user in range(30)]}])
def test_uneven_genres_transfer(films, pairs):
    (source, target), (labels, truth) = films
    known = truth.groupby(truth).head(1)
    model = DomainAdaptation().fit(source, labels, target, known, pairs=pairs)
    predicted = pd.Series(model.labels_, model.ids_)
    assert (predicted == truth).mean() >= 0.9
    assert (predicted[known.index] == known).all()
    assert ((model.confidence_ >= 0) & (model.confidence_ <= 1)).all()


def test_stored_tensors_give_the_same_labels(films, tmp_path):
    tensors, (labels, _) = films
    stored = [bigott.save(tensor, tmp_path / str(number)) for number, tensor in enumerate(tensors)]
    model = DomainAdaptation(steps=2, class_penalty=0)
    found = [model.fit_predict(source, labels, target, pairs={"a": "same"}) for source, target in (tensors, stored)]
    assert_array_equal(*found)


def test_a_close_copy_gets_sharp_plans():
    rng = np.random.default_rng(2)
    graph, order, labels = rng.random((30, 30)), rng.permutation(30), rng.integers(3, size=30)
    model = DomainAdaptation("aa").fit(graph, labels, graph[np.ix_(order, order)], {0: labels[order[0]]})
    assert model.steps_ is None
    assert_array_equal(model.labels_, labels[order])


def test_known_labels_may_outnumber_their_class_in_the_source():
    x = np.random.default_rng(3).random((6, 6))
    labels = DomainAdaptation("aa").fit_predict(x, list("aaaaab"), x, ["b", "b", "b", None, None, None])
    assert labels[:3].tolist() == ["b"] * 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: DomainAdaptation("aa").fit(x, [None] * 3, x), "No source item"),
        (lambda x: DomainAdaptation("aa").fit(x, [0, 1], x), "there are 3 items"),
        (lambda x: DomainAdaptation("aa").fit(x, [0, 1, 1], x, {0: 7}), "label 7"),
        (lambda x: DomainAdaptation("aa", plan="b").fit(x, [0, 1, 1], x), "names the plan 'b'"),
        (lambda x: DomainAdaptation("aa", steps=0).fit(x, [0, 1, 1], x), "steps=0"),
        (lambda x: preference_tensor([("ann", "tea", "good")]), "row 0"),
        (lambda x: preference_tensor([("ann", "tea", 1)]), "No user prefers"),
        (lambda x: preference_tensor([("ann", "tea", 1)], items=["rum"]), "'rum'"),
        (lambda x: preference_tensor([(0, n, n) for n in range(99)], memory=1000), "memory budget"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(bigott.BigottError, match=message):
        call(np.eye(3))
