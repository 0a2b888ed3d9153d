"""A term's gradient in float64, from the losses between the cells that the other plans join.

A gain is a difference of large sums wherever values are large. These costs only ever add losses up, so each is right
to its own last digits.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse import csr_array

from bigott.kernels.placement import batch_cells, contiguous, like, namespace, on_gpu, on_host, placed
from bigott.kernels.pricing import paired_distances
from bigott.kernels.threads import over_rows
from bigott.losses.fitted import Loss
from bigott.objectives.fibers import BATCH, Fibers, other_axes, pair_fibers, unfold
from bigott.objectives.footprint import Footprint
from bigott.objectives.operands import Operands
from bigott.objectives.routes.dense import carry
from bigott.objectives.strategy import Form, Strategy
from bigott.plans.base import Plan
from bigott.plans.exact import ExactCosts, Rows, SquaredDistances, Table, rows_of
from bigott.plans.polytope import remainder
from bigott.plans.ragged import batches, row_numbers, with_values
from bigott.problem.posed import Comparison

_CANCELLED = 1e-4
"""A cost from a matrix product that is below this share of the product's terms is worked out again, loss by loss."""
_COPIES = 32
"""Bytes for each cell of the paired fibers: the values, and their factors."""
_DISTANCES = "square", "absolute"
_QUICK = 32
"""Fibers up to this long are multiplied as quickly as the result is read back from memory."""


def in_reach(term: Comparison, strategy: Strategy) -> bool:
    """Whether the tensors can be in this process's memory, which exact costs need."""
    fit = Footprint(term, 1).entries() <= strategy.spare
    return strategy.form is not Form.STREAMED or _as_arrays(term, strategy) or fit


def _as_arrays(term: Comparison, strategy: Strategy) -> bool:
    size = sum(side.size for side in term.sides)
    return strategy.form is Form.ARRAYS or (strategy.filled and _COPIES * size <= strategy.spare)


def axis_costs(operands: Operands, plans: Mapping[str, Plan], axis: int, weight: float) -> ExactCosts:
    """`weight` times what each pair of items on an axis adds to the sum of losses, given the other axes' plans."""
    term, others = operands.term, other_axes(len(operands.term.axes), axis)
    shape = plans[term.axes[axis]].shape
    supports = [plans[term.axes[other]].to_sparse() for other in others]
    if not _as_arrays(term, operands.strategy):
        fibers = operands.sides[0].fibers(axis), operands.sides[1].fibers(axis)
        return ExactCosts(shape, (_paired_entries(*fibers, supports, weight, term.loss),))
    # Vertices have no more entries than items, and a mixture of two has twice that.
    soft = any(support.nnz > 4 * sum(support.shape) for support in supports)
    if soft and term.loss.products is not None:
        x, y = (side.array for side in operands.sides)
        return ExactCosts(shape, (_carried_products(x, y, term.axes, plans, axis, weight, term.loss),))
    return ExactCosts(shape, (_paired_arrays(operands.arrays, axis, supports, weight, term.loss),))


def _paired_arrays(
    arrays: Sequence[np.ndarray], axis: int, supports: Sequence[csr_array], weight: float, loss: Loss
) -> Table:
    """The costs along an axis of two arrays, where `supports` are the plans of the other axes."""
    (x, y), weights = arrays, weight * reduce(np.multiply.outer, [support.data for support in supports]).ravel()
    source = _gathered(x, axis, [row_numbers(support) for support in supports])
    return _PairedFibers(source, _gathered(y, axis, [support.indices for support in supports]), weights, loss)


def _gathered(array: np.ndarray, axis: int, positions: Sequence[np.ndarray]) -> np.ndarray:
    for other, own in zip(other_axes(array.ndim, axis), positions, strict=True):
        array = array if np.array_equal(own, np.arange(array.shape[other])) else array.take(like(own, array), other)
    return contiguous(unfold(array, axis), float)


def _paired_entries(source: Fibers, target: Fibers, supports: Sequence[csr_array], weight: float, loss: Loss) -> Table:
    """A column for each pair of non-empty fibers, and one for each fiber's mass that meets only empty ones."""
    met = pair_fibers(source, target, supports, np.float64)
    alone = []
    for side, fibers in enumerate((source, target)):
        sums = (support.sum(1 - side)[own] for support, own in zip(supports, fibers.table.tuples, strict=True))
        alone.append(remainder(reduce(np.multiply, sums), met.sum(1 - side)))
    rows, columns = (np.flatnonzero(mass) for mass in alone)
    x = _columns(source, np.concatenate([row_numbers(met), rows, np.full(len(columns), -1)]))
    y = _columns(target, np.concatenate([met.indices, np.full(len(rows), -1), columns]))
    weights = weight * np.concatenate([met.data, alone[0][rows], alone[1][columns]])
    # A user's loss may charge for two zeros too, on all the mass.
    empty = 0.0 if loss.built_in else loss(*loss.origin).item()
    unlisted = weight * math.prod(support.sum() for support in supports) - weights.sum()
    return _PairedFibers(x, y, weights, loss, empty, empty * unlisted)


def _columns(fibers: Fibers, numbers: np.ndarray) -> csr_array:
    """The fibers with these numbers side by side, where -1 is an empty one."""
    padded = scipy.sparse.vstack([fibers.by_fiber, csr_array((1, fibers.length))], format="csr", dtype=float)
    return padded[numbers].T.tocsr()


@dataclass(frozen=True, eq=False)
class Product(Table):
    """left @ right.T, of two arrays or two sparse matrices."""

    left: Any
    right: Any

    @property
    def gpu(self) -> bool:
        return on_gpu(self.left)

    @cached_property
    def _turned(self) -> Any:
        return self.right.T.tocsr() if scipy.sparse.issparse(self.right) else self.right.T

    def band(self, rows: Rows) -> np.ndarray:
        product = rows_of(self.left, rows) @ self._turned
        return product.toarray() if scipy.sparse.issparse(product) else product

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        parts = batches(np.full(len(rows), self.left.shape[1]), batch_cells(self.gpu, BATCH))
        sums = ((rows_of(self.left, rows[at]) * rows_of(self.right, columns[at])).sum(1) for at in parts)
        return np.concatenate([np.empty(0), *map(on_host, sums)])

    def transposed(self) -> Table:
        return Product(self.right, self.left)


def _carried_products(
    x: np.ndarray, y: np.ndarray, names: str, plans: Mapping[str, Plan], axis: int, weight: float, loss: Loss
) -> Table:
    """Soft plans join too many fibers to list, so each side is carried through them."""
    others, (x, y) = other_axes(x.ndim, axis), (array.astype(float, copy=False) for array in (x, y))
    marginals = [
        reduce(np.multiply.outer, [plans[names[other]].marginals()[side] for other in others]).ravel()
        for side in (0, 1)
    ]
    rows = unfold(loss(x, loss.origin[1]), axis) @ marginals[0]
    columns = unfold(loss.apart(y, 1), axis) @ marginals[1]
    pairs = [carry(h1(x), h2(y), names, plans, others) for h1, h2 in loss.products or ()]
    left = np.column_stack([rows, np.ones_like(rows), *(-loss.scale * unfold(own, axis) for own, _ in pairs)])
    right = np.column_stack([np.ones_like(columns), columns, *(unfold(own, axis) for _, own in pairs)])
    return Product(weight * left, right)


@dataclass(frozen=True, eq=False)
class _PairedFibers(Table):
    """The sum over f of weights[f] * loss(source[i, f], target[k, f]), for two arrays or two sparse matrices."""

    source: Any
    target: Any
    weights: np.ndarray
    loss: Loss
    empty: float = 0.0
    """The loss where neither side has an entry."""
    constant: float = 0.0
    turned: bool = False
    """Whether the table's rows are the target's items."""

    @property
    def quick(self) -> bool:
        return self.loss.products is not None and len(self.weights) <= _QUICK

    @property
    def gpu(self) -> bool:
        return on_gpu(self.source)

    @property
    def points(self) -> SquaredDistances | None:
        plain = self.loss.name == "square" and isinstance(self.source, np.ndarray)
        if not plain or np.ptp(self.weights) or self.weights[0] <= 0:
            return None
        rows, columns = (self.target, self.source) if self.turned else (self.source, self.target)
        return SquaredDistances(rows, columns, float(self.weights[0]))

    def transposed(self) -> Table:
        return replace(self, turned=not self.turned)

    def band(self, rows: Rows) -> np.ndarray:
        n, m = (side.shape[0] for side in (self.source, self.target)[:: -1 if self.turned else 1])
        numbers = np.arange(*rows.indices(n)) if isinstance(rows, slice) else rows
        if self.loss.products is None:
            return placed(self.at(numbers.repeat(m), np.tile(np.arange(m), len(numbers))).reshape(-1, m), self.gpu)
        product, sizes = self._product
        band = product.band(rows)
        i, k = np.divmod(np.flatnonzero(band < _CANCELLED * rows_of(sizes, rows)[:, None]), m)
        band[i, k] = like(self.at(numbers[on_host(i)], on_host(k)), band)
        return band

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        rows, columns = (own.astype(np.int64, copy=False) for own in (rows, columns)[:: -1 if self.turned else 1])
        if self.gpu and self.loss.name in _DISTANCES:
            return self._add_cells(rows, columns)  # Its kernel needs no room for the losses.
        if scipy.sparse.issparse(self.source):
            lengths = np.diff(self.source.indptr)[rows] + np.diff(self.target.indptr)[columns] + 1
            add_up = self._add_entries
        else:
            lengths, add_up = np.full(len(rows), len(self.weights)), self._add_cells
        sums, parts = np.empty(len(rows)), list(batches(lengths, batch_cells(self.gpu, 4 * BATCH)))

        def fill(some: slice) -> None:
            for part in parts[some]:
                sums[part] = add_up(rows[part], columns[part])

        over_rows(fill, len(parts), 0 if self.gpu else lengths.sum())
        return sums

    def _add_cells(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        if self.loss.name in _DISTANCES:
            return paired_distances(self.source, self.target, self.weights, rows, columns, self.loss.name == "square")
        losses = self.loss(rows_of(self.source, rows), rows_of(self.target, columns))
        return on_host(losses @ like(self.weights, losses))

    def _add_entries(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        # As the two parts of a complex number, the sides' entries are merged by one sparse addition.
        both = self.source[rows] + 1j * self.target[columns]
        losses = with_values(both, self.loss(both.data.real, both.data.imag) - self.empty)
        return losses @ self.weights + (self.empty * self.weights.sum() + self.constant)

    @cached_property
    def _product(self) -> tuple[Table, np.ndarray]:
        """The costs as one matrix product, and for each of its rows the size of the terms that may cancel."""
        dense_squares = self.loss.name == "square" and not scipy.sparse.issparse(self.source)
        left, right, rows, columns = self._squares() if dense_squares else self._factors()
        return (Product(right, left), abs(columns)) if self.turned else (Product(left, right), abs(rows))

    def _squares(self) -> tuple[Any, Any, np.ndarray, np.ndarray]:
        """Less cancels about the middle of each fiber than about the loss's origin."""
        middle = placed(np.median(on_host(self.source[:: max(1, len(self.source) // 32)]), 0, keepdims=True), self.gpu)
        left, right = (namespace(self.gpu).ones((len(side), middle.size + 2)) for side in (self.source, self.target))
        for at, (factor, side) in enumerate([(left, self.source), (right, self.target)]):
            np.subtract(side, middle, out=factor[:, 2:])
            items = np.arange(len(side))
            factor[:, at] = like(paired_distances(side, middle, self.weights, items, 0 * items, True), side)
        left[:, 2:] *= like(-2 * self.weights, left)
        return left, right, left[:, 0], right[:, 1]

    def _factors(self) -> tuple[Any, Any, np.ndarray, np.ndarray]:
        x, y, loss, weights = self.source, self.target, self.loss, placed(self.weights, self.gpu)
        rows = _mapped(x, lambda values: loss.apart(values, 0)) @ weights
        columns = _mapped(y, lambda values: loss.apart(values, 1)) @ weights
        rows += loss(*loss.origin).item() * self.weights.sum() + self.constant
        first, second = zip(*loss.products or (), strict=True)
        left = _side_by_side(
            [np.column_stack([rows, np.ones_like(rows)]), *(_mapped(x, h) * (-loss.scale * weights) for h in first)]
        )
        right = _side_by_side([np.column_stack([np.ones_like(columns), columns]), *(_mapped(y, h) for h in second)])
        return left, right, rows, columns


def _mapped(matrix: Any, function: Any) -> Any:
    return with_values(matrix, function(matrix.data)) if scipy.sparse.issparse(matrix) else function(matrix)


def _side_by_side(parts: list[Any]) -> Any:
    return csr_array(scipy.sparse.hstack(parts)) if scipy.sparse.issparse(parts[-1]) else np.hstack(parts)
