"""Kinds whose rows are the entries themselves: ratings, general entries, and the rows of a matrix."""

import dataclasses
import re
import string
from collections.abc import Iterator

import numpy as np

from bigott.errors import DataError
from bigott.reading.columns import Choice, Roles, unclear
from bigott.reading.dialect import NUMBER
from bigott.reading.external_sort import Layout
from bigott.reading.options import option
from bigott.reading.reader import Entries, Reader
from bigott.reading.tables import Table
from bigott.tensors.base import MAX_AXIS_LENGTH, MAX_ORDER

_DIGITS = re.compile(r"\d+")


def check_shape(name: str, shape: tuple[int, ...], axes: str | None) -> None:
    """Hold a source to the limits, and to the pattern that the user gave."""
    if not 1 <= len(shape) <= MAX_ORDER:
        raise DataError(f"{name} has {len(shape)} axes. A tensor has from 1 to {MAX_ORDER}.")
    if max(shape) > MAX_AXIS_LENGTH:
        raise DataError(f"{name} has an axis of length {max(shape):,}. The limit is {MAX_AXIS_LENGTH:,}.")
    if axes is not None and len(axes) != len(shape):
        raise DataError(f"{name} has {len(shape)} axes, but axes={axes!r} names {len(axes)}. Give a letter for each.")
    if axes is not None and len(set(zip(axes, shape, strict=True))) > len(set(axes)):
        raise DataError(f"{name} has the shape {shape}, but under axes={axes!r} axes with one letter are equally long.")


class Ratings(Reader):
    kind = "ratings"
    roles = Roles(("user", "item"), ("rating",), "rating")
    takes = ("decimal",)

    @property
    def axes(self) -> str:
        return "ab"

    def choose(self, table: Table) -> Choice:
        choice = super().choose(table)
        if len(choice) == 2 and self.request is None and sum(map(bool, table.names or ())) > 2:
            raise DataError(f"No column of {table.name} is named rating. Say which to read with {option('columns')}.")
        return choice

    def entries(self, table: Table, choice: Choice) -> Iterator[Entries]:
        for batch in self.batches(table, choice):
            indices = np.stack([self.codes("a", batch["user"][0]), self.codes("b", batch["item"][0])])
            yield indices, self.amounts(batch, "rating")


class GeneralEntries(Reader):
    kind = "entries"
    roles = Roles(optional=("value",), repeated="index")
    takes = ("axes", "values", "decimal")

    @property
    def axes(self) -> str:
        return self.options.axes or string.ascii_lowercase[: self.used.count("index")]

    def _last_is_value(self, table: Table, choice: Choice) -> bool:
        if self.options.values is not None:
            return self.options.values
        if self.options.axes is not None:
            return len(choice) == len(self.options.axes) + 1
        if self.used:
            return "value" in self.used
        sample = table.sample(choice[-1][1])
        numbers = [cell for cell in sample if NUMBER.fullmatch(cell)]
        if len(choice) == 1 or any(role for role, _ in self.request or ()) or 2 * len(numbers) <= len(sample):
            return False
        if all(map(_DIGITS.fullmatch, numbers)):
            raise DataError(
                f"{table.name}: the last column holds whole numbers, which may be values or one more index. "
                f"Give {option('values', True)} or {option('values', False)}."
            )
        return True

    def choose(self, table: Table) -> Choice:
        choice = super().choose(table)
        if "value" in dict(choice):
            if self.options.values is False:
                choice = sorted((("index", place) for _, place in choice), key=lambda pair: pair[1])
            elif self.request is None and self.options.axes is None and choice[0][1] < choice[-1][1] < choice[-2][1]:
                # What follows both the indices and the value is as likely a remark as one more index.
                raise unclear(table, self.roles)
        elif self._last_is_value(table, choice):
            choice[-1] = ("value", choice[-1][1])
        check_shape(table.name, (1,) * sum(role == "index" for role, _ in choice), self.options.axes)
        return choice

    def entries(self, table: Table, choice: Choice) -> Iterator[Entries]:
        for batch in self.batches(table, choice):
            indices = np.stack([self.codes(*pair) for pair in zip(self.axes, batch["index"], strict=True)])
            yield indices, self.amounts(batch, "value")

    def layout(self) -> Layout:
        # Nothing but the user can say that two index columns hold the same items.
        return dataclasses.replace(super().layout(), axes=self.options.axes)


class Matrix(Reader):
    """A table of numbers, as it is laid out. Its positions are its ids."""

    kind = "array"
    roles = Roles(repeated="value")
    takes = ("axes", "decimal")

    @property
    def axes(self) -> str:
        return self.options.axes or "ab"

    def entries(self, table: Table, choice: Choice) -> Iterator[Entries]:
        for batch in self.batches(table, choice):
            block = np.stack([self.numbers(cells) for cells in batch["value"]], axis=1)
            check_shape(table.name, (self.summary.rows,), None)
            rows, columns = np.nonzero(block)
            yield np.stack([rows + self.summary.rows - len(block), columns]), block[rows, columns]

    def layout(self) -> Layout:
        shape = (self.summary.rows, len(self.used))
        check_shape("The table", shape, self.options.axes)
        return Layout(shape, self.kind, self.options.axes)
