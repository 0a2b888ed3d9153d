"""Delimited text as a table, a block of lines at a time.

Arrow parses the blocks that are plainly regular. Python's csv module, which can name a line, takes the rest.
"""

import dataclasses
import itertools
import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bigott.errors import DataError
from bigott.reading.cells import Cells, flags, tidy
from bigott.reading.dialect import Dialect, Record, choose_separator, given_separator, usual_width
from bigott.reading.header import Names, find_header
from bigott.reading.limits import CELL_BYTES, check_row
from bigott.reading.lines import Block
from bigott.reading.options import Options, option
from bigott.reading.regular import regular_columns
from bigott.reading.summary import Summary
from bigott.reading.tables import Table, filled_members

_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[^\w\n]*\n')
_JSON = re.compile(r'\s*(\{\s*"|\[\s*[\[{])')


class TextTable(Table):
    def __init__(
        self,
        name: str,
        blocks: Iterator[Block],
        options: Options,
        names: Names,
        ragged: bool,
        summary: Summary,
        budget: int,
    ) -> None:
        self.name, self._ragged, self._summary = name, ragged, summary
        self._blocks = blocks
        self._head, records = self._first_records(options)
        self.doubt_points = self._dialect.separator == ";"
        self._fields = usual_width([record for record in records if not record.marked] or records)
        regular = [record.filled for record in records if len(record.cells) == self._fields]
        self.width = max(record.filled for record in records) if ragged else max(regular)
        if not ragged:
            check_row(name, CELL_BYTES * self._fields, budget)
        records = [record for record in records if self._is_row(record)]
        header = find_header(name, records, None if ragged else self.width, names, options.header)
        self.names, self._sample = None, records
        if header is not None:
            self._take_header(records, header)

    def _first_records(self, options: Options) -> tuple[Block, list[Record]]:
        for block in self._blocks:
            separator = options.separator and given_separator(options.separator)
            if _JSON.match(block.text):
                raise DataError(f"{self.name} is JSON, not a table. Load it in Python, and pass bigott its rows.")
            if stated := _SEPARATOR_LINE.match(block.text):
                separator, block = separator or given_separator(stated[1]), block.after(block.line)
            separator = separator or choose_separator(self.name, block.text, options.comment, self._ragged)
            self._dialect = Dialect(self.name, separator, options.comment)
            if records := list(self._records(block)):
                return block, records
        raise DataError(f"{self.name} holds no rows.")

    def _take_header(self, records: list[Record], place: int) -> None:
        header = records[place]
        self.width = max(self.width, header.filled)
        self.names = (header.cells + [""] * self.width)[: self.width]
        self._head, self._sample = self._head.after(header.line), records[place + 1 :]
        if place:
            self._summary.tallies["title lines above the header, passed over"] += place

    def _records(self, block: Block) -> Iterator[Record]:
        """Parse a block without counting its comments."""
        return dataclasses.replace(self._dialect).records(block.text, block.line)

    def _is_row(self, record: Record) -> bool:
        """A line that starts with # or % and does not fit the table is a comment."""
        return not record.marked or self._ragged or record.filled <= self.width <= len(record.cells)

    def _rows(self, block: Block) -> list[Record]:
        """The rows of any block, checked."""
        rows = []
        self._dialect.comments = 0
        for record in self._dialect.records(block.text, block.line):
            if not self._is_row(record):
                self._dialect.comments += 1
                continue
            if record.marked:
                raise DataError(
                    f"{self.name}, line {record.line}: cannot tell whether {record.cells[0][:40]!r} starts a comment "
                    f"or is an id. Give {option('comment', record.cells[0][0])} or {option('comment', '')}."
                )
            if not (self._ragged or len(record.cells) == self.width or record.filled <= self.width < len(record.cells)):
                raise self._misfit(record)
            rows.append(record)
        if self._dialect.comments:
            self._summary.tallies["comment lines, passed over"] += self._dialect.comments
        return rows

    def _misfit(self, record: Record) -> DataError:
        above = not self.names and record.line <= self._sample[0].line
        advice = f"If it is a title, give {option('skip', record.line)}" if above else "Correct or remove it"
        return DataError(
            f"{self.name}, line {record.line}: the table has {self.width} fields, separated by "
            f"{self._dialect.separator!r}, but this line has {len(record.cells)}. {advice}."
        )

    def _all_blocks(self) -> Iterator[Block]:
        return (block for block in itertools.chain([self._head], self._blocks) if block.text)

    def _locator(self, block: Block) -> Callable[[int], str]:
        def where(row: int) -> str:
            record = next(itertools.islice(filter(self._is_row, self._records(block)), row, None))
            return f"{self.name}, line {record.line}"

        return where

    def _refuse_second_header(self, batch: list[Cells], columns: Sequence[int]) -> None:
        if self.names and pc.any(again := pc.equal(batch[0].array, self.names[columns[0]])).as_py():
            for cells, column in zip(batch, columns, strict=True):
                again = pc.and_(again, pc.equal(cells.array, self.names[column]))
            batch[0].refuse(flags(again), "repeats the header. Remove the line, or pass the parts as separate files")

    def sample(self, column: int) -> list[str]:
        return [record.cells[column] for record in self._sample if column < len(record.cells)]

    def batches(self, columns: Sequence[int]) -> Iterator[list[Cells]]:
        for block in self._all_blocks():
            arrays = regular_columns(block, self._dialect, self._fields, self.width, columns)
            if arrays is None:
                rows = self._rows(block)
                arrays = [tidy(pa.array([row.cells[at] for row in rows], pa.large_string())) for at in columns]
            if len(arrays[0]):
                where = self._locator(block)
                batch = [Cells(array, self.label(at), where) for array, at in zip(arrays, columns, strict=True)]
                self._refuse_second_header(batch, columns)
                yield batch

    def lists(self, columns: Sequence[int]) -> Iterator[tuple[Cells, np.ndarray]]:
        if not self._ragged:
            yield from super().lists(columns)
            return
        for block in self._all_blocks():
            rows = pa.array([row.cells[columns[0] :] for row in self._rows(block)], pa.list_(pa.large_string()))
            yield filled_members(tidy(rows.flatten()), pc.list_parent_indices(rows).to_numpy(), self._locator(block))
