"""Kinds whose rows link items of one set: edges and hyperedges."""

import dataclasses
import math
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from bigott.errors import DataError
from bigott.reading.cells import Cells, is_dated, seconds
from bigott.reading.columns import Choice, Roles
from bigott.reading.external_sort import Layout, run_capacity
from bigott.reading.options import MAX_HYPEREDGE_ENTRIES, Options, option
from bigott.reading.reader import Entries, Reader
from bigott.reading.summary import Summary
from bigott.reading.tables import Table
from bigott.tensors.base import MAX_ORDER
from bigott.tensors.sorting import merge_repeats

_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86400, "w": 604800}


def both_directions(indices: np.ndarray, values: np.ndarray, sign: int = 1) -> Entries:
    """Entries with their reverses on the first two axes. A self-loop is its own reverse."""
    apart = indices[0] != indices[1]
    reverses = np.compress(apart, indices, axis=1)[[1, 0, *range(2, len(indices))]]
    return np.concatenate([indices, reverses], axis=1), np.concatenate([values, sign * values[apart]])


def _bin_width(width: float | str) -> float:
    text = str(width).strip().lower()
    number = text.rstrip("abcdefghijklmnopqrstuvwxyz")
    try:
        size = float(number) * _SECONDS[text[len(number) :] or "s"]
    except ValueError, KeyError:
        size = 0
    if not 0 < size < math.inf:
        raise DataError(f"bin_width={width!r} is not a width. Give a positive number, or one in {', '.join(_SECONDS)}.")
    return size


class Edges(Reader):
    kind = "edges"
    roles = Roles(("source", "target"), ("layer", "time", "weight"), "weight")
    takes = ("directed", "bin_width", "time_format", "decimal")

    def __init__(self, options: Options, budget: int, summary: Summary) -> None:
        super().__init__(options, budget, summary)
        self._width = 0.0 if options.bin_width is None else _bin_width(options.bin_width)
        self._dated: bool | None = None
        if options.time_format and not self._width:
            raise DataError(f"A time format was given without a {option('bin_width')}. Give both, or neither.")

    @property
    def _seconds_assumed(self) -> bool:
        """Whether the width has a unit, and the times have none."""
        return self._dated is False and str(self.options.bin_width).strip()[-1].isalpha()

    @property
    def axes(self) -> str:
        return "aabc"[: 2 + ("layer" in self.used) + ("time" in self.used)]

    def choose(self, table: Table) -> Choice:
        choice = super().choose(table)
        if self._width and self.request is None and not table.names and len(choice) == 3:
            choice[2] = ("time", choice[2][1])
        if "time" in dict(choice) and not self._width:
            raise DataError(
                f"{table.name} has times in column {table.label(dict(choice)['time'])}. Give a {option('bin_width')} "
                f"such as 3600 or '1d', or leave the column out with {option('columns')}."
            )
        if self._width and "time" not in dict(choice):
            raise DataError(f"A bin width was given, but {table.name} has no time column. Give {option('columns')}.")
        return choice

    def _bins(self, cells: Cells) -> Cells:
        if self._dated is None:
            self._dated = bool(self.options.time_format) or is_dated(cells)
        with np.errstate(over="ignore"):
            bins = (seconds(cells, self.options.time_format) if self._dated else self.numbers(cells)) / self._width
        cells.refuse(np.abs(bins) >= 2.0**53, "is too large for this bin width")
        # The time 0.3 starts a bin of width 0.1, though the quotient falls just short of 3.
        bins = np.floor(bins + 2 * np.spacing(np.abs(bins)) * (not self._width.is_integer()))
        return dataclasses.replace(cells, array=pa.array(bins.astype(np.int64)))

    def entries(self, table: Table, choice: Choice) -> Iterator[Entries]:
        for batch in self.batches(table, choice):
            columns = [*batch["source"], *batch["target"], *batch.get("layer", ())]
            columns += map(self._bins, batch.get("time", ()))
            indices = np.stack([self.codes(letter, cells) for letter, cells in zip(self.axes, columns, strict=True)])
            self.summary.tallies["self-loops, kept"] += int(np.count_nonzero(indices[0] == indices[1]))
            entries = indices, self.amounts(batch, "weight")
            yield both_directions(*entries) if self.options.directed is False else entries

    def _bin_starts(self, bins: np.ndarray) -> np.ndarray:
        starts = bins * self._width
        if self._dated:
            return np.round(starts * 1e3).astype(np.int64).astype("M8[ms]")
        return starts.astype(np.int64) if self._width.is_integer() and np.abs(starts).max() < 2.0**63 else starts

    def layout(self) -> Layout:
        if self.options.directed is None:
            self.summary.note("edges were read as directed; if they are not, give directed=False (--undirected)")
        layout = super().layout()
        if not self._width:
            return layout
        if self._seconds_assumed:
            # A spreadsheet may save dates as numbers of days.
            if layout.shape[-1] == 1:
                raise DataError(
                    "The times are plain numbers, and as seconds they all fall in one bin. "
                    f"Give the {option('bin_width')} as a plain number in their own unit."
                )
            self.summary.note("the times are plain numbers, and were taken as seconds")
        *ids, bins = layout.ids or ()
        return dataclasses.replace(layout, ids=[*ids, self._bin_starts(np.asarray(bins))])


class Hyperedges(Reader):
    """The entry [i, j, k] counts the hyperedges that hold all of i, j and k, so hyperedges of every size count."""

    kind = "hyperedges"
    roles = Roles(repeated="member")
    takes = ("order",)

    @property
    def ragged(self) -> bool:
        return self.request is None

    @property
    def axes(self) -> str:
        order = 3 if self.options.order is None else self.options.order
        if order not in range(2, MAX_ORDER + 1):
            raise DataError(f"order={order!r} is not a whole number from 2 to {MAX_ORDER}.")
        return "a" * order

    def _tuples(self, members: np.ndarray) -> Iterator[Entries]:
        """Every tuple of members of each row of an array, a bounded number at a time."""
        order = len(self.axes)
        shape = (len(members), *[members.shape[1]] * order)
        step = run_capacity(order, self.budget // 8)
        for start in range(0, math.prod(shape), step):
            rows, *places = np.unravel_index(np.arange(start, min(start + step, math.prod(shape))), shape)
            yield np.stack([members[rows, place] for place in places]), np.ones(len(rows), np.float32)

    def entries(self, table: Table, choice: Choice) -> Iterator[Entries]:
        order = len(self.axes)
        largest = int(MAX_HYPEREDGE_ENTRIES ** (1 / order) + 1e-6)
        for cells, rows in table.lists([place for _, place in choice]):
            if not len(rows):
                continue
            pairs = np.stack([rows, self.codes("a", cells)])
            owners, members = merge_repeats(pairs, np.ones(len(rows)), pairs.max(axis=1) + 1).indices
            sizes = np.bincount(owners)
            if sizes.max() > largest:
                raise DataError(
                    f"{cells.where(int(np.argmax(rows == sizes.argmax())))}: a hyperedge of {sizes.max():,} members. "
                    f"The limit is {largest:,} at order {order}; a lower {option('order')} allows more."
                )
            self.summary.rows += int(np.count_nonzero(sizes))
            self.summary.tallies["hyperedges of one member, kept"] += int(np.count_nonzero(sizes == 1))
            self.summary.tallies["members named twice in a hyperedge, counted once"] += len(rows) - len(members)
            for size in np.unique(sizes[sizes > 0]):
                yield from self._tuples(members[sizes[owners] == size].reshape(-1, size))
