import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sparse
from ingest_support import answers, cells

from bigott.errors import DataError
from bigott.reading.triplets import from_triplets

RNG = np.random.default_rng(0)
ROWS = RNG.integers(6, size=(300, 3))
EXPECTED = answers(*((*row, 1) for row in ROWS))
SWAPPED = ROWS[:, 1] > ROWS[:, 2]
QUERIES = np.where(SWAPPED[:, None], ROWS[:, [0, 2, 1]], ROWS).astype(np.uint32)
SIGNS = np.where(SWAPPED, -1, 1)
COUNTS = sparse.COO(QUERIES.T, SIGNS, shape=(6, 6, 6))


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ((ROWS,), {}),
        ((ROWS.tolist(),), {}),
        ((ROWS.astype(np.uint8),), {}),
        ((ROWS.astype(float),), {}),
        ((ROWS.astype(object),), {}),
        ((ROWS.astype(str),), {}),
        ((pd.DataFrame(ROWS),), {}),
        ((QUERIES, ~SWAPPED), {}),
        (((QUERIES, SIGNS),), {}),
        ((pd.DataFrame(QUERIES), ~SWAPPED), {}),
        ((pd.DataFrame(QUERIES).assign(response=~SWAPPED),), {}),
        ((QUERIES, (~SWAPPED).astype(np.uint8)), {"coding": "boolean"}),
        ((QUERIES, np.stack([2 + ~SWAPPED, 2 + SWAPPED], axis=1).astype(np.uint8)), {}),
        ((COUNTS,), {}),
        ((scipy.sparse.csr_matrix(COUNTS.todense().reshape(6, 36)),), {}),
    ],
)
def test_every_format_gives_the_same_tensor(arguments, options):
    tensor = from_triplets(*arguments, **options)
    assert (tensor.shape, tensor.axes, cells(tensor)) == ((6, 6, 6), "aaa", EXPECTED)


def test_integers_are_positions_unless_they_are_in_a_frame():
    assert from_triplets([[0, 5, 9]]).shape == (10, 10, 10)
    assert from_triplets([[0, 5, 9]], items=12).shape == (12, 12, 12)
    assert list(from_triplets(pd.DataFrame([[-1, 5, 9]])).ids(0)) == [-1, 5, 9]


def test_zero_is_undecided_beside_a_negative_response():
    assert cells(from_triplets([[0, 1, 2], [1, 0, 2]], [0, -2])) == answers((1, 2, 0, 2))


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([[0, 1, 2], [0, -1, 2]],), {}, r"row 1: \[0, -1, 2\]"),
        (([[0, 1, 2**32 - 1]],), {}, "row 0: .* not within"),
        (([[0, 1, 3]],), {"items": 3}, "row 0: .* 0 to 2"),
        (([[0, 1, 2.5]],), {}, "whole numbers"),
        (([[0, 1, np.nan]],), {}, "whole numbers"),
        (([[0, 1]],), {}, r"shape \(m, 3\)"),
        (([[0, 1, 2], [0]],), {}, "differ in length"),
        ((np.zeros((0, 3), int),), {}, "at least one row"),
        (([[0, 1, 1]],), {}, "empty tensor"),
        (([[0, 1, 2], [1, 0, 2]], [0, 1]), {}, "coding='boolean'"),
        (([[0, 1, 2]], [1, 1]), {}, r"shape \(1,\)"),
        (([[0, 1, 2]], [np.inf]), {}, "not a finite response"),
        (([[0, 1, 2]],), {"coding": "signed"}, "Leave it out"),
        (([["x", "y", "z"]],), {"items": 3}, "hold labels"),
    ],
)
def test_refusals(arguments, options, message):
    with pytest.raises(DataError, match=message):
        from_triplets(*arguments, **options)
