"""Index arithmetic on the rows of sparse matrices."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array


def row_numbers(matrix: csr_array) -> np.ndarray:
    """The row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def row_entries(matrix: csr_array, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For every entry of the given rows in turn: its place in `rows`, and its place in the matrix's arrays."""
    starts = matrix.indptr[rows]
    counts = matrix.indptr[1:][rows] - starts
    if counts.max(initial=0) <= 1:
        owners = np.flatnonzero(counts)
        return owners, starts[owners]
    owners = np.repeat(np.arange(len(rows)), counts)
    return owners, np.arange(len(owners)) + (starts - np.cumsum(counts) + counts)[owners]


def from_rows(rows: np.ndarray, columns: np.ndarray, values: np.ndarray, shape: tuple[int, int]) -> csr_array:
    """A matrix from entries that are already grouped by row. Their order and any repeats are kept."""
    indptr = np.zeros(shape[0] + 1, np.int32 if len(rows) < 2**31 else np.int64)
    np.cumsum(np.bincount(rows, minlength=shape[0]), out=indptr[1:])
    return csr_array((values, columns.astype(np.int32, copy=False), indptr), shape=shape)


def from_padded(columns: np.ndarray, values: np.ndarray, kept: np.ndarray, width: int) -> csr_array:
    """A matrix from equally long rows of columns and values, of which only the `kept` count."""
    return from_rows(np.nonzero(kept)[0], columns[kept], values[kept], (len(columns), width))


def with_values(matrix: csr_array, values: np.ndarray) -> csr_array:
    return csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def batches(sizes: np.ndarray, limit: int) -> Iterator[slice]:
    """Consecutive slices whose sizes add up to about `limit`."""
    totals = np.cumsum(sizes)
    start = 0
    while start < len(totals):
        stop = max(int(np.searchsorted(totals, totals[start] - sizes[start] + limit, side="right")), start + 1)
        yield slice(start, stop)
        start = stop


def entries_at(matrix: csr_array | np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The values at some pairs. SciPy's own look-up gives a sparse array where there are none."""
    return matrix[rows, columns] if len(rows) and matrix.size else np.zeros(len(rows))


def from_entries(rows: np.ndarray, columns: np.ndarray, values: np.ndarray, shape: tuple[int, int]) -> csr_array:
    """A matrix from entries in any order. Repeats are added up."""
    order = np.lexsort((columns, rows))
    matrix = from_rows(rows[order], columns[order], values[order], shape)
    matrix.sum_duplicates()
    return matrix


def padded_greatest(
    rows: np.ndarray, columns: np.ndarray, values: np.ndarray, shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """From entries that are grouped by row: the columns and values of each row's greatest, padded with -1 and 0."""
    order, ranks = np.lexsort((-values, rows)), np.arange(len(rows)) - np.searchsorted(rows, rows)
    listed, listed_values, kept = np.full(shape, -1, np.int32), np.zeros(shape), ranks < shape[1]
    listed[rows[kept], ranks[kept]], listed_values[rows[kept], ranks[kept]] = columns[order][kept], values[order][kept]
    return listed, listed_values
