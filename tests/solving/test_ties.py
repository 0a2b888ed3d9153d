"""Items that the data cannot tell apart are matched by the seed, whatever their numbering."""

import networkx as nx
import numpy as np
import pytest
import scipy.sparse
from scipy.spatial.distance import cdist

import bigott

PLACES = (np.arange(100) % 4.0)[:, None] + 1
STAR = nx.to_scipy_sparse_array(nx.star_graph(99)).astype(float)
SOFT = {"init": "independent", "finish": False, "max_iterations": 2}


@pytest.mark.filterwarnings("ignore::bigott.ConvergenceWarning")
@pytest.mark.parametrize(
    ("data", "axes", "options"),
    [
        (PLACES, "a:", {}),
        (PLACES, "a:", {"mass": 0.9}),
        (PLACES, "a:", {"unbalanced": True}),
        (PLACES, "a:", SOFT),
        (PLACES.repeat(10, 0), "a:", {}),
        (cdist(PLACES**2, PLACES**2), "aa", {}),
        (STAR, "aa", {}),
        (STAR, "aa", {"plans": "sparse"}),
        (STAR, "aa", {"known": {"a": [(0, 0)]}}),
        (scipy.sparse.eye_array(2000, format="csr"), "aa", {"restarts": 0}),
    ],
)
@pytest.mark.usefixtures("by_descent")
def test_one_numbering_on_both_sides_gains_nothing(data, axes, options):
    first, again, other = (
        bigott.align(data, data, axes, seed=seed, **options).plans["a"].matching() for seed in (1, 1, 2)
    )
    # Each item has 25 equals or more, so chance gets about 4 in 100.
    assert np.mean(first == np.arange(len(first))) < 0.15
    assert first.tolist() == again.tolist()
    assert np.mean(first == other) < 0.3


def test_the_seed_chooses_who_goes_without():
    chosen = {bigott.align(PLACES[:1], np.ones((50, 1)), "a:", seed=seed).plans["a"].matching()[0] for seed in range(8)}
    assert len(chosen) > 4


def test_the_inputs_of_a_barycenter_gain_nothing_from_one_numbering():
    first, second = (own["a"].matching() for own in bigott.barycenter([PLACES, PLACES], "a:", {"a": 100}).plans)
    assert np.mean(first == second) < 0.15
