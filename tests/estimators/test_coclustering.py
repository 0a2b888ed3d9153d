import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_rand_score

import bigott
from bigott import CoClustering
from bigott.cli import main

METHODS = ["barycenter", "ccot", "ccot-gw"]


def blocks(shape, counts, noise, seed=0):
    rng = np.random.default_rng(seed)
    shares = [rng.uniform(1, 3, count) for count in counts]
    truth = [rng.choice(len(own), length, p=own / own.sum()) for own, length in zip(shares, shape, strict=True)]
    return rng.uniform(0.5, 8, counts)[np.ix_(*truth)] + noise * rng.standard_normal(shape), truth


def agreement(model, truth):
    return min(map(adjusted_rand_score, truth, model.labels_, strict=True))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("counts", "given"), [((2, 5), None), ((4, 3), (4, None)), ((3, 3), 3)])
def test_every_method_finds_clean_blocks(method, counts, given):
    x, truth = blocks((150, 100), counts, 0.02)
    model = CoClustering(given, method=method).fit(x)
    assert model.n_clusters_ == counts
    assert agreement(model, truth) == 1
    assert_allclose(model.barycenter_[np.ix_(model.row_labels_, model.column_labels_)], x, atol=0.12)


@pytest.mark.parametrize(
    ("shape", "counts", "noise"),
    [((300, 200), (5, 4), 1.0), ((40, 30, 20), (3, 4, 2), 2.0), ((400, 60), (18, 6), 0.1), ((50, 40), (3, 2), 0.0)],
)
def test_default_finds_the_numbers(shape, counts, noise):
    x, truth = blocks(shape, counts, noise)
    model = CoClustering().fit(x)
    assert model.n_clusters_ == counts
    assert agreement(model, truth) > 0.98


@pytest.mark.parametrize("method", METHODS)
def test_noise_and_constants_have_one_cluster(method):
    for x in np.random.default_rng(0).standard_normal((120, 80)), np.full((20, 10), 3.0):
        assert CoClustering(method=method).fit(x).n_clusters_ == (1, 1)


def test_sparse_counts():
    rng = np.random.default_rng(1)
    truth = [rng.integers(3, size=length) for length in (900, 600)]
    x = scipy.sparse.csr_array(rng.random((900, 600)) < (0.01 + 0.12 * np.eye(3))[np.ix_(*truth)])
    assert agreement(CoClustering().fit(x), truth) > 0.97


@pytest.mark.parametrize("method", METHODS)
def test_command_clusters_a_stored_matrix(tmp_path, method):
    x, truth = blocks((60, 45), (3, 2), 0.02)
    bigott.save(x * (np.arange(3)[:, None] == np.arange(2))[np.ix_(*truth)], tmp_path / "store")
    out = tmp_path / "clusters.csv"
    assert main(["cluster", str(tmp_path / "store"), "-k", "3,auto", "--method", method, "--out", str(out)]) == 0
    for axis, table in pd.read_csv(out).groupby("axis"):
        assert adjusted_rand_score(truth[axis][table.item], table.cluster) == 1


@pytest.mark.parametrize(
    ("options", "shape", "message"),
    [
        ({"n_clusters": (2, 2, 2)}, (4, 4), "each of the 2 axes"),
        ({"n_clusters": (2, 5)}, (4, 4), "items on axis 1"),
        ({"method": "spectral"}, (4, 4), "must be 'barycenter'"),
        ({"method": "ccot"}, (4, 4, 4), "needs a matrix"),
        ({"method": "ccot-gw", "memory": "10MB"}, (2000, 4), "memory budget"),
        ({}, (4,), "two or more axes"),
    ],
)
def test_refusals(options, shape, message):
    with pytest.raises(bigott.BigottError, match=message):
        CoClustering(**options).fit(np.ones(shape))
