"""The size that a `BudgetError` asks for is enough, and little more than enough."""

import re

import numpy as np
import pytest
import scipy.sparse
from dask.utils import parse_bytes

import bigott
from bigott.datasets import distance_pair, graph_pair, triplet_studies

GRAPHS, DISTANCES = graph_pair(600)[:2], distance_pair(200)[:2]
LONG = (scipy.sparse.eye_array(100_000, k=1),) * 2
CALLS = {
    "graphs": (*GRAPHS, "aa", {}),
    "dense plans": (*GRAPHS, "aa", {"plans": "dense"}),
    "unbalanced": (*DISTANCES, "aa", {"unbalanced": 0.1}),
    "a forced route": (*DISTANCES, "aa", {"gradient": "dense"}),
    "a forced rank": (*GRAPHS, "aa", {"gradient": "lowrank", "rank": 100}),
    "fused": (*GRAPHS, "aa", {"features": {"a": (np.eye(600, 50),) * 2}, "costs": {"a": np.eye(600)}}),
    "triplets": (*map(bigott.from_triplets, triplet_studies(100)[:2]), "aaa", {}),
    "many items": (*LONG, "aa", {}),
    "many items, fused": (*LONG, "aa", {"features": {"a": (np.ones(100_000),) * 2}, "costs": {"a": LONG[0]}}),
    "many items, unbalanced": (*LONG, "aa", {"unbalanced": True}),
    "many items, fixed": (*LONG, "ab", {"fixed": {"b": np.arange(100_000)}}),
}


def figure_of(call):
    with pytest.raises(bigott.BudgetError) as refusal:
        call(memory=20_000)
    return parse_bytes(re.search(r"needs at least (.*)\. Raise `memory`", str(refusal.value))[1])


@pytest.mark.parametrize("case", CALLS)
def test_the_figure_for_an_alignment(case):
    *arguments, options = CALLS[case]

    def explain(memory):
        return bigott.explain(*arguments, memory=memory, device="cpu", **options)

    figure = figure_of(explain)
    for factor in 1, 1.01, 1.3, 2, 5:
        assert explain(int(factor * figure)).memory <= factor * figure
    with pytest.raises(bigott.BudgetError):
        explain(int(0.9 * figure))


@pytest.mark.parametrize(
    "call",
    [
        lambda memory: bigott.align_triplets([[0, 1, 2], [1, 2, 50_000]], [[0, 1, 2]], memory=memory),
        lambda memory: bigott.barycenter([np.arange(500.0)] * 2, "a", {"a": 3}, memory=memory),
        lambda memory: bigott.barycenter([GRAPHS[0]], "aa", {"a": 2}, init=np.eye(2), restarts=0, memory=memory),
        lambda memory: bigott.barycenter(GRAPHS, "aa", {"a": 2}, proportions={"a": "free"}, restarts=0, memory=memory),
    ],
)
def test_the_figure_for_other_jobs(call):
    assert call(figure_of(call)).status == "converged"
