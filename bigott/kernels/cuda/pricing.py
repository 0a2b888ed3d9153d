"""The GPU forms of the primitives on exact costs."""

from typing import Any

import numpy as np

from bigott.kernels.cuda.launch import blocks, launch, upload, zeros


def cheapest_columns(
    costs: Any, own: np.ndarray, prices: tuple[np.ndarray, np.ndarray], turns: np.ndarray, out: np.ndarray
) -> None:
    vectors, columns = (upload(vector, float) for vector in (own, *prices, turns)), upload(out, np.int32)
    launch("cheapest", blocks(len(costs)), costs, *costs.shape, *vectors, out.shape[1], columns)
    out[...] = columns.get()


def paired_distances(
    source: Any, target: Any, weights: np.ndarray, rows: np.ndarray, columns: np.ndarray, squared: bool
) -> np.ndarray:
    fibers, sums = (upload(array, float) for array in (source, target, weights)), zeros(len(rows), float)
    pairs = upload(rows, np.int64), upload(columns, np.int64), len(rows)
    launch("paired_distances", blocks(len(rows)), *fibers, len(weights), *pairs, np.int32(squared), sums)
    return sums.get()
