"""Local descriptions of the items that do not depend on their numbering, and so suggest partners before any plan."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bigott.gradients.lowrank import contract
from bigott.gradients.operands import Operands

F = np.float32

_HIGHEST_ORDER = 4
"""Neighbourhoods cost 3 numbers for each other axis, multiplied, so they are left out beyond this order."""
_COMPONENTS = 8
REACH = 3.5


class Signatures(NamedTuple):
    """Items whose rows are close are likely partners: minus the distance is a logit."""

    source: np.ndarray
    target: np.ndarray
    energies: tuple[np.ndarray, np.ndarray] | None
    """For sparse tensors, the variance that each item's gain would have, if each of its entries met one by chance."""


def describe(operands: Operands) -> dict[str, Signatures]:
    """From each item's entries: their sum, their energy (sum of squares), and the energies of the items they join."""
    problem = operands.problem
    axes = [axis for name in problem.free for axis in operands.distinct_axes(name)]
    weights = [[(vector / vector.mean()).astype(F)[:, None] for vector in problem.weights(side)] for side in (0, 1)]
    plain = problem.loss.maps
    squared = [replace(function, power=2) for function in plain]
    sums = contract(operands, list(zip(plain, squared, strict=True)), weights, range(len(problem.axes)))
    typical, energies, features = [], [], []
    for side, (totals, squares) in enumerate(sums):
        typical.append(max(float(squares[0].sum(dtype=float)) / max(problem.sides[side].nnz, 1), 1e-30))
        energies.append({axis: array.ravel() / typical[side] + 1 for axis, array in squares.items()})
        balance = {axis: totals[axis].ravel() / np.sqrt(typical[side]) / energies[side][axis] for axis in axes}
        features.append({axis: [np.log(energies[side][axis]), *[balance[axis]] * _varied(operands)] for axis in axes})
    if len(problem.axes) <= _HIGHEST_ORDER:
        levels = [[_standard(np.log(energy)).astype(F) for energy in side.values()] for side in energies]
        factors = [[w * np.column_stack([np.ones_like(z), z, z * z]) for w, z in zip(*pair, strict=True)] for pair in zip(weights, levels, strict=True)]
        for side, (moments,) in enumerate(contract(operands, [[function] for function in squared], factors, axes)):
            for axis in axes:
                features[side][axis] += _neighbourhood(moments[axis])
    hit = _typical_gain(operands, typical)
    described = {}
    for name in problem.free:
        counts = operands.distinct_axes(name)
        source, target = _components(*([column for axis in counts for column in side[axis]] for side in features))
        x, y = ((hit**2 * sum(counts.values()) * sum(count * side[axis] for axis, count in counts.items())).astype(F) for side in energies)
        described[name] = Signatures(source, target, None if operands.strategy.filled else (x, y))
    return described


def _varied(operands: Operands) -> bool:
    """Whether the non-zero values differ. If not, their sum says no more than their energy."""
    return all(np.count_nonzero(side.possible_values()) > 1 for side in operands.problem.sides)


def _typical_gain(operands: Operands, typical: list[float]) -> float:
    loss = operands.problem.loss
    if loss.name == "square":
        return float(np.sqrt(typical[0] * typical[1]))
    # The largest gain is 1, and most losses gain in proportion to the values.
    return float(np.sqrt(min(typical)))


def _neighbourhood(moments: np.ndarray) -> list[np.ndarray]:
    """The mean and the spread of the level on each other axis, from an array of shape (items, 3, 3, ...)."""
    flat = moments.reshape(len(moments), -1).astype(float)
    total, columns = np.maximum(flat[:, 0], 1e-30), []
    for stride in 3 ** np.arange(moments.ndim - 1):
        mean = flat[:, stride] / total
        columns += [mean, np.sqrt(np.maximum(flat[:, 2 * stride] / total - mean**2, 0) + 1e-3)]
    return columns


def _standard(values: np.ndarray) -> np.ndarray:
    """Mean 0 and spread 1 down each column; all 0 where only rounding tells the values apart."""
    centred = values - values.mean(0, dtype=float)
    spread = np.sqrt((centred**2).mean(0))
    return centred / np.where(spread > 1e-5 * (abs(values).max(0) + 0.1), spread, np.inf)


def _components(source: list[np.ndarray], target: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The leading principal components of the standardised features, scaled to a spread of `REACH` in all."""
    x, y = _standard(np.column_stack(source)), _standard(np.column_stack(target))
    variances, directions = np.linalg.eigh((x.T @ x / len(x) + y.T @ y / len(y)) / 2)
    kept = np.flatnonzero(variances > 1e-3)[-_COMPONENTS:]
    directions = directions[:, kept] * (REACH / np.sqrt(max(variances[kept].sum(), 1)))
    return np.ascontiguousarray(x @ directions, F), np.ascontiguousarray(y @ directions, F)


def jittered(signatures: Signatures, trust: float, noise: float, rng: np.random.Generator) -> Signatures:
    """The signatures times `trust`, with random coordinates of spread `noise` that tell symmetric items apart."""
    source, target = (
        np.column_stack([trust * side, noise * rng.standard_normal((len(side), 2), F)]).astype(F)
        for side in signatures[:2]
    )
    return Signatures(source, target, signatures.energies)
