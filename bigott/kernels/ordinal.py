"""The likelihood of triplet answers given points, and its gradient.

The answer that j is closer to i than k is has the chance lapse + (1 - 2 lapse) / (1 + exp(-margin)), where the margin
is |x_i - x_k| - |x_i - x_j|. Points are float32 rows that are padded to a whole number of vectors.
"""

import numpy as np

from bigott.kernels.compiler import kernel
from bigott.kernels.lanes import WIDTH, exp, load, multiply, multiply_add, padded, splat, store, subtract, total

F = np.float32
_BLOCK = 2**14
"""Answers whose intermediate values stay in cache together."""
_SMOOTHING = 1e-3
"""Added to squared distances, so that points that coincide have a gradient."""


@kernel
def _distances(points: np.ndarray, indices: np.ndarray, first: int, near: np.ndarray, far: np.ndarray) -> None:
    width = points.shape[1]
    anchors, seconds, thirds = indices[0, first:], indices[1, first:], indices[2, first:]
    for e in range(len(near)):
        i, j, k = anchors[e] * width, seconds[e] * width, thirds[e] * width
        a, b = subtract(load(points, i), load(points, j)), subtract(load(points, i), load(points, k))
        to_j, to_k = multiply(a, a), multiply(b, b)
        if width > WIDTH:
            for lane in range(WIDTH, width, WIDTH):
                anchor = load(points, i + lane)
                a, b = subtract(anchor, load(points, j + lane)), subtract(anchor, load(points, k + lane))
                to_j, to_k = multiply_add(a, a, to_j), multiply_add(b, b, to_k)
        near[e], far[e] = total(to_j), total(to_k)
    for e in range(len(near)):
        near[e], far[e] = np.sqrt(near[e] + F(_SMOOTHING)), np.sqrt(far[e] + F(_SMOOTHING))


@kernel
def _link(near: np.ndarray, far: np.ndarray, votes: np.ndarray, lapse: np.float32, chances: np.ndarray) -> None:
    """Fill `chances`, and turn each distance into the likelihood's slope in the margin, over that distance."""
    span = F(1) - F(2) * lapse
    for e in range(len(near)):
        margin = (far[e] - near[e]) * np.copysign(F(1), votes[e])
        odds = exp(max(min(-margin, F(30)), F(-30)))
        logistic = F(1) / (F(1) + odds)
        chances[e] = chance = lapse + span * logistic
        slope = votes[e] * span * odds * logistic * logistic / chance
        near[e], far[e] = slope / near[e], slope / far[e]


@kernel
def _spread(
    points: np.ndarray, indices: np.ndarray, first: int, near: np.ndarray, far: np.ndarray, gradient: np.ndarray
) -> None:
    width = points.shape[1]
    anchors, seconds, thirds = indices[0, first:], indices[1, first:], indices[2, first:]
    for lane in range(0, width, WIDTH):
        e = 0
        while e < len(near):
            # Answers come sorted by anchor, whose sum can then stay in a register.
            current, i = anchors[np.uint64(e)], anchors[np.uint64(e)] * width + lane
            anchor, total = load(points, i), splat(F(0))
            while e < len(near) and anchors[np.uint64(e)] == current:
                at = np.uint64(e)
                j, k = seconds[at] * width + lane, thirds[at] * width + lane
                a = multiply(splat(near[at]), subtract(anchor, load(points, j)))
                b = multiply(splat(far[at]), subtract(load(points, k), anchor))
                store(gradient, j, subtract(load(gradient, j), a))
                store(gradient, k, subtract(load(gradient, k), b))
                total = subtract(total, multiply_add(splat(F(1)), a, b))
                e += 1
            store(gradient, i, subtract(load(gradient, i), total))


def padded_points(coordinates: np.ndarray) -> np.ndarray:
    points = np.zeros((len(coordinates), padded(coordinates.shape[1])), F)
    points[:, : coordinates.shape[1]] = coordinates
    return points


def margins(points: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """|x_i - x_k| - |x_i - x_j| for each column (i, j, k)."""
    near, far = np.empty((2, indices.shape[1]), F)
    _distances(points, np.ascontiguousarray(indices, np.int32), 0, near, far)
    return far - near


def add_gradient(
    points: np.ndarray, indices: np.ndarray, votes: np.ndarray, vote: float, lapse: float, gradient: np.ndarray
) -> float:
    """Minus the log likelihood of `votes` for j, of which `vote` make one answer. Adds its gradient to `gradient`."""
    loss, buffers = 0.0, np.empty((3, _BLOCK), F)
    for first in range(0, len(votes), _BLOCK):
        block = (votes[first : first + _BLOCK] / vote).astype(F, copy=False)
        near, far, chances = buffers[:, : len(block)]
        _distances(points, indices, first, near, far)
        _link(near, far, block, F(lapse), chances)
        _spread(points, indices, first, near, far, gradient)
        loss -= float(np.log(chances, out=chances) @ abs(block))
    return loss
