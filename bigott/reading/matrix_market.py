"""Matrix Market files, streamed. SciPy's reader holds a whole file, and passes over stray text in a line.

On 10 million entries `scipy.io.mmread` is 3.5 times as fast, but takes 9 times the memory, which grows with the file.
"""

import dataclasses
import itertools
import re
from collections.abc import Iterator
from typing import IO

import numpy as np

from bigott.errors import DataError
from bigott.reading.cells import Cells, Numbers
from bigott.reading.entries import check_shape
from bigott.reading.header import Names
from bigott.reading.lines import Block, read_blocks
from bigott.reading.networks import both_directions
from bigott.reading.options import Options, option
from bigott.reading.reader import Entries
from bigott.reading.summary import Summary
from bigott.reading.text import TextTable

_BANNER = re.compile(
    r"%%?matrixmarket\s+matrix\s+(coordinate|array)\s+(real|double|integer|pattern|complex)"
    r"\s+(general|symmetric|skew-symmetric|hermitian)\s*",
    re.IGNORECASE,
)
_SIGNS = {"general": 0, "symmetric": 1, "hermitian": 1, "skew-symmetric": -1}
_AS_EDGES = f"To read its rows as edges, give kind='edges' (--kind edges) and {option('skip')} for the lines above them"


class MatrixMarket:
    def __init__(self, name: str, stream: IO[bytes], options: Options, budget: int, summary: Summary) -> None:
        self.name, self._summary = name, summary
        blocks = read_blocks(name, stream, options, budget)
        head = next(blocks, Block("", 1))
        self._read_banner(head.text.partition("\n")[0].strip())
        while not (sizes := re.search(r"(?m)^[ \t]*[^%\s].*", head.text)):
            if not (head := next(blocks, Block("", 0))).text:
                raise DataError(f"{name} ends before the line that gives its size.")
        line = head.line + head.text.count("\n", 0, sizes.start())
        self._read_sizes(sizes[0].split(), line)
        body = dataclasses.replace(options, separator="space", header=False, comment="%")
        rest = itertools.chain([head.after(line)], blocks)
        self._table = TextTable(name, rest, body, Names((), ()), False, summary, budget)
        if self._table.width != self._width:
            raise DataError(
                f"{name}: its first line declares {self._field} values, so a row should have {self._width} fields, "
                f"but the rows have {self._table.width}. Correct the first line. {_AS_EDGES}."
            )

    def _read_banner(self, line: str) -> None:
        if not (banner := _BANNER.fullmatch(line)):
            raise DataError(
                f"{self.name}, line 1: {line[:60]!r} is not a whole Matrix Market banner, such as "
                f"'%%MatrixMarket matrix coordinate real general'. {_AS_EDGES}."
            )
        layout, self._field, symmetry = (word.lower() for word in banner.groups())
        if self._field == "complex":
            raise DataError(f"{self.name} holds complex values, and a tensor holds real ones.")
        self._dense, self._sign = layout == "array", _SIGNS[symmetry]
        self.symmetric = bool(self._sign)
        self._width = 1 if self._dense else 2 if self._field == "pattern" else 3

    def _read_sizes(self, words: list[str], line: int) -> None:
        wanted = "rows and columns" if self._dense else "rows, columns and entries"
        if len(words) != (2 if self._dense else 3) or not all(map(str.isdecimal, words)):
            raise DataError(f"{self.name}, line {line}: {' '.join(words)[:60]!r} should give the numbers of {wanted}.")
        rows, columns = self.shape = (int(words[0]), int(words[1]))
        check_shape(self.name, self.shape, None)
        if self._sign and rows != columns:
            raise DataError(f"{self.name} is declared symmetric, but has the shape {self.shape}.")
        every = rows * (rows + self._sign) // 2 if self._sign else rows * columns
        self._count = every if self._dense else int(words[2])

    def _dense_indices(self, places: np.ndarray) -> np.ndarray:
        """Values come column by column, and of a symmetric matrix only those of the lower triangle."""
        rows = self.shape[0]
        if not self._sign:
            return np.stack([places % rows, places // rows])
        # Counted from the end, the columns hold 1, 2, 3, ... values.
        back = self._count - 1 - places
        column = ((np.sqrt(8.0 * back + 1) - 1) // 2).astype(np.int64)
        return np.stack([rows - 1 - (back - column * (column + 1) // 2), rows - 1 - column - (self._sign < 0)])

    def _positions(self, cells: Cells, numbers: np.ndarray, length: int) -> np.ndarray:
        cells.refuse((numbers < 1) | (numbers > length) | (numbers % 1 != 0), f"is not an index from 1 to {length}")
        return numbers.astype(np.int32) - 1

    def entries(self) -> Iterator[Entries]:
        numbers, seen, sides = Numbers(None), 0, set()
        for batch in self._table.batches(range(self._width)):
            columns = [numbers(cells, "is not a number") for cells in batch]
            places = seen + np.arange(len(columns[0]))
            batch[0].refuse(places >= self._count, f"is past the {self._count:,} entries that the file declares")
            if self._dense:
                indices = self._dense_indices(places)
            else:
                indices = np.stack([self._positions(*each) for each in zip(batch, columns, self.shape, strict=False)])
            values = np.ones(len(places)) if self._width == 2 else columns[-1]
            seen += len(places)
            sides.update(np.unique(np.sign(indices[0] - indices[1])).tolist())
            yield both_directions(indices, values, self._sign) if self._sign else (indices, values)
        self._summary.rows += seen
        if seen < self._count:
            raise DataError(f"{self.name} is cut short: it declares {self._count:,} entries and holds {seen:,}.")
        if self._sign and {-1, 1} <= sides:
            self._summary.note("the file is declared symmetric, yet has entries in both triangles; each was mirrored")
