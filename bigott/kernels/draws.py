"""Random columns from the rows of a dense plan."""

import numpy as np

from bigott.kernels.compiler import kernel
from bigott.kernels.cuda import plans as cuda
from bigott.kernels.placement import on_gpu


def draw_columns(matrix: np.ndarray, rows: np.ndarray, quantiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of `rows`: the column at which its running sum passes that quantile of its total, and the total."""
    if on_gpu(matrix):
        return cuda.draw_columns(matrix, rows, quantiles)
    columns, totals = np.empty(len(rows), np.int32), np.empty(len(rows))
    _draw(matrix, rows.astype(np.int64), np.argsort(rows), quantiles, columns, totals)
    return columns, totals


@kernel
def _draw(
    matrix: np.ndarray,
    rows: np.ndarray,
    order: np.ndarray,
    quantiles: np.ndarray,
    columns: np.ndarray,
    totals: np.ndarray,
) -> None:
    running, current, total = np.empty(matrix.shape[1]), -1, 0.0
    for draw in order:
        if rows[draw] != current:
            current, total = rows[draw], 0.0
            for k in range(len(running)):
                total += matrix[current, k]
                running[k] = total
        low, size = 0, len(running)
        while size > 1:
            half = size // 2
            low += half * (running[low + half - 1] <= quantiles[draw] * total)
            size -= half
        columns[draw], totals[draw] = low, total
