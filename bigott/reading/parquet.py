"""Parquet files as tables, in batches whose size is known before they are decoded.

Dictionaries, runs and compression let a few bytes stand for gigabytes, so a number of rows bounds nothing.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bigott.errors import DataError
from bigott.reading.limits import LEAST_ROWS, batch_bytes, check_fits
from bigott.reading.parquet_pages import Page, pages
from bigott.reading.tables import Table, TypedTable

_VALUE_BYTES = 16
"""For each decoded value, besides its text: the number or the offset, and its levels."""
_USUAL_PAGE = 2**21
"""Writers aim at pages of half this size, which are read under any budget."""
_PAGE_COPIES = 3
"""A page is held as it is stored, decompressed and decoded."""
_TEXT_COPIES = 4
"""The text of one batch is decoded and joined while that of another is tidied and numbered."""
_ARRAY_BYTES = 2**10
"""What even an array of one row takes."""


class _Cost(NamedTuple):
    """Bounds in bytes on reading one column of one row group."""

    held: int
    """For the pages in hand, and for a batch of the fewest rows."""
    row: int
    """For each row of a batch."""


class _Parquet:
    def __init__(self, name: str, stream: IO[bytes], budget: int) -> None:
        self._name, self._stream, self._budget = name, stream, budget
        self._file = self._open()
        self.names = [column for column in self._file.schema_arrow.names if not column.startswith("__index_level_")]
        self._leaves: dict[str, list[int]] = {}
        for leaf, path in enumerate(self._file.reader.column_paths):
            self._leaves.setdefault(path[0], []).append(leaf)

    def _open(self, **options: Any) -> pq.ParquetFile:
        # Without a buffer size, or with pre-buffering, whole row groups are read at once.
        return pq.ParquetFile(
            self._stream, pre_buffer=False, buffer_size=2**18, page_checksum_verification=True, **options
        )

    def _check(self, group: int, size: int) -> None:
        advice = "or write the file with smaller pages and shorter cells"
        check_fits(f"Decoding row group {group} of {self._name}", size, self._budget, advice)

    def _longest_in(self, dictionary: Page, group: int, leaf: int) -> int | None:
        """Arrow gives a dictionary of text whole, along with the first row that uses it."""
        reader = self._open(metadata=self._file.metadata, read_dictionary=[leaf]).reader
        array = next(reader.iter_batches(1, [group], [leaf], use_threads=False))[0]
        array = array.values if hasattr(array, "values") else array
        if not pa.types.is_dictionary(array.type) or len(array.dictionary) < dictionary.values:
            return None
        return pc.max(pc.binary_length(array.dictionary)).as_py() or 0

    def _cost(self, group: int, leaf: int) -> _Cost:
        metadata, column = self._file.metadata.row_group(group), self._file.schema.column(leaf)
        found = list(pages(self._stream, metadata.column(leaf)))
        dictionaries = [page for page in found if page.holds == "dictionary"]
        data = [page for page in found if page.holds != "dictionary" and page.values > 0]
        sizes = [max((page.size for page in data), default=0)]
        sizes += [max(page.size, _VALUE_BYTES * page.values // _PAGE_COPIES) for page in dictionaries]
        held = _PAGE_COPIES * sum(max(size - _USUAL_PAGE, 0) for size in sizes)
        cells = _longest_list(data, metadata.num_rows) if column.max_repetition_level else 1
        self._check(group, held + cells * _VALUE_BYTES)
        if column.physical_type != "BYTE_ARRAY":
            return _Cost(held + LEAST_ROWS * column.length, cells * (_VALUE_BYTES + column.length))
        longest = self._longest_in(dictionaries[0], group, leaf) if dictionaries else 0
        coded = dictionaries[0].size if longest is None else longest
        width = max((_width(page, coded) for page in data), default=0)
        return _Cost(held + _TEXT_COPIES * LEAST_ROWS * (longest or 0), cells * (_VALUE_BYTES + width))

    def _pieces(self, chosen: list[str], rows: int) -> Iterator[list[pa.Array]]:
        leaves = [leaf for name in chosen for leaf in self._leaves[name]]
        for group in range(self._file.num_row_groups):
            if not self._file.metadata.row_group(group).num_rows:
                continue
            held, row = map(sum, zip(*(self._cost(group, leaf) for leaf in leaves), strict=True))
            self._check(group, held + row)
            step = min(rows, max(batch_bytes(self._budget) // row, 1))
            for batch in self._file.reader.iter_batches(step, [group], leaves, use_threads=False):
                yield [_decoded(batch[name]) for name in chosen]

    def read(self, columns: Sequence[int], rows: int) -> Iterator[list[pa.Array]]:
        pieces = self._pieces([self.names[column] for column in columns], rows)
        return _joined(pieces, rows, batch_bytes(self._budget))


def _longest_list(data: Sequence[Page], rows: int) -> int:
    """A row is taken to lie within one page, unless rows are longer than that on average."""
    total, fullest = sum(page.values for page in data), max((page.values for page in data), default=0)
    return max(min(fullest, total - rows + 1), total // rows + 1)


def _width(page: Page, coded: int) -> int:
    """The bytes that a page's texts may have on average, where none in the dictionary is longer than `coded`."""
    if page.holds == "codes":
        return coded
    return page.size if page.holds == "prefixes" else page.size // page.values


def _decoded(array: pa.Array) -> pa.Array:
    """The array without dictionaries, so that its size is what it will take."""
    if pa.types.is_dictionary(member := getattr(array.type, "value_type", array.type)):
        return array.cast(pa.large_list(member.value_type))
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def _joined(pieces: Iterable[list[pa.Array]], rows: int, size: int) -> Iterator[list[pa.Array]]:
    """Join pieces up to so many rows or bytes. A bound is often far above the truth, and small batches are slow."""
    held: list[list[pa.Array]] = []
    held_rows = held_size = 0
    for piece in pieces:
        piece_size = sum(_ARRAY_BYTES + array.get_total_buffer_size() for array in piece)
        if held and (held_rows + len(piece[0]) > rows or held_size + piece_size > size):
            yield _concatenated(held)
            held, held_rows, held_size = [], 0, 0
        held.append(piece)
        held_rows, held_size = held_rows + len(piece[0]), held_size + piece_size
    if held:
        yield _concatenated(held)


def _concatenated(pieces: list[list[pa.Array]]) -> list[pa.Array]:
    return pieces[0] if len(pieces) == 1 else [pa.concat_arrays(parts) for parts in zip(*pieces, strict=True)]


def parquet_table(name: str, stream: IO[bytes], budget: int) -> Table:
    file = _Parquet(name, stream, budget)
    if len(set(file.names)) < len(file.names):
        raise DataError(f"{name} has two columns of one name: {', '.join(file.names)}. Rename one.")
    return TypedTable(name, file.names, len(file.names), file.read, budget)
