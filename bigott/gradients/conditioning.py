"""Terms in two better conditioned forms: one with the same best plans, and a tame one that leads the way to them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bigott.gradients.operands import Operands
from bigott.plans.polytope import Polytope
from bigott.plans.ragged import with_values
from bigott.problem.posed import FEATURES, Comparison, PairCosts
from bigott.tensors.base import Tensor
from bigott.tensors.dense import DenseTensor
from bigott.tensors.taming import WILD, Squash, SquashedTensor, sample_of, sample_of_entries, without_offsets

_ROWS = 129
"""Enough values of each feature to find its quartiles."""


def recentred(operands: Operands) -> Comparison:
    """The term, less any large offset between its sides. Under the square loss, that adds the same to every plan."""
    term = operands.term
    if operands.strategy.form != "dense" or term.loss.name != "square" or not term.balanced:
        return term
    x, y = (side.array for side in operands.sides)
    (x_middle, x_spread), (y_middle, y_spread) = (_middle(array, FEATURES in term.axes) for array in (x, y))
    far = abs(x_middle - y_middle) > WILD / 8 * (x_spread + y_spread)
    if not far.any():
        return term
    return term.between(DenseTensor(x - far * x_middle), DenseTensor(y - far * y_middle))


def _middle(array: np.ndarray, featured: bool) -> tuple[np.ndarray, np.ndarray]:
    """The median and the distance between the quartiles: of each feature, or of all cells."""
    rows = array.reshape(-1, array.shape[-1]) if featured else sample_of(array)[:, None]
    rows = np.sort(rows[:: -(-len(rows) // _ROWS)], axis=0).astype(float)
    low, middle, high = rows[[len(rows) // 4, len(rows) // 2, 3 * len(rows) // 4]]
    # Where most values are equal, as zeros are, the others show the spread.
    return middle, np.where(high > low, high - low, rows[-1] - rows[0])


def tamed(operands: Operands) -> Comparison:
    """The term itself, unless its values are wild."""
    term = operands.term
    if not term.loss.built_in and term.loss.products is not None:
        return term  # A user's loss between a few values may take them for codes.
    sides: list[Tensor]
    if operands.strategy.form == "dense":
        arrays = _without_offsets(term, [side.array for side in operands.sides])
        squashes = _squashes(term, [sample_of(array) for array in arrays], odd=False)
        arrays = [squash(array) if squash else array for array, squash in zip(arrays, squashes, strict=True)]
        sides = [
            given if array is held.array else DenseTensor(array)
            for given, held, array in zip(term.sides, operands.sides, arrays, strict=True)
        ]
    else:
        squashes = _squashes(term, [sample_of_entries(side) for side in term.sides], odd=True)
        sides = [SquashedTensor(side, own) if own else side for side, own in zip(term.sides, squashes, strict=True)]
    return term if tuple(sides) == term.sides else term.between(*sides)


def _without_offsets(term: Comparison, arrays: list[np.ndarray]) -> list[np.ndarray]:
    if term.loss.name not in ("square", "absolute"):
        return arrays
    if FEATURES in term.axes:
        middle, spread = _middle(arrays[0], featured=True)
        if abs(middle).max() > WILD / 8 * np.median(spread):
            arrays = [array - middle for array in arrays]
    # With one axis of items, the fibers are the features, which both sides have to move alike.
    for axis in range(len(term.axes.removesuffix(FEATURES)) if term.axes[1:] != FEATURES else 0):
        arrays = [without_offsets(array, axis) for array in arrays]
    return arrays


def _squashes(term: Comparison, samples: list[np.ndarray], odd: bool) -> list[Squash | None]:
    """The sides share one, unless the best plans are the same whatever units each is in."""
    if term.loss.name == "square" and term.balanced and FEATURES not in term.axes:
        return [Squash.fitted([sample], odd) for sample in samples]
    return [Squash.fitted(samples, odd)] * 2


def tamed_costs(costs: PairCosts, polytope: Polytope) -> PairCosts:
    """The costs themselves, unless they are wild. What whole rows or columns cost changes no balanced plan."""
    matrix = costs.matrix
    if not isinstance(matrix, np.ndarray):
        squash = Squash.fitted([sample_of(matrix.data)], odd=True)
        return replace(costs, matrix=with_values(matrix, squash(matrix.data))) if squash else costs
    for axis in (1, 0) if polytope.balanced else ():
        matrix = without_offsets(matrix, axis)
    squash = Squash.fitted([sample_of(matrix)], odd=False)
    matrix = squash(matrix) if squash else matrix
    return costs if matrix is costs.matrix else replace(costs, matrix=matrix)
