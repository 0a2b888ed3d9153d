"""Local descriptions of the items that do not depend on their numbering, and so suggest partners before any plan."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bigott.losses.maps import Affine
from bigott.objectives.objective import Objective
from bigott.objectives.operands import Operands
from bigott.objectives.summands import TensorSummand
from bigott.problem.posed import FEATURES

F = np.float32
Energies = tuple[np.ndarray, np.ndarray] | None

_HIGHEST_ORDER = 4
"""Neighbourhoods cost 3 numbers for each other axis, multiplied, so they are left out beyond this order."""
_COMPONENTS = 8
_REACH = 2.5
"""The spread of the signatures, in logits."""
_FEATURE_COMPONENTS = 16
_FEATURE_REACH = 8.0


class Signatures(NamedTuple):
    """Items whose rows are close are likely partners: minus the distance is a logit."""

    source: np.ndarray
    target: np.ndarray
    energies: Energies
    """For sparse tensors, the variance that each item's gain would have, if each of its entries met one by chance."""

    @classmethod
    def blank(cls, shape: tuple[int, int]) -> Signatures:
        return cls(np.empty((shape[0], 0), F), np.empty((shape[1], 0), F), None)

    def jittered(self, trust: float, noise: float, rng: np.random.Generator) -> Signatures:
        """The signatures times `trust`, with random coordinates of spread `noise` that tell symmetric items apart."""
        source, target = (
            np.column_stack([trust * side, noise * rng.standard_normal((len(side), 2), F)]).astype(F)
            for side in (self.source, self.target)
        )
        return Signatures(source, target, self.energies)


def describe(objective: Objective) -> dict[str, Signatures]:
    """The signatures from all terms, side by side. The energies are those of the gain that guides the plan."""
    parts: dict[str, list[tuple[float, Signatures]]] = {name: [] for name in objective.problem.free}
    for weight, summand in zip(objective.weights, objective.summands, strict=True):
        if isinstance(summand, TensorSummand) and summand.degrees:
            featured = summand.term.axes[1:] == FEATURES
            described = by_features(summand.operands) if featured else _by_structure(summand.operands)
            for name, signatures in described.items():
                parts[name].append((weight * summand.unit * summand.structural, signatures))
    shapes = {name: objective.problem.polytopes[name].shape for name in parts}
    return {name: _joined(own) if own else Signatures.blank(shapes[name]) for name, own in parts.items()}


def _joined(parts: list[tuple[float, Signatures]]) -> Signatures:
    source, target = (np.hstack([signatures[:2][side] for _, signatures in parts]) for side in (0, 1))
    guides = [(unit, signatures.energies) for unit, signatures in parts if unit]
    scaled = [[F(unit / guides[0][0]) ** 2 * side for side in energies] for unit, energies in guides if energies]
    if not guides or len(scaled) < len(guides):
        return Signatures(source, target, None)
    x, y = (np.sum(side, axis=0) for side in zip(*scaled, strict=True))
    return Signatures(source, target, (x, y))


def by_features(operands: Operands) -> dict[str, Signatures]:
    """The features' leading principal components, which mean the same on both sides."""
    term = operands.term
    count, scale = term.source.shape[1], max(abs(side.possible_values()).max() for side in term.sides)
    directions = np.eye(count, dtype=F) if count <= 64 else np.random.default_rng(0).standard_normal((count, 64), F)
    factors = [[np.ones((side.shape[0], 1), F), directions] for side in term.sides]
    sums = operands.contract([[Affine(0.0, float(scale) or 1.0)]] * 2, factors, [0])
    both = np.concatenate([side[0][0] for side in sums], dtype=float)
    rows = term.source.shape[0]
    both -= both.mean(0)
    both = both @ np.linalg.eigh(both.T @ both)[1][:, -_FEATURE_COMPONENTS:]
    # The median, because counts and the like have a few items far out.
    lengths = np.linalg.norm(both - np.median(both, axis=0), axis=1)
    both *= _FEATURE_REACH / (np.median(lengths[lengths > 0]) if lengths.any() else 1.0)
    return {term.axes[0]: Signatures(both[:rows].astype(F), both[rows:].astype(F), None)}


def _by_structure(operands: Operands) -> dict[str, Signatures]:
    """From each item's entries: their sum, their energy (sum of squares), and the energies of the items they join."""
    term = operands.term
    axes = [axis for name in term.free for axis in operands.distinct_axes(name)]
    weights, sums = operands.item_weights, operands.item_sums
    squared = [replace(function, power=2) for function in term.loss.maps]
    typical, energies, features = [], [], []
    for side, (totals, squares) in enumerate(sums):
        typical.append(max(float(squares[0].sum(dtype=float)) / max(term.sides[side].nnz, 1), 1e-30))
        energies.append({axis: array.ravel() / typical[side] + 1 for axis, array in squares.items()})
        balance = {axis: totals[axis].ravel() / np.sqrt(typical[side]) / energies[side][axis] for axis in axes}
        features.append({axis: [np.log(energies[side][axis]), *[balance[axis]] * _varied(operands)] for axis in axes})
    if len(term.axes) <= _HIGHEST_ORDER:
        levels = [[_standard(np.log(energy)).astype(F) for energy in side.values()] for side in energies]
        factors = [
            [w * np.column_stack([np.ones_like(z), z, z * z]) for w, z in zip(*pair, strict=True)]
            for pair in zip(weights, levels, strict=True)
        ]
        for side, (moments,) in enumerate(operands.contract([[function] for function in squared], factors, axes)):
            for axis in axes:
                features[side][axis] += _neighbourhood(moments[axis])
    hit = float(np.sqrt(typical[0] * typical[1]))
    described = {}
    for name in term.free:
        counts = operands.distinct_axes(name)
        source, target = _components(*([column for axis in counts for column in side[axis]] for side in features))
        x, y = (
            np.asarray(hit**2 * sum(counts.values()) * sum(count * side[axis] for axis, count in counts.items()), F)
            for side in energies
        )
        described[name] = Signatures(source, target, None if operands.strategy.filled else (x, y))
    return described


def _varied(operands: Operands) -> bool:
    """Whether the non-zero values differ. If not, their sum says no more than their energy."""
    return all(np.count_nonzero(side.possible_values()) > 1 for side in operands.term.sides)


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
    """The leading principal components of the standardised features, scaled to a spread of `_REACH` in all."""
    x, y = _standard(np.column_stack(source)), _standard(np.column_stack(target))
    variances, directions = np.linalg.eigh((x.T @ x / len(x) + y.T @ y / len(y)) / 2)
    kept = np.flatnonzero(variances > 1e-3)[-_COMPONENTS:]
    directions = directions[:, kept] * (_REACH / np.sqrt(max(variances[kept].sum(), 1)))
    return np.ascontiguousarray(x @ directions, F), np.ascontiguousarray(y @ directions, F)
