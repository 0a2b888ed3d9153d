"""What a barycenter takes, and what it refuses."""

import numpy as np
import oracle
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

import bigott
from bigott import barycenter
from bigott.storage.tensors import save_tensor
from bigott.tensors.convert import as_tensor


@pytest.fixture(scope="module")
def graph():
    rng = np.random.default_rng(0)
    groups = np.arange(90) % 3
    return (rng.random((90, 90)) < np.where(groups[:, None] == groups, 0.5, 0.02)) * 1.0


@pytest.mark.parametrize("loss", ["square", "absolute"])
def test_sparse_and_stored_inputs_give_what_the_array_does(graph, tmp_path, loss):
    sparse = scipy.sparse.csr_array(graph)
    save_tensor(as_tensor(sparse), tmp_path / "graph", chunk_entries=500)
    inputs = graph.astype(np.uint8), sparse, tmp_path / "graph"
    values = [barycenter([x], "aa", {"a": 3}, loss=loss, restarts=2).value for x in inputs]
    assert_allclose(values, values[0], rtol=1e-9 if loss == "square" else 0.02)


@pytest.mark.parametrize("loss", ["square", "absolute"])
def test_implied_half_of_triplets_counts(loss):
    points = np.array([0.0, 0.1, 0.3, 5, 5.2, 5.3, 5.7])
    apart = abs(points[:, None] - points)
    x = bigott.from_triplets(np.argwhere(apart[:, :, None] < apart[:, None]))
    found = barycenter([x], sizes={"a": 2}, proportions={"a": [3, 4]}, loss=loss, restarts=1)
    plan = found.plans[0]["a"]
    assert plan.matching().tolist() == [0, 0, 0, 1, 1, 1, 1]
    assert_allclose(found.value, oracle.objective(x.to_dense(), found.tensor, {"a": plan.to_dense()}, "aaa", loss))


@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 0), (1e9, 0), (1, 1e7)])
def test_units_do_not_matter(graph, scale, shift):
    plain, other = (barycenter([x], "aa", {"a": 3}) for x in (graph, graph * scale + shift))
    assert_allclose(other.value, plain.value * scale**2, rtol=1e-5)


@pytest.mark.parametrize("loss", ["square", "kl", "absolute"])
def test_empty_cluster_and_weightless_item_leave_all_finite(loss):
    x = np.random.default_rng(1).uniform(1, 2, (6, 6))
    options = {"proportions": {"a": [1, 0, 1]}, "weights": {"a": [[0, 1, 1, 1, 1, 1], None]}}
    found = barycenter([x, x.T], "aa", {"a": 3}, loss=loss, restarts=1, **options)
    plan = found.plans[0]["a"].to_dense()
    assert np.isfinite([*found.tensor.flat, *plan.flat, found.value]).all()
    assert not plan[0].any()
    assert not plan[:, 1].any()


def test_a_start_is_never_made_worse_and_a_limit_warns():
    rng = np.random.default_rng(2)
    inputs = [rng.random((40, 30)), rng.random((35, 30))]
    with pytest.warns(bigott.ConvergenceWarning):
        first = barycenter(inputs, "ab", {"a": 5, "b": 4}, init=rng.random((5, 4)), max_iterations=1)
    assert first.status == "max_iterations"
    assert barycenter(inputs, "ab", {"a": 5, "b": 4}, init=first.tensor).value < first.value


def test_plans_keep_the_inputs_ids():
    ratings = bigott.ingest([("ann", "tea", 5), ("bob", "rum", 3), ("cy", "tea", 4)], kind="ratings")
    table = barycenter([ratings], "ab", {"a": 2, "b": 2}, proportions={"a": "free"}).plans[0]["a"].top()
    clusters = dict(zip(table.source, table.target, strict=True))
    assert clusters["ann"] == clusters["cy"] != clusters["bob"]


X = np.arange(16.0).reshape(4, 4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tensors": X}, "list of one or more"),
        ({"tensors": [X, X[0]]}, "orders differ"),
        ({"tensors": [X, X * np.nan]}, "input 1 holds NaN"),
        ({"tensors": [X[:3]]}, "lengths 3 and 4"),
        ({"tensors": [X * 0]}, "empty"),
        ({"sizes": None}, "how many items"),
        ({"sizes": {"a": 0}}, "1 or more"),
        ({"sizes": {"a": 2, "z": 2}}, "names the plan 'z'"),
        ({"shares": [1, 2]}, "one an input"),
        ({"proportions": {"a": [1, -1]}}, "proportions of plan 'a' are negative"),
        ({"proportions": {"a": "learn"}}, "numbers or 'free'"),
        ({"weights": {"a": [1, 1, 1, 1]}}, "an entry for each input"),
        ({"loss": "kl"}, "positive inputs"),
        ({"loss": "cubic"}, "Unknown loss"),
        ({"init": X}, r"has shape \(2, 2\)"),
        ({"init": np.zeros((2, 2))}, "all 0"),
        ({"memory": 100}, "memory budget"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(bigott.BigottError, match=message):
        barycenter(**{"tensors": [X], "axes": "aa", "sizes": {"a": 2}, **change})
