"""Sources that come as rows and columns, and those of them whose columns have types, such as DataFrames."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bigott.errors import DataError
from bigott.reading.cells import Cells, blanks, tidy
from bigott.reading.limits import CELL_BYTES, LEAST_ROWS, batch_bytes, check_row


class Table(ABC):
    name: str
    """The file, for messages."""
    names: list[str] | None
    width: int
    doubt_points = False
    """Whether the file may come from a place where points separate thousands."""

    def label(self, column: int) -> str:
        return repr(self.names[column]) if self.names and self.names[column] else str(column)

    @abstractmethod
    def sample(self, column: int) -> list[str]:
        """The first cells of a column, as text."""

    @abstractmethod
    def batches(self, columns: Sequence[int]) -> Iterator[list[Cells]]:
        """The chosen columns, some rows at a time, and never none."""

    def lists(self, columns: Sequence[int]) -> Iterator[tuple[Cells, np.ndarray]]:
        """For rows of any length: the filled cells of some rows in one column, and the row that each is from."""
        for batch in self.batches(columns):
            arrays = [cells.array for cells in batch]
            if len(arrays) == 1 and isinstance(arrays[0], pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
                members, rows = tidy(arrays[0].flatten()), pc.list_parent_indices(arrays[0]).to_numpy()
                yield filled_members(members, rows, batch[0].where)
                continue
            parts = [filled_members(array, np.arange(len(array)), batch[0].where) for array in arrays]
            ids = [cells.ids() for cells, _ in parts if len(cells.array)] or [pa.array([], pa.int64())]
            common = pa.int64() if all(pa.types.is_signed_integer(array.type) for array in ids) else pa.large_string()
            members = pa.concat_arrays([array.cast(common) for array in ids])
            yield filled_members(members, np.concatenate([rows for _, rows in parts]), batch[0].where)


def filled_members(members: pa.Array, rows: np.ndarray, where: Callable[[int], str]) -> tuple[Cells, np.ndarray]:
    kept = ~blanks(members)
    rows = rows[kept]
    return Cells(members.filter(kept), "of members", lambda place: where(int(rows[place]))), rows


class TypedTable(Table):
    """`read` gives the chosen columns of the table from its start, at most so many rows at a time."""

    def __init__(
        self,
        name: str,
        names: list[str] | None,
        width: int,
        read: Callable[[Sequence[int], int], Iterable[list[pa.Array]]],
        budget: int,
    ) -> None:
        check_row(name, CELL_BYTES * width, budget)
        self.name, self.names, self.width = name, names, width
        self._read, self._cells = read, min(budget // CELL_BYTES, 2**18)

    def sample(self, column: int) -> list[str]:
        return [str(cell) for cell in next(iter(self._read([column], 1000)), [pa.nulls(0)])[0].to_pylist()]

    def batches(self, columns: Sequence[int]) -> Iterator[list[Cells]]:
        first = 0
        for arrays in self._read(columns, max(self._cells // len(columns), LEAST_ROWS)):

            def where(row: int, first: int = first) -> str:
                return f"{self.name}, row {first + row} (counting from 0)"

            for array in arrays:
                array.validate(full=True)
            if len(arrays[0]):
                yield [Cells(tidy(array), self.label(at), where) for array, at in zip(arrays, columns, strict=True)]
            first += len(arrays[0])


def arrow_column(column: Any, name: str) -> pa.Array:
    """A pandas or NumPy column. Objects of several types, and integers past 64 bits, are taken as text."""
    if column.dtype.kind in "cV":
        raise DataError(f"{name} holds values of type {column.dtype}, which are neither ids nor real numbers.")
    try:
        array = pa.array(column, from_pandas=True)
    except pa.ArrowException, OverflowError:
        array = pa.array([None if pd.isna(cell) is True else str(cell) for cell in column], pa.large_string())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _as_frame(rows: Any) -> pd.DataFrame:
    if not isinstance(rows, list | tuple):
        return pd.DataFrame(rows, copy=False)
    if any(isinstance(row, str) or not isinstance(row, Iterable) for row in rows):
        raise DataError("A list to ingest holds only paths, only graphs, only matrices or only rows.")
    if not isinstance(rows[0], dict):
        rows = dict(enumerate(itertools.zip_longest(*rows)))
    # As objects, since one missing cell would turn a column of integers into floats.
    return pd.DataFrame(rows, dtype=object)


def _text_bytes(column: pd.Series) -> int:
    """What a column takes once each cell has its own copy of a text that many share."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    elif isinstance(column.dtype, pd.ArrowDtype) and pa.types.is_dictionary(column.dtype.pyarrow_dtype):
        return _text_bytes(pa.array(column).to_pandas())
    return column.memory_usage(index=False, deep=True)


def _halved(columns: list[pd.Series], size: int) -> Iterator[list[pd.Series]]:
    """The same rows, in parts of at most `size` bytes or of one row."""
    middle = len(columns[0]) // 2
    if not middle or sum(map(_text_bytes, columns)) <= size:
        yield columns
        return
    for half in slice(middle), slice(middle, None):
        yield from _halved([column.iloc[half] for column in columns], size)


def frame_table(source: Any, budget: int) -> Table:
    """A DataFrame, an array with a record in each row, or a list of rows."""
    frame = _as_frame(source)

    def read(columns: Sequence[int], rows: int) -> Iterator[list[pa.Array]]:
        for start in range(0, len(frame), rows):
            for part in _halved([frame.iloc[start : start + rows, column] for column in columns], batch_bytes(budget)):
                yield [arrow_column(column, "The table") for column in part]

    names = None if list(frame.columns) == list(range(frame.shape[1])) else list(map(str, frame.columns))
    return TypedTable("The table", names, frame.shape[1], read, budget)
