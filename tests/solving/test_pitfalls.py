"""Inputs on which other libraries give a wrong answer or an obscure error."""

import dask.array
import networkx as nx
import numpy as np
import oracle
import pandas as pd
import pytest
import scipy.sparse
import sparse

import bigott
from bigott.datasets import distance_pair


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int8, np.int64, np.float16, np.float32])
@pytest.mark.usefixtures("by_descent")
def test_every_dtype_gives_the_plan_of_floats(dtype):
    path = nx.to_numpy_array(nx.path_graph(5))
    result = bigott.align(path.astype(dtype), path.astype(dtype), "aa")
    assert result.value == 0
    np.testing.assert_array_equal(result.plans["a"].to_dense(), bigott.align(path, path, "aa").plans["a"].to_dense())


@pytest.mark.usefixtures("by_descent")
def test_bytes_do_not_wrap_around():
    matrix = np.random.default_rng(0).integers(256, size=(8, 6), dtype=np.uint8)
    result = bigott.align(matrix, matrix[::-1], "ab")
    assert result.value == 0
    assert result.plans["a"].matching().tolist() == list(range(8))[::-1]


@pytest.mark.parametrize("options", [{}, {"epsilon": 0.05, "finish": False}, {"unbalanced": True}])
@pytest.mark.parametrize("unit", [1e-20, 10, 1e20])
def test_units_do_not_matter(unit, options):
    x, y, _ = distance_pair(30, noise=0.1)
    plain, scaled = (bigott.align(x * factor, y * factor, "aa", **options) for factor in (1, unit))
    np.testing.assert_allclose(scaled.plans["a"].to_dense(), plain.plans["a"].to_dense(), atol=1e-4)
    assert scaled.value == pytest.approx(plain.value * unit**2, rel=1e-3)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("graph", [nx.cycle_graph(12), nx.petersen_graph(), nx.complete_bipartite_graph(4, 4)])
@pytest.mark.usefixtures("by_descent")
def test_symmetric_graphs_match_their_relabelling(graph, seed):
    x = nx.to_numpy_array(graph)
    order = np.random.default_rng(seed).permutation(len(x))
    assert bigott.align(x, x[order][:, order], "aa", seed=seed).value == 0


def test_weights_are_normalised():
    (x, y, _), rng = distance_pair(20), np.random.default_rng(1)
    p, q = rng.dirichlet(np.ones(20), 2)
    plain, doubled = (bigott.align(x, y, "aa", weights={"a": (p * total, q * total)}) for total in (1, 2))
    assert doubled.value == pytest.approx(plain.value)
    np.testing.assert_allclose(doubled.plans["a"].to_dense().sum(1), p, atol=1e-12)


@pytest.mark.parametrize("plans", ["dense", "sparse"])
def test_a_weight_of_zero_leaves_an_empty_row(plans):
    x, y, _ = distance_pair(20)
    result = bigott.align(x, y, "aa", weights={"a": (np.arange(20), np.arange(20)[::-1])}, plans=plans)
    plan = result.plans["a"].to_dense()
    assert np.isfinite(plan).all()
    assert not plan[0].any()
    assert not plan[:, -1].any()
    assert result.plans["a"].matching()[0] == -1
    assert result.value == pytest.approx(oracle.objective(x, y, {"a": plan}, "aa"))


@pytest.mark.parametrize("convert", [np.asarray, scipy.sparse.csr_array, sparse.COO, pd.DataFrame, dask.array.asarray])
def test_nan_is_named_with_its_position(convert):
    bad = np.eye(4)
    bad[2, 1] = np.nan
    with pytest.raises(bigott.DataError, match=r"target holds NaN at position \(2, 1\)"):
        bigott.align(np.eye(4), convert(bad), "aa")


def test_an_entropic_value_is_the_objective_of_its_plans():
    x, y, _ = distance_pair(15)
    result = bigott.align(x, y, "aa", epsilon=5, finish=False, max_iterations=400)
    plan = result.plans["a"].to_dense()
    assert np.count_nonzero(plan) > 15
    assert result.value == pytest.approx(oracle.objective(x, y, {"a": plan}, "aa"), abs=1e-5)
    np.testing.assert_allclose([plan.sum(0), plan.sum(1)], 1 / 15, rtol=1e-5)


def test_one_iteration_warns_and_keeps_the_work():
    x, y, _ = distance_pair(30)
    with pytest.warns(bigott.ConvergenceWarning):
        result = bigott.align(x, y, "aa", max_iterations=1)
    assert (result.status, len(result.history)) == ("max_iterations", 1)
    assert result.value < bigott.objective(x, y, {"a": np.full((30, 30), 1 / 900)}, "aa")


@pytest.mark.parametrize(
    "convert",
    [
        scipy.sparse.csr_matrix,
        scipy.sparse.coo_array,
        scipy.sparse.lil_array,
        sparse.COO,
        sparse.GCXS,
        pd.DataFrame,
        np.ndarray.tolist,
        lambda array: sparse.COO.from_numpy(array, fill_value=1.0),
        lambda array: dask.array.from_array(array, chunks=5),
        lambda array: dask.array.from_array(sparse.COO(array), chunks=5),
    ],
)
def test_every_container_gives_the_result_of_the_array(convert):
    rng = np.random.default_rng(2)
    x, y = (rng.random(shape) * (rng.random(shape) < 0.4) for shape in [(12, 7), (10, 8)])
    assert bigott.align(convert(x), convert(y), "ab").value == pytest.approx(bigott.align(x, y, "ab").value)
    assert bigott.align(convert(x), convert(x), "ab").value == pytest.approx(0, abs=1e-12)


@pytest.mark.usefixtures("by_descent")
def test_directed_graphs_keep_their_direction():
    rng = np.random.default_rng(3)
    x, order = np.triu(np.ones((30, 30)), 1), rng.permutation(30)
    assert bigott.align(x[order][:, order], x, "aa").plans["a"].matching().tolist() == order.tolist()


def test_text_labels_transfer():
    points = np.array([[0.0], [0.1], [5.0], [5.1]])
    plan = bigott.align(points, pd.DataFrame(points[::-1], index=list("wxyz")), "a:").plans["a"]
    table = plan.transfer(["low", "low", "high", None])
    assert table["target"].tolist() == list("wxyz")
    assert table["label"].fillna("none").tolist() == ["none", "high", "low", "low"]
    assert table["confidence"].tolist() == pytest.approx([0, 1, 1, 1])


def test_the_absolute_loss_is_built_in():
    pair = distance_pair(150)
    assert pair.accuracy(bigott.align(pair.source, pair.target, "aa", loss="absolute").plans["a"].matching()) == 1


def test_unbalanced_plans_keep_clusters_of_other_shares_apart():
    rng = np.random.default_rng(4)
    first, second = np.arange(100) >= 50, np.arange(100) >= 90
    x, y = (rng.normal(size=(100, 2)) + 10 * labels[:, None] for labels in (first, second))
    crossing = first[:, None] != second
    assert bigott.align(x, y, "a:").plans["a"].to_dense()[crossing].sum() == pytest.approx(0.4)
    assert bigott.align(x, y, "a:", unbalanced=True).plans["a"].to_dense()[crossing].sum() < 1e-3
