"""What all kinds of table share: choosing columns, numbering ids, and counting rows."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from bigott.errors import BudgetError, DataError
from bigott.reading.ahead import ahead
from bigott.reading.cells import Cells, Numbers
from bigott.reading.columns import Choice, Roles, choose_columns, parse_columns
from bigott.reading.external_sort import Layout
from bigott.reading.options import Options
from bigott.reading.summary import Summary
from bigott.reading.tables import Table
from bigott.reading.vocabulary import Vocabulary

Entries = tuple[np.ndarray, np.ndarray]
Batch = dict[str, list[Cells]]
"""The columns of each role."""


class Reader(ABC):
    """Turns the rows of one or more tables into entries. Their indices are provisional until `layout`."""

    kind: ClassVar[str]
    roles: ClassVar[Roles]
    takes: ClassVar[tuple[str, ...]] = ()
    """The options that are particular to the kind."""
    antisymmetric: ClassVar[bool] = False

    def __init__(self, options: Options, budget: int, summary: Summary) -> None:
        self.options, self.budget, self.summary = options, budget, summary
        self.request = parse_columns(options.columns)
        self.vocabularies: defaultdict[str, Vocabulary] = defaultdict(Vocabulary)
        self.used: list[str] = []
        """The role of each column that is read."""

    @property
    def ragged(self) -> bool:
        """Whether rows may differ in length."""
        return False

    @property
    def held_bytes(self) -> int:
        return sum(vocabulary.peak_bytes for vocabulary in self.vocabularies.values())

    @property
    @abstractmethod
    def axes(self) -> str:
        """A letter for each axis. Axes with one letter share their ids."""

    @abstractmethod
    def entries(self, table: Table, choice: Choice) -> Iterator[Entries]: ...

    def choose(self, table: Table) -> Choice:
        return choose_columns(table, self.roles, self.request)

    def read(self, table: Table) -> Iterator[Entries]:
        choice = self.choose(table)
        roles = [role for role, _ in choice]
        if self.used and roles != self.used and not self.ragged:
            raise DataError(f"{table.name} gives {', '.join(roles)}, but the file before it {', '.join(self.used)}.")
        self.used, self.numbers = roles, Numbers(self.options.decimal, table.doubt_points)
        if not self.ragged:
            self._note_columns(table, choice)
        return self.entries(table, choice)

    def _note_columns(self, table: Table, choice: Choice) -> None:
        def listed(parts: list[str]) -> str:
            return ", ".join(parts if len(parts) <= 8 else [*parts[:4], "...", parts[-1]])

        unused = sorted(set(range(table.width)) - {place for _, place in choice})
        used = listed([f"{role}={table.label(place)}" for role, place in choice])
        self.summary.note(f"columns: {used}" + (f"; not used: {listed([*map(table.label, unused)])}" if unused else ""))

    def batches(self, table: Table, choice: Choice) -> Iterator[Batch]:
        for columns in ahead(table.batches([place for _, place in choice])):
            self.summary.rows += len(columns[0].array)
            batch: Batch = {}
            for (role, _), cells in zip(choice, columns, strict=True):
                batch.setdefault(role, []).append(cells)
            yield batch

    def codes(self, letter: str, cells: Cells) -> np.ndarray:
        codes = self.vocabularies[letter].encode(cells.ids())
        if self.held_bytes > 0.75 * self.budget:
            count = sum(vocabulary.count for vocabulary in self.vocabularies.values())
            raise BudgetError(
                f"{cells.where(len(codes) - 1)}: the {count:,} distinct ids so far fill the memory budget of "
                f"{self.budget / 1e6:,.1f} MB. Give a larger one with memory= (--memory)."
            )
        return codes

    def amounts(self, batch: Batch, role: str) -> np.ndarray:
        """The numbers in an optional column, or ones."""
        if role in batch:
            return self.numbers(batch[role][0])
        return np.ones(len(next(iter(batch.values()))[0].array), np.float32)

    def layout(self) -> Layout:
        tables = {}
        for letter, vocabulary in self.vocabularies.items():
            for oddity in vocabulary.oddities():
                self.summary.note(oddity)
            tables[letter] = vocabulary.finish()
        ids, ranks = zip(*(tables[letter] for letter in self.axes), strict=True)
        return Layout(tuple(map(len, ids)), self.kind, self.axes, ids, ranks, self.antisymmetric)
