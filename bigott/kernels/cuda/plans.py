"""The GPU forms of the primitives on dense plans. Matrices are on the GPU; vectors come and go by the host."""

from typing import Any

import numpy as np

from bigott.kernels.cuda.launch import blocks, launch, upload, zeros

F = np.float32


def weigh(
    gain: Any, plan: Any, source: np.ndarray, target: np.ndarray, prices: np.ndarray
) -> tuple[float, float, np.ndarray, np.ndarray]:
    (n, m), grid = gain.shape, blocks(len(gain))
    inner, means, squares, partial = zeros(n), zeros(n), zeros(n), zeros((grid, m))
    energies = np.int32(len(target) > 0), upload(source), upload(target)
    launch("weigh", grid, gain, plan, n, m, *energies, upload(prices), inner, means, squares, partial)
    return float(inner.sum(dtype=float)), float(squares.sum(dtype=float)), means.get(), partial.sum(0).get()


def ascend(logits: Any, gain: Any, step: float, means: np.ndarray, shift: np.ndarray, lowest: float) -> np.ndarray:
    tops = zeros(len(gain))
    launch("ascend", blocks(len(gain)), logits, gain, *gain.shape, F(step), upload(means), upload(shift), lowest, tops)
    return tops.get()


def sweep(matrix: Any, weights: np.ndarray, v: np.ndarray, u: np.ndarray) -> np.ndarray:
    (n, m), grid = matrix.shape, blocks((len(matrix) + 3) // 4)
    scales, partial = zeros(n), zeros((grid, m))
    launch("sweep", grid, matrix, n, m, upload(weights), upload(v), scales, partial)
    u[:] = scales.get()
    return partial.sum(0).get()


def rescale(matrix: Any, u: np.ndarray, v: np.ndarray, p: np.ndarray, q: np.ndarray, negligible: float) -> float:
    sharpness = zeros(len(matrix))
    launch("rescale", blocks(len(matrix)), matrix, *matrix.shape, *map(upload, (u, v, p, q)), negligible, sharpness)
    return float(sharpness.sum(dtype=float))


def distances(source: np.ndarray, target: np.ndarray) -> Any:
    out = zeros((len(source), len(target)))
    launch("distances", blocks(len(out)), upload(source), upload(target.T), *out.shape, source.shape[1], out)
    return out


def draw_columns(matrix: Any, rows: np.ndarray, quantiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(rows)
    starts = np.searchsorted(rows[order], np.arange(len(matrix) + 1))
    columns, totals = zeros(len(rows), np.int32), zeros(len(rows), np.float64)
    draws = upload(starts, np.int64), upload(quantiles[order], np.float64)
    launch("draw", blocks(len(matrix)), matrix, *matrix.shape, *draws, columns, totals)
    back = np.argsort(order)
    return columns.get()[back], totals.get()[back]


def heaviest(matrix: Any, count: int) -> tuple[np.ndarray, np.ndarray]:
    columns, values = zeros((len(matrix), count), np.int32), zeros((len(matrix), count))
    launch("heaviest", blocks(len(matrix)), matrix, *matrix.shape, int(count), columns, values)
    return columns.get(), values.get()
