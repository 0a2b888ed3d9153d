import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

import bigott

RNG = np.random.default_rng(0)
X, Y, VALUES = RNG.random((5, 2)), RNG.random((7, 2)), RNG.normal(size=(7, 3))
SOURCES, TARGETS = list("abcde"), list("tuvwxyz")


@pytest.fixture(scope="module", params=[None, 0.05], ids=["sparse", "dense"])
def result(request):
    weights = {"a": ([0, 1, 2, 3, 4], None)}
    sides = pd.DataFrame(X, SOURCES), pd.DataFrame(Y, TARGETS)
    return bigott.align(*sides, "a:", weights=weights, smoothing=request.param)


def means(plan, values=VALUES):
    matrix = plan.to_dense()[1:]
    return np.vstack([np.full(3, np.nan), matrix @ values / matrix.sum(1, keepdims=True)])


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, scipy.sparse.coo_array, pd.DataFrame])
def test_rows_and_numbers_go_by_position(result, form):
    plan = result.plans["a"]
    assert_allclose(plan.project(form(VALUES)), means(plan))
    assert_allclose(np.ravel(plan.project(form(VALUES[:, 0]))), means(plan)[:, 0])


def test_sparse_matrices_booleans_and_zeros_give_means(result):
    plan = result.plans["a"]
    assert_allclose(plan.project(scipy.sparse.csr_matrix(VALUES > 0)), means(plan, VALUES > 0))
    assert_allclose(plan.project(VALUES > 0), means(plan, VALUES > 0))
    assert_allclose(plan.project(np.zeros(7)), [np.nan, 0, 0, 0, 0])


def test_tables_go_by_id_after_reopening(result, tmp_path):
    result.save(tmp_path / "run")
    plan, table = bigott.open(tmp_path / "run").plans["a"], pd.DataFrame(VALUES, TARGETS, ["p", "q", "r"])
    table.loc["another"] = np.nan
    expected = pd.DataFrame(means(result.plans["a"]), SOURCES, table.columns)
    pd.testing.assert_frame_equal(plan.project(table[::-1]), expected, check_index_type=False)
    pd.testing.assert_series_equal(plan.project(table["q"][::-1]), expected["q"], check_index_type=False)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (X, r"shape \(5, 2\).*7 items"),
        (np.zeros((7, 2, 2)), "shape"),
        (3.0, "shape"),
        (scipy.sparse.eye_array(5), "7 items"),
        (pd.Series(1.0, TARGETS[1:]), "lack the item 't'"),
        (pd.Series(1.0, [*TARGETS, "t"]), "occurs twice"),
    ],
)
def test_values_that_do_not_fit_are_refused(result, values, message):
    with pytest.raises(bigott.ProblemError, match=message):
        result.plans["a"].project(values)


@pytest.mark.parametrize("values", [TARGETS, np.full(7, np.nan)])
def test_values_must_be_finite_numbers(result, values):
    with pytest.raises(bigott.DataError):
        result.plans["a"].project(values)
