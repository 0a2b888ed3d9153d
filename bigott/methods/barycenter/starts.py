"""Where a barycenter starts: items get coordinates from their slices, and some that lie far apart become seeds."""

import math

import numpy as np

from bigott.losses.maps import Affine
from bigott.methods.barycenter.fits import Member
from bigott.objectives.fibers import unfold
from bigott.objectives.operand import contract
from bigott.objectives.strategy import Form
from bigott.plans.polytope import Polytope

F = np.float32
_WIDEST, _SKETCH = 512, 64
"""Slices wider than this are first projected on so many random directions, or their components would take longest."""


def rank_for(size: int, order: int) -> int:
    """How many coordinates to give items that go to `size` others. One more than 7 fills the kernel's lanes."""
    return min(size + 1, 7 if order <= 4 else 2)


def coordinates(member: Member, values: Affine, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """By plan, the leading principal components of the items' slices, by higher-order orthogonal iteration."""
    tensor = member.operand.tensor
    ranks = {name: rank_for(own.shape[1], tensor.order) for name, own in member.polytopes.items()}
    points = {name: rng.standard_normal((own.shape[0], ranks[name]), F) for name, own in member.polytopes.items()}
    axes = [axis for name in points for axis in member.axes_of(name)]
    # A random start has 1 / sqrt(n) of each direction, and in sparse data it takes a round to double that.
    rounds = 2 if member.operand.form is Form.ARRAYS else 2 + int(math.log(max(tensor.shape)) / 1.5)
    for _ in range(rounds):
        bases = {name: _basis(points[name], own.source.weights) for name, own in member.polytopes.items()}
        [[sums]] = contract([(member.operand, [values], member.factors(bases))], axes)
        for name in points:
            slices = np.hstack([unfold(sums[axis], 0) for axis in member.axes_of(name)])
            points[name] = _components(slices, ranks[name])
    return points


def _basis(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    roots = np.sqrt(weights)[:, None]
    return (roots * np.linalg.qr(roots * np.column_stack([np.ones(len(points)), points]))[0]).astype(F)


def _components(slices: np.ndarray, rank: int) -> np.ndarray:
    slices -= slices.mean(0, dtype=float).astype(F)
    slices /= abs(slices).max() or 1
    if slices.shape[1] <= rank:
        return slices
    if slices.shape[1] > _WIDEST:
        slices = slices @ np.random.default_rng(0).standard_normal((slices.shape[1], _SKETCH), F)
    return slices @ np.linalg.eigh(slices.T @ slices)[1][:, -rank:]


def seed_distances(points: np.ndarray, polytope: Polytope, rng: np.random.Generator) -> np.ndarray:
    """Squared distances from each item to a seed for each of the barycenter's items, chosen as k-means++ does.

    The seed that is nearest to most items stands for the heaviest of them.
    """
    weights, count = polytope.source.weights, polytope.shape[1]
    lengths, nearest = (points**2).sum(1), np.full(len(points), np.inf, F)
    distances, odds = np.empty((count, len(points)), F), weights
    for number in range(count):
        running = np.cumsum(odds if odds.any() else weights)
        trials = np.searchsorted(running, running[-1] * rng.random(3 if number else 1), side="right")
        squares = np.maximum(lengths[trials, None] + lengths - 2 * points[trials] @ points.T, 0)
        distances[number] = squares[(np.minimum(squares, nearest) @ weights).argmin()]
        nearest = np.minimum(nearest, distances[number])
        odds = weights * nearest
    masses = np.bincount(distances.argmin(0), weights, count)
    return distances[np.argsort(masses)[np.argsort(np.argsort(polytope.target.weights))]].T
