"""How closely answers pin each point down, and how far apart two such uncertain points are."""

import numpy as np

from bigott.kernels.compiler import kernel
from bigott.kernels.lanes import add_scaled

F = np.float32


@kernel
def add_information(points: np.ndarray, indices: np.ndarray, weights: np.ndarray, information: np.ndarray) -> None:
    """information[i] += weight * outer(g, g), where g is the gradient of an answer's margin at its item i.

    `information` has the shape (items, dimensions, the points' padded width).
    """
    dimensions, width = information.shape[1], points.shape[1]
    slopes = np.zeros((3, width), F)
    for e in range(len(weights)):
        if weights[e] == 0:
            continue
        for role in range(1, 3):
            square = F(1e-3)
            for d in range(dimensions):
                slopes[role, d] = points[indices[0, e], d] - points[indices[role, e], d]
                square += slopes[role, d] * slopes[role, d]
            for d in range(dimensions):
                slopes[role, d] /= np.sqrt(square)
        for d in range(dimensions):
            slopes[0, d] = slopes[1, d] - slopes[2, d]
        for role in range(3):
            for d in range(dimensions):
                at = (indices[role, e] * dimensions + d) * width
                add_scaled(information, at, weights[e] * slopes[role, d], slopes, role * width, width)


@kernel
def separate(
    source: np.ndarray,
    source_spread: np.ndarray,
    target: np.ndarray,
    target_spread: np.ndarray,
    slack: float,
    columns: np.ndarray,
    out: np.ndarray,
) -> None:
    """For each source i and each of its `columns` k, with r their difference and C their covariances plus slack * I:
    r' inv(C) r in out[0], and log det C in out[1]."""
    size = source.shape[1]
    root, solved = np.empty((size, size)), np.empty(size)
    for i in range(len(columns)):
        for c in range(columns.shape[1]):
            k, square, volume = columns[i, c], 0.0, 1.0
            for row in range(size):
                for column in range(row + 1):
                    entry = np.float64(source_spread[i, row, column]) + target_spread[k, row, column]
                    for d in range(column):
                        entry -= root[row, d] * root[column, d]
                    # The diagonal of the Cholesky factor holds reciprocals.
                    root[row, column] = (
                        entry * root[column, column] if column < row else max(entry + slack, 1e-12) ** -0.5
                    )
                rest = np.float64(source[i, row]) - target[k, row]
                for d in range(row):
                    rest -= root[row, d] * solved[d]
                solved[row] = rest * root[row, row]
                square, volume = square + solved[row] * solved[row], volume * root[row, row]
            out[0, i, c], out[1, i, c] = square, -2 * np.log(volume)
