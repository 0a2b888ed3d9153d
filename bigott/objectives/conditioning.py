"""Terms in two better conditioned forms: one with the same best plans, and a tame one that leads the way to them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bigott.losses.fitted import Loss
from bigott.objectives.operand import Operand
from bigott.objectives.operands import Operands
from bigott.objectives.strategy import Form
from bigott.plans.polytope import Polytope
from bigott.plans.ragged import with_values
from bigott.problem.posed import FEATURES, Comparison, PairCosts
from bigott.tensors.base import Tensor
from bigott.tensors.dense import DenseTensor
from bigott.tensors.taming import Squash, SquashedTensor, sample_of, sample_of_entries, without_offsets

_FAR = 16
"""An offset of this many spreads costs float32 a third of its digits in a product."""
_ROWS = 129
"""Enough values of each feature to find its quartiles."""


def recentred(operands: Operands) -> Comparison:
    """The term, less any large offset between its sides. Under the square loss, that adds the same to every plan."""
    term = operands.term
    if operands.strategy.form is not Form.ARRAYS or term.loss.name != "square" or not term.balanced:
        return term
    x, y = (side.array for side in operands.sides)
    (x_middle, x_spread), (y_middle, y_spread) = (_middle(array, FEATURES in term.axes) for array in (x, y))
    far = abs(x_middle - y_middle) > _FAR * (x_spread + y_spread)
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
    # The sides have to move alike, unless the best plans are the same whatever units each is in.
    apart = term.loss.name == "square" and term.balanced and FEATURES not in term.axes
    groups = [[side] for side in operands.sides] if apart else [operands.sides]
    sides = [tensor for group in groups for tensor in tamed_alike(group, term.axes, term.loss)]
    return term if tuple(sides) == term.sides else term.between(*sides)


def tamed_alike(group: Sequence[Operand], axes: str, loss: Loss) -> list[Tensor]:
    """The tensors as they were given, unless their values are wild. Equal values stay equal."""
    given = [operand.given for operand in group]
    if not loss.built_in and all(tensor.summary.distinct is not None for tensor in given):
        return given  # A user's loss between a few values may take them for codes.
    if any(operand.form is not Form.ARRAYS for operand in group):
        squash = Squash.fitted([sample_of_entries(tensor) for tensor in given], odd=True)
        return [SquashedTensor(tensor, squash) for tensor in given] if squash else given
    arrays = [operand.array for operand in group]
    arrays = _without_offsets(arrays, axes) if loss.name in ("square", "absolute") else arrays
    if squash := Squash.fitted([sample_of(array) for array in arrays], odd=False):
        arrays = [squash(array) for array in arrays]
    return [
        operand.given if array is operand.array else DenseTensor(array, [*map(operand.given.ids, range(array.ndim))])
        for operand, array in zip(group, arrays, strict=True)
    ]


def _without_offsets(arrays: list[np.ndarray], axes: str) -> list[np.ndarray]:
    if FEATURES in axes:
        middle, spread = _middle(arrays[0], featured=True)
        if abs(middle).max() > _FAR * np.median(spread):
            arrays = [array - middle for array in arrays]
    # With one axis of items, the fibers are the features, which all sides have to move alike.
    for axis in range(len(axes.removesuffix(FEATURES)) if axes[1:] != FEATURES else 0):
        arrays = [without_offsets(array, axis) for array in arrays]
    return arrays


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
