"""Which way round one cloud lies on another: iterated closest points from many starts, of which the best go on."""

import itertools

import numpy as np

from bigott.matching.clouds import Cloud

_PROBES = 128
_FLIPPED = 5
"""Every choice of signs is tried on this many principal axes."""
_HEATS = (3, 4), (6, 4), (12, 4)
"""The steps of each heat, and by what factor it thins the field."""


def first_guess(source: Cloud, target: Cloud, random_starts: int, rng: np.random.Generator) -> np.ndarray:
    """For each source, the nearest target under the best pose that was found."""
    size = min(source.points.shape[1], target.points.shape[1])
    x, y = _standard(source.points[:, :size]), _standard(target.points[:, :size])
    goal, probes = Cloud(y, target.spreads), rng.permutation(x)[:_PROBES]
    # Clouds of the same items have the same principal axes, up to their signs and to the order of close ones.
    turns = np.concatenate([flips(size, 0.0), nearest_turns(rng.standard_normal((random_starts, size, size)))])
    shifts = np.zeros((len(turns), 1, size))
    for steps, thinning in _HEATS:
        for _ in range(steps):
            turns, shifts, misfits = closer(probes, goal, turns, shifts)
        kept = np.argsort(misfits.mean(1))[: max(4, len(turns) // thinning)]
        turns, shifts = turns[kept], shifts[kept]
    return goal.nearest(x @ turns[0] + shifts[0], 1)[1]


def _standard(points: np.ndarray) -> np.ndarray:
    return points / np.sqrt(points.var(0, dtype=float).sum() + 1e-12)


def flips(size: int, rest: float) -> np.ndarray:
    """Diagonal matrices with every choice of signs on the first axes, and `rest` on the others."""
    choices = itertools.product((1.0, -1.0), repeat=min(size, _FLIPPED))
    return np.array([np.diag([*signs, *[rest] * (size - len(signs))]) for signs in choices])


def nearest_turns(matrices: np.ndarray) -> np.ndarray:
    left, _, right = np.linalg.svd(matrices)
    return left @ right


def closer(
    probes: np.ndarray, goal: Cloud, turns: np.ndarray, shifts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One step for every pose, and the misfit of each probe before it. Far ones count for less."""
    moved = probes @ turns + shifts
    distances, nearest = (found.reshape(len(turns), -1) for found in goal.nearest(np.concatenate(moved), 1))
    weights = 1 / (distances + np.median(distances, axis=1, keepdims=True) + 1e-9)[:, :, None]
    weights /= weights.sum(1, keepdims=True)
    images = goal.points[nearest]
    start, end = (weights * probes).sum(1, keepdims=True), (weights * images).sum(1, keepdims=True)
    turns = nearest_turns((weights * (probes - start)).swapaxes(1, 2) @ (images - end))
    return turns, end - start @ turns, np.sqrt(distances)
