"""Points stand for their distances, wherever the coordinates live."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sparse
import zarr
from points_support import by_definition, population, sheet, solve
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

import bigott
from bigott.datasets import embedding_pair
from bigott.execution.passes import Passes
from bigott.kernels.neighbours import nearest
from bigott.storage.tensors import save_tensor
from bigott.tensors.convert import as_tensor
from bigott.tensors.points import geodesics


def _in_small_chunks(table, folder):
    return save_tensor(as_tensor(table), folder / "table", chunk_entries=7)


HOLDERS = {
    "float32": lambda table, folder: table.astype("f4"),
    "integers": lambda table, folder: table.astype(int),
    "lists": lambda table, folder: table.tolist(),
    "scipy": lambda table, folder: scipy.sparse.csr_array(table),
    "pydata": lambda table, folder: sparse.COO(table),
    "frame": lambda table, folder: pd.DataFrame(table),
    "dask": lambda table, folder: da.from_array(table, chunks=(7, 5)),
    "zarr": lambda table, folder: zarr.create_array(str(folder / "z"), data=table, chunks=(7, 5)),
    "chunks within a row": _in_small_chunks,
    "path": lambda table, folder: bigott.save(table, folder / "saved").path,
}


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("density", [0.15, 1])
def test_every_holder_gives_the_same_distances_and_axes(holder, density, tmp_path):
    rng = np.random.default_rng(0)
    table = (rng.integers(1, 9, (30, 20)) * (rng.random((30, 20)) < density)).astype(float)
    table[:, 0] += 1
    for metric in "euclidean", "cosine":
        points = bigott.Points(HOLDERS[holder](table, tmp_path / metric), metric)
        np.testing.assert_allclose(points.to_dense(), cdist(table, table, metric), atol=1e-12)
        axes = points.measure.spectrum(Passes()).coordinates
        squares = cdist(table, table, "sqeuclidean") if metric == "euclidean" else 2 * points.to_dense()
        np.testing.assert_allclose(cdist(axes, axes, "sqeuclidean"), squares, rtol=1e-3, atol=1e-4)


def test_rows_of_zeros_in_a_store_are_points_too(tmp_path):
    table = np.random.default_rng(0).normal(size=(20, 4))
    table[[0, 1, 7, 8, 18, 19]] = 0
    np.testing.assert_allclose(bigott.Points(_in_small_chunks(table, tmp_path)).to_dense(), cdist(table, table))


def test_close_points_far_from_the_origin_keep_their_digits():
    table = np.random.default_rng(0).normal(size=(40, 3))
    table[:10] = table[0] + 1e-7 * table[10:20]
    table += 1e6
    np.testing.assert_allclose(bigott.Points(table).to_dense(), cdist(table, table), rtol=1e-6)


def test_entries_are_the_distances_off_the_diagonal():
    table = np.random.default_rng(0).normal(size=(9, 2))
    entries = bigott.Points(table).all_entries()
    assert len(entries) == bigott.Points(table).nnz == 72
    np.testing.assert_allclose(entries.values, cdist(table, table)[tuple(entries.indices)])


def test_geodesics_are_shortest_paths_between_neighbours():
    points = sheet(300, np.random.default_rng(0), 1.5)[0]
    apart = cdist(points, points)
    near = apart <= np.sort(apart)[:, [geodesics.NEIGHBOURS]]
    paths = shortest_path(apart * near, directed=False)
    np.testing.assert_allclose(bigott.Points(points, "geodesic").to_dense(), paths, rtol=1e-5)


def test_geodesics_cross_gaps_by_the_shortest_edges():
    line = np.concatenate([start + np.linspace(0, 1, 20) for start in (0, 5, 30, 32, 100)])
    np.testing.assert_allclose(bigott.Points(line, "geodesic").to_dense(), abs(line[:, None] - line), rtol=1e-5)


def test_points_beyond_the_graph_hang_from_it(monkeypatch):
    monkeypatch.setattr(geodesics, "MOST_NODES", 200)
    angles = np.random.default_rng(0).random(500) * 5
    arc = bigott.Points(np.column_stack([np.sin(angles), np.cos(angles)]), "geodesic")
    np.testing.assert_allclose(arc.to_dense(), abs(angles[:, None] - angles), atol=0.15)


@pytest.mark.parametrize("dimensions", [3, 20])
def test_nearest_neighbours_are_those_of_all_pairs(dimensions, device):
    rng = np.random.default_rng(0)
    queries, points, prices = rng.normal(size=(40, dimensions)), rng.normal(size=(700, dimensions)), rng.random(700)
    for own in None, prices:
        found = nearest(queries.astype("f4"), points.astype("f4"), 5, prices=own, gpu=device == "gpu")
        expected = (cdist(queries, points, "sqeuclidean") + (0 if own is None else own)).argsort(1)[:, :5]
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "geodesic"])
@pytest.mark.parametrize("loss", ["square", "absolute"])
def test_small_problems_have_the_objective_of_their_matrices(metric, loss):
    rng = np.random.default_rng(0)
    sides = [bigott.Points(population(count, width, rng), metric) for count, width in ((30, 3), (41, 5))]
    result = bigott.align(*sides, loss=loss)
    value = bigott.objective(*(side.to_dense() for side in sides), result, "aa", loss=loss)
    assert result.standard_error == 0
    assert result.value == pytest.approx(value, rel=1e-9)
    assert bigott.objective(*sides, result, loss=loss) == pytest.approx(value, rel=1e-9)


@pytest.mark.parametrize("options", [{}, {"mass": 0.6}])
def test_a_large_objective_is_within_its_standard_error(options, monkeypatch):
    monkeypatch.setattr("bigott.planning.terms._MOST_WRITTEN", 0)
    source, target, _ = embedding_pair(600)
    result = solve(source, target[:500], "cosine", plans="sparse", **options)
    value = by_definition(source, target[:500], result.plans["a"], "cosine")
    assert 0 < result.standard_error < 0.2 * value
    assert abs(result.value - value) < 4 * result.standard_error
    with pytest.warns(bigott.EstimateWarning):
        estimate = bigott.objective(bigott.Points(source, "cosine"), bigott.Points(target[:500], "cosine"), result)
    assert abs(estimate - value) < 4 * result.standard_error


def test_points_go_wherever_a_matrix_does():
    source, target, truth = embedding_pair(40, 3, 0.0)
    result = bigott.align(bigott.Points(source), cdist(target, target) / 70)
    assert (result.plans["a"].matching() == truth).all()
    assert bigott.barycenter([bigott.Points(source)] * 2, "aa", {"a": 5}).tensor.shape == (5, 5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bigott.Points(np.eye(3), "manhattan"), "euclidean, cosine, geodesic"),
        (lambda: bigott.Points(np.ones((2, 2, 2))), "a row for each point"),
        (lambda: bigott.Points([[0.0, np.nan]]), "NaN at position"),
        (lambda: bigott.Points(pd.DataFrame({"name": ["a"], "x": [1]})), "real numbers"),
        (lambda: solve(da.from_array(np.array([[1.0], [np.inf]])), np.eye(2)), "inf at position"),
        (lambda: solve(np.array([[1.0, 0], [0, 0]]), np.eye(2), "cosine"), "Point 1 is all 0"),
        (lambda: solve(np.eye(3), np.eye(3), axes="ab"), "take axes='aa'"),
        (lambda: bigott.align(np.ones((4, 2)), np.ones((4, 3)), "a:"), "bigott.Points"),
        (lambda: bigott.align(np.ones((4, 2)), np.ones((4, 3)), "aa"), "bigott.Points"),
        (lambda: bigott.save(bigott.Points(np.eye(3)), "unused"), "Save the coordinates"),
        (lambda: bigott.Points(np.arange(2e5)).to_dense(), "needs no matrix"),
        (lambda: solve(np.arange(2e5), np.arange(2e5), smoothing=1, memory="1GB"), "too small"),
        (lambda: solve(np.arange(2e5), np.arange(2e5), loss="absolute", memory="1GB"), "distances between all points"),
    ],
)
def test_refusals_name_their_cause(call, message):
    with pytest.raises(bigott.BigottError, match=message):
        call()
