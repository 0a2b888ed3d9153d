"""Fibers: the lines of a tensor along one axis, and the gain from pairing them across the two sides."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array, csr_array

from bigott.kernels.panels import absolute_distances
from bigott.kernels.placement import like
from bigott.kernels.threads import over_rows
from bigott.kernels.tuples import TupleTable
from bigott.losses.fitted import Loss
from bigott.losses.maps import ValueMap
from bigott.objectives.gain import Gain
from bigott.plans.ragged import batches, from_rows, row_entries, with_values
from bigott.tensors.chunk import Chunk

F = np.float32

BATCH = 2**16
"""How many pairs are expanded at a time: enough to hide Python's overhead, few enough to stay in cache."""
_CACHED = 2**15
"""How many pairs a user's loss gets at a time, since it may make any number of temporary arrays."""


@dataclass(eq=False)
class Fibers:
    """Sparse fibers along an axis, numbered by a table of their indices on the other axes."""

    table: TupleTable
    numbers: np.ndarray
    positions: np.ndarray
    values: np.ndarray
    length: int
    _mapped: dict[tuple[ValueMap, bool], csr_array] = field(default_factory=dict)

    @classmethod
    def of(cls, entries: Chunk, shape: Sequence[int], axis: int) -> Fibers:
        others = other_axes(len(shape), axis)
        table = TupleTable(entries.indices, others, [shape[other] for other in others])
        return cls(table, table.numbers, entries.indices[axis], entries.values, shape[axis])

    @cached_property
    def by_fiber(self) -> csr_array:
        """One row for each fiber."""
        return _grouped(self.numbers, self.positions, self.values, (len(self.table), self.length))

    @cached_property
    def by_item(self) -> csr_array:
        """One row for each position along the axis: the tensor's unfolding, without its empty columns."""
        return _grouped(self.positions, self.numbers, self.values, (self.length, len(self.table)))

    def mapped(self, function: ValueMap, by_item: bool) -> csr_array:
        if (function, by_item) not in self._mapped:
            matrix = self.by_item if by_item else self.by_fiber
            self._mapped[function, by_item] = with_values(matrix, function(matrix.data).astype(F, copy=False))
        return self._mapped[function, by_item]


def _grouped(rows: np.ndarray, columns: np.ndarray, values: np.ndarray, shape: tuple[int, int]) -> csr_array:
    entries = coo_array((values, (rows, columns)), shape=shape)
    entries.has_canonical_format = True  # There are no repeats, and the order within a row does not matter.
    return entries.tocsr()


def other_axes(order: int, axis: int) -> list[int]:
    return [other for other in range(order) if other != axis]


def along(function: Callable[[np.ndarray], np.ndarray], array: np.ndarray, axis: int) -> np.ndarray:
    """Apply a function of a matrix's rows to one axis of an array."""
    rows = function(unfold(array, axis))
    if array.ndim == 2:
        return rows.T if axis else rows
    return np.moveaxis(rows.reshape(len(rows), *array.shape[:axis], *array.shape[axis + 1 :]), 0, axis)


def unfold(array: np.ndarray, axis: int) -> np.ndarray:
    return array.transpose(axis, *other_axes(array.ndim, axis)).reshape(array.shape[axis], -1)


def carried(
    tuples: np.ndarray, plans: Sequence[csr_array], columns: slice
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Every way to carry `tuples[:, columns]` through the plans, in batches: its column, its image, and its mass."""
    widths = [np.diff(plan.indptr).astype(float) for plan in plans]
    sizes = math.prod(width[row] for width, row in zip(widths, tuples[:, columns], strict=True))
    for batch in batches(np.maximum(sizes, 1), BATCH):
        owners = np.arange(batch.start, batch.stop) + (columns.start or 0)
        images: list[np.ndarray] = []
        mass = np.ones(len(owners))
        for row, plan in zip(tuples, plans, strict=True):
            parents, at = row_entries(plan, row[owners])
            images = [*(image[parents] for image in images), plan.indices[at]]
            owners, mass = owners[parents], mass[parents] * plan.data[at]
        yield owners, np.stack(images).astype(np.int32, copy=False), mass


def pair_fibers(source: Fibers, target: Fibers, plans: Sequence[csr_array], dtype: type = F) -> csr_array:
    """The mass that the plans move from each source fiber to each target fiber."""

    def look_up(some: slice) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        found: list[tuple[np.ndarray, np.ndarray, np.ndarray]]
        found = [(np.empty(0, int), np.empty(0, np.int32), np.empty(0, dtype))]
        for owners, images, mass in carried(source.table.tuples, plans, some):
            numbers = target.table.find(images, range(len(plans)))
            hits = np.flatnonzero(numbers >= 0)
            found.append((owners[hits], numbers[hits], mass[hits].astype(dtype)))
        return found

    parts = over_rows(look_up, len(source.table), 20 * source.table.tuples.size)
    rows, columns, mass = map(np.concatenate, zip(*(batch for part in parts for batch in part), strict=True))
    return from_rows(rows, columns, mass, (len(source.table), len(target.table)))


def paired_gain(source: Fibers, target: Fibers, pairing: csr_array, loss: Loss) -> Gain:
    """The sum over fibers f and g of pairing[f, g] * gain(source fiber f at i, target fiber g at k)."""
    shape = source.length, target.length
    if loss.products is not None:
        pairing = pairing.astype(F)
        products = ((source.mapped(h1, True) @ pairing, target.mapped(h2, False)) for h1, h2 in loss.products)
        return Gain(shape, products=tuple(products))
    x, y, pairs = source.by_fiber, target.by_fiber, pairing.tocoo()
    total = csr_array(shape)
    sizes = np.diff(x.indptr)[pairs.row].astype(np.int64) * np.diff(y.indptr)[pairs.col]
    for batch in batches(sizes, 4 * BATCH):
        pair, at_x = row_entries(x, pairs.row[batch])
        parents, at_y = row_entries(y, pairs.col[batch][pair])
        pair, at_x = pair[parents], at_x[parents]
        gains = pairs.data[batch][pair] * loss.gain(x.data[at_x], y.data[at_y])
        total += csr_array((gains, (x.indices[at_x], y.indices[at_y])), shape=shape)
    return Gain.of_entries(total)


def dense_paired_gain(source: np.ndarray, target: np.ndarray, weights: np.ndarray, loss: Loss, gpu: bool) -> Gain:
    """The sum over m of weights[m] * gain(source[m, i], target[m, k])."""
    shape, column = (source.shape[1], target.shape[1]), weights[:, None]
    if loss.products is not None:
        factors = (((h1(source) * column).T.astype(F), h2(target).T.astype(F)) for h1, h2 in loss.products)
        return Gain(shape, factors=tuple(factors))
    if loss.name == "absolute":
        x, y = ((side - loss.origin[0]) * (column / loss.scale) for side in (source, target))
        matrix = absolute_distances(x, y, gpu)
    else:
        matrix = _summed_losses(source, target, weights / loss.scale, loss)
    by_row = weights @ (loss.apart(source, 0) + loss(*loss.origin)) / loss.scale
    np.subtract(like(by_row.astype(F)[:, None], matrix), matrix, out=matrix)
    matrix += like((weights @ loss.apart(target, 1) / loss.scale).astype(F), matrix)
    return Gain(shape, matrix)


def _summed_losses(source: np.ndarray, target: np.ndarray, weights: np.ndarray, loss: Loss) -> np.ndarray:
    matrix = np.zeros((source.shape[1], target.shape[1]), F)
    depth = max(1, _CACHED // target.shape[1])
    height = max(1, depth // len(weights))

    def add_up(part: slice) -> None:
        for start in range(part.start, part.stop, height):
            rows = slice(start, min(start + height, part.stop))
            for some in (slice(first, first + depth) for first in range(0, len(weights), depth)):
                matrix[rows] += weights[some] @ loss(source[some, rows].T[:, :, None], target[some])

    over_rows(add_up, len(matrix), 10 * matrix.size * len(weights))
    return matrix


def dense_fibers(array: np.ndarray, axis: int, tuples: np.ndarray) -> np.ndarray:
    """One row for each of the given fibers of a dense array."""
    return np.moveaxis(array, axis, -1)[tuple(tuples)]
