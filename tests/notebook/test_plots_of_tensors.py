from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from notebook_support import cells, new_axes
from numpy.testing import assert_allclose
from scipy.sparse import eye_array

import bigott
from bigott.datasets import triplet_answers
from bigott.plotting import plot_barycenter, plot_clusters, plot_coclusters
from bigott.storage.tensors import save_tensor


def test_triplets_show_how_often_an_option_was_the_closer(tmp_path):
    rng = np.random.default_rng(0)
    rows = np.unique(triplet_answers(rng.random((8, 2)), 2000, noise=0), axis=0)
    closer, farther = np.zeros((2, 8, 8))
    np.add.at(closer, (rows[:, 0], rows[:, 1]), 1)
    np.add.at(farther, (rows[:, 0], rows[:, 2]), 1)
    store, labels = save_tensor(bigott.from_triplets(rows), tmp_path / "x.zarr", chunk_entries=50), rng.permutation(8)
    expected = (closer / np.maximum(closer + farther, 1))[np.ix_(labels.argsort(), labels.argsort())]
    assert_allclose(cells(plot_clusters(store.path, labels, new_axes())), expected)


def test_layers_are_averaged():
    layers = np.random.default_rng(0).random((3, 3, 4))
    assert_allclose(cells(plot_clusters(layers, [2, 1, 0], new_axes())), layers.mean(axis=2)[::-1, ::-1])


def test_a_large_graph_becomes_means_of_cells():
    means = cells(plot_clusters(eye_array(100_000), np.arange(100_000) % 1000, new_axes()))
    assert len(means) <= 150
    assert_allclose(means[:-1, :-1], np.eye(len(means) - 1) / np.ceil(100_000 / len(means)))


def test_coclusters_go_by_id_and_unlabelled_items_come_last():
    frame = pd.DataFrame([[1.0, 2], [3, 4], [5, 6]], index=["p", "q", "r"], columns=["x", "y"])
    ax = plot_coclusters(frame, {"r": "first", "q": "second"}, [1, 0], new_axes())
    assert_allclose(cells(ax), [[6, 5], [4, 3], [2, 1]])
    assert [label.get_text() for label in ax.get_yticklabels()] == ["first", "second", "no label"]


def test_the_last_shorter_cell_is_a_mean_too():
    assert_allclose(cells(plot_coclusters(np.full((451, 302), 2.0), [0] * 451, [0] * 302, new_axes())), 2)


@pytest.mark.parametrize(
    ("shape", "plane", "second", "title"),
    [
        ((3, 3, 3), None, np.s_[1], "[1, :, :]"),
        ((4, 4, 2), None, np.s_[:, :, 1], "[:, :, 1]"),
        ((2, 3, 4, 2), (0, 2), np.s_[:, 0, :, 1], "[:, 0, :, 1]"),
    ],
)
def test_a_barycenters_slices_share_one_scale(shape, plane, second, title):
    array = np.random.default_rng(0).normal(size=shape)
    ax = plot_barycenter(SimpleNamespace(tensor=array), new_axes(), plane=plane)
    assert_allclose(ax.images[1].get_array(), array[second])
    assert title in [text.get_text() for text in ax.texts]
    assert {image.get_clim() for image in ax.images} == {(-np.abs(array).max(), np.abs(array).max())}


def test_a_small_barycenter_has_its_values_written_and_a_large_one_is_thinned():
    small = plot_barycenter(np.array([[0.514, -1e-17], [0.25, 0.9]]), new_axes())
    assert [text.get_text() for text in small.texts] == ["0.51", "0", "0.25", "0.9"]
    note, *numbers = (text.get_text() for text in plot_barycenter([2.13e-7, -4e-8], new_axes()).texts)
    assert (note.split()[-1], numbers) == ("1e-07", ["2.1", "-0.4"])
    assert len(plot_barycenter(np.zeros((100, 100, 100)), new_axes()).images) == 16
    assert_allclose(cells(plot_barycenter(np.arange(3), new_axes())), [[0, 1, 2]])


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plot_clusters(np.ones((9, 3), int), [0, 1, 2]), "from_triplets"),
        (lambda: plot_clusters(np.eye(3), [0, 1]), "labels have shape"),
        (lambda: plot_coclusters(np.ones(3), [0] * 3, [0]), "rows and columns"),
        (lambda: plot_coclusters(np.ones((2, 3)), [0] * 3, [0] * 2), "row labels have shape"),
        (lambda: plot_barycenter(np.ones((2, 2, 2)), plane=(1, 1)), "two different axes"),
        (lambda: plot_barycenter(eye_array(100_000)), "too large"),
        (lambda: plot_barycenter({"a": 1}), "real numbers"),
    ],
)
def test_bad_input_is_named(draw, message):
    with pytest.raises(bigott.BigottError, match=message):
        draw()
