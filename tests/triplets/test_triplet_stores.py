"""align_triplets on stores, under a budget and on a cluster."""

import tracemalloc

import numpy as np
import pytest
from distributed import Client, LocalCluster

import bigott
from bigott.datasets import Planted, clustered_points, triplet_answers
from bigott.storage.tensors import save_tensor

BUDGET = 18_000_000


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Independent samples whose entries take more than the budget."""
    folder, points = tmp_path_factory.mktemp("large"), clustered_points(400)[0]
    for name, seed, own in ("source", 1, points), ("target", 2, points[::-1]):
        save_tensor(bigott.from_triplets(triplet_answers(own, 600_000, seed=seed)), folder / name, chunk_entries=2**15)
    return Planted(folder / "source", folder / "target", np.arange(400)[::-1])


def test_stores_give_what_memory_gives(stores):
    stored = bigott.align_triplets(stores.source, stores.target)
    held = bigott.align_triplets(
        *(bigott.from_triplets(rows, votes, coding="signed") for rows, votes in _answers(stores))
    )
    assert stores.accuracy(stored.plans["a"].matching()) == 1
    assert stored.held_out == held.held_out
    assert stored.value == pytest.approx(held.value)


def _answers(stores):
    for path in stores[:2]:
        chunks = list(bigott.open(path).chunks())
        yield np.hstack([chunk.indices for chunk in chunks]).T, np.hstack([chunk.values for chunk in chunks])


def test_a_budget_smaller_than_the_entries_holds(stores, large):
    bigott.align_triplets(stores.source, stores.target, memory="6MB")  # Loading kernels is no part of the budget.
    assert sum(chunk.nbytes for path in large[:2] for chunk in bigott.open(path).chunks()) > BUDGET
    tracemalloc.start()
    try:
        result = bigott.align_triplets(large.source, large.target, memory=BUDGET)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < BUDGET
    assert result.held_out.found
    assert large.accuracy(result.plans["a"].matching()) > 0.98


def test_a_cluster_does_the_passes(stores):
    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=False, protocol="tcp", **addresses) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        result = bigott.align_triplets(stores.source, stores.target, client=client)
        assert all(worker.state.executed_count for worker in cluster.workers.values())
    assert stores.accuracy(result.plans["a"].matching()) == 1
    assert result.value == pytest.approx(bigott.objective(stores.source, stores.target, result))
