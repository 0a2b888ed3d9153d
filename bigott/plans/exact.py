"""What each pair of items costs, in float64, without the whole matrix in memory."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bigott.kernels.placement import batch_cells, contiguous, like, namespace, on_gpu, on_host, placed
from bigott.kernels.pricing import cheapest_columns, unlisted_columns
from bigott.kernels.simplex import Prices
from bigott.kernels.threads import over_rows
from bigott.plans.auctions.index import Index
from bigott.plans.ragged import entries_at, row_numbers

Pairs = tuple[np.ndarray, np.ndarray]
Rows = slice | np.ndarray

_BAND = 2**16
_LEAST_HEIGHT = 32
"""A band of rows has this many cells, to stay in the cache, but enough rows for a matrix product to run well."""


def rows_of(matrix: Any, rows: Rows) -> Any:
    return matrix[rows if isinstance(rows, slice) else like(rows, matrix)]


class SquaredDistances(NamedTuple):
    """Costs that are `weight` times the squared distances between two sets of points."""

    source: np.ndarray
    target: np.ndarray
    weight: float


class Table(ABC):
    """Costs that differ for every pair. Each is right to its own last digits, however large the others are."""

    @property
    def quick(self) -> bool:
        """Whether a band takes no longer to work out than to read from memory."""
        return True

    @property
    def points(self) -> SquaredDistances | None:
        """The same costs as squared distances, if that is what they are."""
        return None

    @property
    @abstractmethod
    def gpu(self) -> bool:
        """Whether its bands are on the GPU. Rows, columns and the costs of single pairs are always on the host."""

    @abstractmethod
    def band(self, rows: Rows) -> np.ndarray:
        """The costs of some whole rows, which must not be written to."""

    @abstractmethod
    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray: ...

    def transposed(self) -> Table:
        raise TypeError(f"{type(self).__name__} is made from costs that are already turned.")


@dataclass(frozen=True, eq=False)
class ArrayTable(Table):
    matrix: np.ndarray
    weight: float = 1.0

    @property
    def gpu(self) -> bool:
        return on_gpu(self.matrix)

    def band(self, rows: Rows) -> np.ndarray:
        band = rows_of(self.matrix, rows)
        return band.astype(float, copy=False) if self.weight == 1 else np.multiply(band, self.weight, dtype=float)

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self.weight * on_host(self.matrix[like(rows, self.matrix), like(columns, self.matrix)]).astype(float)

    def transposed(self) -> Table:
        return replace(self, matrix=self.matrix.T)


@dataclass(frozen=True, eq=False)
class _SomeRows(Table):
    table: Table
    rows: np.ndarray

    @property
    def gpu(self) -> bool:
        return self.table.gpu

    def band(self, rows: Rows) -> np.ndarray:
        return self.table.band(self.rows[rows])

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self.table.at(self.rows[rows], columns)


@dataclass(frozen=True, eq=False)
class ExactCosts:
    """The sum of some tables and of sparse entries. An entry of infinity forbids its pair."""

    shape: tuple[int, int]
    tables: tuple[Table, ...] = ()
    entries: csr_array | None = None
    index: Index | None = None
    """A tree on its `points`, which then makes the shortlists."""

    def __add__(self, other: ExactCosts) -> ExactCosts:
        listed = [own.entries for own in (self, other) if own.entries is not None]
        return ExactCosts(self.shape, self.tables + other.tables, sum(listed[1:], listed[0]) if listed else None)

    @property
    def quick(self) -> bool:
        return all(table.quick for table in self.tables)

    @property
    def gpu(self) -> bool:
        return any(table.gpu for table in self.tables)

    @cached_property
    def points(self) -> SquaredDistances | None:
        """The costs as squared distances, if they are no more than that and forbidden pairs."""
        plain = len(self.tables) == 1 and (self.entries is None or np.isposinf(self.entries.data).all())
        return self.tables[0].points if plain else None

    def transposed(self) -> ExactCosts:
        entries = None if self.entries is None else self.entries.T.tocsr()
        return ExactCosts(self.shape[::-1], tuple(table.transposed() for table in self.tables), entries)

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        listed = np.zeros(len(rows)) if self.entries is None else entries_at(self.entries, rows, columns)
        return sum((table.at(rows, columns) for table in self.tables), listed)

    def band(self, rows: Rows) -> np.ndarray:
        bands = [table.band(rows) for table in self.tables]
        if self.entries is not None or not bands:
            bands.append(self._listed[rows].toarray())
        first, *others = (placed(band, self.gpu) for band in bands)
        return contiguous(sum(others, first))

    def inner(self, matrix: np.ndarray | csr_array) -> float:
        """The sum of the costs times a matrix."""
        if isinstance(matrix, csr_array):
            with np.errstate(over="ignore"):  # The largest float is a common way to bar a pair.
                return float(self.at(row_numbers(matrix), matrix.indices) @ matrix.data)
        sums = np.empty(len(matrix))

        def add_up(rows: slice) -> None:
            sums[rows] = on_host((self.band(rows) * placed(matrix[rows], self.gpu)).sum(1))

        self._over_bands(add_up)
        return float(sums.sum())

    def written_out(self) -> ExactCosts:
        """The same costs as one array, so that they are worked out once."""
        matrix = namespace(self.gpu).empty(self.shape, float)
        self._over_bands(lambda rows: np.copyto(matrix[rows], self.band(rows)))
        return ExactCosts(self.shape, (ArrayTable(matrix),))

    def of_rows(self, rows: np.ndarray) -> ExactCosts:
        tables = tuple(_SomeRows(table, rows) for table in self.tables)
        return ExactCosts((len(rows), self.shape[1]), tables, None if self.entries is None else self.entries[rows])

    def cheapest(self, own: np.ndarray, prices: Prices, width: int, rng: np.random.Generator) -> np.ndarray:
        """For each row, the columns of least finite cost plus price, padded with -1. `own` has the rows' prices."""
        if self.index is not None:
            return self.index.cheapest(own, prices, width)
        columns, turns = np.full((self.shape[0], width), -1, np.int32), rng.random(self.shape[0])
        self._over_bands(lambda rows: cheapest_columns(self.band(rows), own[rows], prices, turns[rows], columns[rows]))
        return columns

    def shortlist(self, own: np.ndarray, prices: Prices, width: int, rng: np.random.Generator) -> Pairs:
        """Pairs that include each row's cheapest."""
        if not self.tables:
            return self._among_entries(own, prices, width, rng)
        columns = self.cheapest(own, prices, width, rng)
        return np.nonzero(columns >= 0)[0], columns[columns >= 0]

    @cached_property
    def _listed(self) -> csr_array:
        return csr_array(self.shape) if self.entries is None else self.entries

    def _over_bands(self, function: Callable[[slice], None]) -> None:
        n, m = self.shape
        height = max(batch_cells(self.gpu, _BAND) // m, _LEAST_HEIGHT * (1 if self.quick else 8))

        def work(part: slice) -> None:
            for start in range(part.start, part.stop, height):
                function(slice(start, min(start + height, part.stop)))

        over_rows(work, n, 0 if self.gpu else 4 * n * m)

    def _among_entries(self, own: np.ndarray, prices: Prices, width: int, rng: np.random.Generator) -> Pairs:
        """All other pairs cost 0, so the best of them are the cheapest columns, and no row is searched whole."""
        listed, (n, m) = self._listed, self.shape
        order = np.lexsort((rng.random(m), prices[1], prices[0]))
        # Every row wants the same few columns, so each also gets some from anywhere among those that would pay.
        paying = np.searchsorted(prices[0][order], -own, side="right")
        found = np.full((2, n, width // 2), -1, np.int32)
        for out, starts in zip(found, (np.zeros(n, int), rng.integers(np.maximum(paying, 1))), strict=True):
            unlisted_columns(listed.indptr.astype(np.int64), listed.indices.astype(np.int32), order, starts, out)
        allowed = np.isfinite(listed.data)
        rows = np.concatenate([row_numbers(listed)[allowed], np.nonzero(found >= 0)[1]])
        return rows, np.concatenate([listed.indices[allowed], found[found >= 0]])
