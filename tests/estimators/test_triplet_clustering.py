import io
import itertools

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score

import bigott
from bigott import TripletClustering
from bigott.cli import main
from bigott.kernels.agreement import survey
from bigott.kernels.agreement import tally as add_votes
from bigott.storage.tensors import save_tensor

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}


def blobs(sizes, apart=8.0, each=60, flipped=0.1, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.repeat(range(len(sizes)), sizes))
    radius = apart / 2 / np.sin(np.pi / len(sizes))
    points = radius * np.exp(2j * np.pi * truth / len(sizes)) + rng.standard_normal((len(truth), 2)) @ [1, 1j]
    rows = rng.integers(len(truth), size=(each * len(truth), 3))
    rows = rows[(rows != np.roll(rows, 1, axis=1)).all(axis=1)]
    first, second = abs(points[rows[:, :1]] - points[rows[:, 1:]]).T
    return np.where(((first > second) ^ (rng.random(len(rows)) < flipped))[:, None], rows[:, [0, 2, 1]], rows), truth


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("sizes", [(150, 15, 15), (10, 120), (40, 40, 40), (30, 50, 20, 60, 40)])
def test_finds_uneven_and_even_clusters(sizes, known):
    rows, truth = blobs(sizes)
    model = TripletClustering(len(sizes), proportions=sizes if known else None).fit(rows)
    assert adjusted_rand_score(truth, model.labels_) > 0.9
    assert_allclose(np.sort(model.proportions_), np.sort(sizes) / len(truth), atol=0.02)
    assert not known or tuple(np.bincount(model.labels_)) == sizes


def test_overlapping_clusters_do_not_collapse():
    rows, truth = blobs((100, 90, 80), apart=3.0)
    assert adjusted_rand_score(truth, TripletClustering(3).fit_predict(rows)) > 0.5


def test_barycenter_holds_the_block_means():
    rows, _ = blobs((12, 8), each=30)
    model, x = TripletClustering(2).fit(rows), bigott.from_triplets(rows).to_dense()
    for cell in np.ndindex(2, 2, 2):
        block = x[np.ix_(*(model.labels_ == cluster for cluster in cell))]
        assert_allclose(model.barycenter_[cell], block.mean(), atol=1e-6)


@pytest.mark.parametrize("scaled", [True, False])
def test_gain_of_a_move_is_the_change_in_agreement(scaled):
    rows, labels = blobs((5, 4, 3), apart=1.0, each=20)
    chunk, labels = bigott.from_triplets(rows).chunk(0), labels.astype(np.int32)

    def surveyed(labels):
        tables = np.zeros((12, 2, 3, 3, 2), np.float32)
        add_votes(chunk.indices, chunk.values, 1.0, labels, tables)
        return survey(tables, labels, 0.3, scaled)

    value, gains = surveyed(labels)
    for item, cluster in itertools.product(range(12), range(3)):
        moved = labels.copy()
        moved[item] = cluster
        assert_allclose(gains[item, cluster], surveyed(moved)[0] - value, atol=1e-5)


def test_responses_text_ids_and_clone():
    rows, truth = blobs((30, 20))
    answers = np.arange(len(rows)) % 2 == 0
    asked = np.char.add("item", np.where(answers[:, None], rows, rows[:, [0, 2, 1]]).astype(str))
    model = clone(TripletClustering(2, random_state=np.random.RandomState(1)))
    labels = model.fit_predict(asked, answers)
    assert adjusted_rand_score(truth[[int(name[4:]) for name in model.ids_]], labels) == 1


def test_store_and_cluster_give_what_memory_does(tmp_path, monkeypatch):
    monkeypatch.setattr("bigott.methods.clustering.triplets._MOST_STARTS", 0)  # Each pass is a round trip.
    rows, _ = blobs((40, 20), each=40)
    tensor = bigott.from_triplets(rows)
    stored = save_tensor(tensor, tmp_path / "store", chunk_entries=700)
    labels = TripletClustering(2, proportions=[2, 1]).fit_predict(tensor)
    assert_array_equal(TripletClustering(2, proportions=[2, 1], memory="2MB").fit_predict(tmp_path / "store"), labels)
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, processes=False, protocol="tcp://", **LOOPBACK) as cluster,
        Client(cluster) as client,
    ):
        assert_array_equal(TripletClustering(2, proportions=[2, 1], client=client).fit_predict(stored), labels)
        remote = bigott.barycenter([stored], sizes={"a": 2}, proportions={"a": [2, 1]}, client=client, restarts=2)
    assert_array_equal(remote.plans[0]["a"].matching(), labels)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_one_triplet_is_enough_to_run(count):
    assert sorted(TripletClustering(count, proportions=[1] * count).fit_predict([[0, 1, 2]]))[-1] == count - 1
    assert TripletClustering(count).fit_predict([[0, 1, 2]]).shape == (3,)


@pytest.mark.parametrize(
    ("options", "data", "message"),
    [
        ({"n_clusters": 9}, [[0, 1, 2]], "from 1 to 3"),
        ({"n_clusters": 2.5}, [[0, 1, 2]], "whole number"),
        ({"proportions": [1, 2]}, [[0, 1, 2]], "proportions"),
        ({"memory": 10}, [[0, 1, 2]], "memory budget"),
        ({}, [[0, 1, -1]], "row 0"),
        ({}, np.ones((3, 4, 4)), r"shape \(n, n, n\)"),
    ],
)
def test_refusals(options, data, message):
    with pytest.raises(bigott.BigottError, match=message):
        TripletClustering(**options).fit(data)


def test_command_clusters_a_file_of_triplets(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows, truth = blobs((30, 10))
    pd.DataFrame(rows, columns=["anchor", "closer", "farther"]).to_csv("answers.csv", index=False)
    assert main(["cluster", "answers.csv", "--kind", "triplets", "--proportions", "3,1"]) == 0
    table = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert_array_equal(table.cluster, truth[table.item])
    assert main(["cluster", "answers.csv", "--kind", "triplets"]) == 1
    assert "--clusters" in capsys.readouterr().err
