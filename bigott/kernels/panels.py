"""Products that keep a panel of 32 output columns in registers."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from bigott.kernels.compiler import inline, kernel
from bigott.kernels.cuda import entries as cuda
from bigott.kernels.lanes import WIDTH, distance, load, multiply, multiply_add, splat, store
from bigott.kernels.placement import on_gpu
from bigott.kernels.threads import over_rows

F = np.float32
PANEL = 4 * WIDTH


def unfolded_product(
    unfolding: csr_array, fibers: np.ndarray, matrices: Sequence[np.ndarray], columns: np.ndarray
) -> np.ndarray:
    """out[c, i] = sum over f of unfolding[i, f] * product over d of matrices[d][fibers[d, f], columns[d, c]].

    The result comes transposed, so that a second call can multiply by the other side's unfolding.
    """
    if any(map(on_gpu, matrices)):
        return cuda.unfolded_product(unfolding, fibers, matrices, columns)
    out = np.empty((columns.shape[1], unfolding.shape[0]), F)
    arrays = unfolding.indptr, unfolding.indices, unfolding.data
    stacked = tuple(np.ascontiguousarray(matrix, F) for matrix in matrices)
    work = (unfolding.nnz * len(matrices) / 4 + len(out.T)) * len(out)
    over_rows(lambda r: _unfolded_product(*arrays, fibers, stacked, columns[:, r].copy(), out[r]), len(out), work)
    return out


@inline
def _write_transposed(out: np.ndarray, first: int, tile: np.ndarray, start: int, rows: int) -> None:
    for c in range(min(PANEL, len(out) - first)):
        line = out[first + c, start : start + rows]
        for i in range(rows):
            line[i] = tile[i, c]


@kernel
def _unfolded_product(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    fibers: np.ndarray,
    matrices: tuple[np.ndarray, ...],
    columns: np.ndarray,
    out: np.ndarray,
) -> None:
    longest = 0
    for matrix in matrices:
        longest = max(longest, len(matrix))
    panels, tile = np.zeros((len(matrices), longest, PANEL), F), np.empty((128, PANEL), F)
    for first in range(0, len(out), PANEL):
        for d in range(len(matrices)):
            _gather(matrices[d], columns[d, first : first + PANEL], panels[d])
        for start in range(0, out.shape[1], len(tile)):
            rows = min(len(tile), out.shape[1] - start)
            for i in range(rows):
                s0 = s1 = s2 = s3 = splat(0)
                for e in range(indptr[start + i], indptr[start + i + 1]):
                    f = np.uint64(indices[np.uint64(e)])
                    x0 = x1 = x2 = x3 = splat(data[np.uint64(e)])
                    for d in range(1, len(matrices)):
                        at = (d * longest + fibers[d, f]) * PANEL
                        x0, x1 = multiply(x0, load(panels, at)), multiply(x1, load(panels, at + 8))
                        x2, x3 = multiply(x2, load(panels, at + 16)), multiply(x3, load(panels, at + 24))
                    at = fibers[0, f] * PANEL
                    s0, s1 = multiply_add(x0, load(panels, at), s0), multiply_add(x1, load(panels, at + 8), s1)
                    s2, s3 = multiply_add(x2, load(panels, at + 16), s2), multiply_add(x3, load(panels, at + 24), s3)
                _put(tile, i, s0, s1, s2, s3)
            _write_transposed(out, first, tile, start, rows)


@inline
def _put(tile: np.ndarray, row: int, s0: object, s1: object, s2: object, s3: object) -> None:
    store(tile, row * PANEL, s0)
    store(tile, row * PANEL + 8, s1)
    store(tile, row * PANEL + 16, s2)
    store(tile, row * PANEL + 24, s3)


@kernel
def _gather(matrix: np.ndarray, columns: np.ndarray, panel: np.ndarray) -> None:
    consecutive = len(columns) == PANEL
    for c in range(len(columns)):
        consecutive &= columns[c] == columns[0] + c
    for j in range(len(matrix)):
        if consecutive:
            at = j * matrix.shape[1] + columns[0]
            _put(panel, j, load(matrix, at), load(matrix, at + 8), load(matrix, at + 16), load(matrix, at + 24))
        else:
            for c in range(len(columns)):
                panel[j, c] = matrix[j, np.uint64(columns[c])]


def absolute_distances(source: np.ndarray, target: np.ndarray, gpu: bool = False) -> np.ndarray:
    """out[i, k] = sum over m of |source[m, i] - target[m, k]|."""
    if gpu:
        return cuda.absolute_distances(source, target)
    out = np.empty((source.shape[1], target.shape[1]), F)
    rows, target = np.ascontiguousarray(source.T, F), np.ascontiguousarray(target, F)
    over_rows(lambda r: _absolute_distances(rows[r], target, out[r]), len(out), out.size * len(target) / 8)
    return out


@kernel
def _absolute_distances(source: np.ndarray, target: np.ndarray, out: np.ndarray) -> None:
    panel, tile, one = np.zeros((len(target), PANEL), F), np.empty((2, PANEL), F), splat(1)
    for first in range(0, out.shape[1], PANEL):
        count = min(PANEL, out.shape[1] - first)
        _gather(target, np.arange(first, first + count).astype(np.int32), panel)
        for i in range(0, len(out), 2):
            upper, lower = source[i], source[min(i + 1, len(out) - 1)]
            s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = splat(0)
            for m in range(len(upper)):
                x, z, at = splat(upper[m]), splat(lower[m]), m * PANEL
                y0, y1, y2, y3 = load(panel, at), load(panel, at + 8), load(panel, at + 16), load(panel, at + 24)
                s0, t0 = multiply_add(one, distance(x, y0), s0), multiply_add(one, distance(z, y0), t0)
                s1, t1 = multiply_add(one, distance(x, y1), s1), multiply_add(one, distance(z, y1), t1)
                s2, t2 = multiply_add(one, distance(x, y2), s2), multiply_add(one, distance(z, y2), t2)
                s3, t3 = multiply_add(one, distance(x, y3), s3), multiply_add(one, distance(z, y3), t3)
            _put(tile, 0, s0, s1, s2, s3)
            _put(tile, 1, t0, t1, t2, t3)
            for r in range(min(2, len(out) - i)):
                line = out[i + r, first : first + count]
                for c in range(count):
                    line[c] = tile[r, c]
