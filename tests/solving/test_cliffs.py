"""One more distinct value, or a few more items, change neither the work nor the answer by much."""

import numpy as np
import pytest
import scipy.sparse
from scipy.spatial.distance import cdist

import bigott
from bigott.storage.tensors import save_tensor
from bigott.tensors.convert import as_tensor


def smooth(x, y):
    return np.log1p((x - y) ** 2)


def differ(x, y):
    return 1.0 * (x != y)


def renumbered(matrix, rng):
    truth = rng.permutation(matrix.shape[0])
    return matrix, matrix[np.argsort(truth)][:, np.argsort(truth)], truth


def ring(count, nodes=600):
    """Only the values on its edges tell the nodes apart."""
    rng = np.random.default_rng(0)
    rows = np.arange(nodes).repeat(4)
    columns = (rows + np.tile([1, 2, 5, 11], nodes)) % nodes
    half = scipy.sparse.csr_array((1.0 + rng.integers(count, size=len(rows)), (rows, columns)))
    return renumbered(half + half.T, rng)


def distances(count, items=400):
    rng = np.random.default_rng(0)
    points = rng.random((items, 3))
    matrix = cdist(points, points)
    return renumbered(np.ceil(count * matrix / matrix.max()), rng)


@pytest.mark.parametrize("loss", ["absolute", smooth, differ])
@pytest.mark.parametrize("make", [ring, distances])
def test_a_step_costs_about_the_same_for_any_number_of_values(make, loss):
    explained = [bigott.explain(*make(count)[:2], "aa", loss=loss, device="cpu") for count in (8, 16, 17, 10**6)]
    times = [own.strategies[0].step_time for own in explained]
    assert max(times) < 2.5 * min(times)


@pytest.mark.parametrize("loss", ["absolute", smooth, differ])
@pytest.mark.parametrize("count", [16, 17, 100])
@pytest.mark.parametrize("make", [ring, distances])
@pytest.mark.usefixtures("by_descent")
def test_copies_align_for_any_number_of_values(make, count, loss, device):
    source, target, truth = make(count)
    result = bigott.align(source, target, "aa", loss=loss, device=device)
    assert result.plans["a"].matching().tolist() == truth.tolist()
    assert result.value == 0


def test_the_value_after_an_expansion_is_that_of_the_loss_itself():
    source, target, _ = distances(100)
    target = target + np.random.default_rng(1).normal(size=target.shape)
    result = bigott.align(source, target, "aa", loss=smooth, device="cpu")
    matching = result.plans["a"].matching()
    assert result.records[-1].route == "expanded"
    assert result.value == pytest.approx(smooth(source, target[np.ix_(matching, matching)]).mean(), rel=1e-12)


@pytest.mark.parametrize("make", [ring, distances])
def test_codes_too_many_to_expand_still_align(make):
    source, target, truth = make(10**6, 200)
    assert bigott.align(source, target, "aa", loss=differ).plans["a"].matching().tolist() == truth.tolist()


def test_a_linear_problem_takes_no_expansion():
    source, target = np.random.default_rng(0).random((2, 500, 1000))
    assert bigott.explain(source, target, "a:", loss=smooth).route == "dense"


def test_an_expansion_is_planned_without_reading_a_store(tmp_path, monkeypatch):
    stores = [save_tensor(as_tensor(side), tmp_path / str(number)) for number, side in enumerate(ring(100)[:2])]
    monkeypatch.setattr(type(stores[0]), "chunk", None)
    assert bigott.explain(*stores, "aa", loss="absolute", device="cpu").route == "expanded"
