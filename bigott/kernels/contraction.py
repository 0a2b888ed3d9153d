"""The low-rank pass: a sparse tensor times a narrow factor on all axes but one, for every axis at once."""

import math
from collections.abc import Sequence

import numpy as np

from bigott.kernels.compiler import inline, kernel
from bigott.kernels.cuda import entries as cuda
from bigott.kernels.lanes import WIDTH, add_scaled, load, multiply_add, padded, splat, store

F = np.float32


class Contraction:
    """Accumulates sums[d][i] = sum over entries with i on axis d of x * (outer product of the other factors' rows).

    Entries that share all but their last two indices form a slice. Within a slice an entry costs one row of a factor
    for each of those two axes; the outer products are paid once for each index that the slice touches.

    With `mirror` 1 or -1, each entry also stands for that multiple of itself with the last two indices swapped. Those
    two axes then have one factor.
    """

    def __init__(self, factors: Sequence[np.ndarray], mirror: int = 0) -> None:
        self._mirror = mirror
        self._lengths = [len(factor) for factor in factors]
        self._ranks = [factor.shape[1] for factor in factors]
        width = padded(max(self._ranks[-2:]))
        self._widths = np.array([*self._ranks[:-2], width, width])
        self._rows = np.cumsum([0, *self._lengths])
        self._factors = np.zeros((self._rows[-1], self._widths.max()), F)
        for start, factor in zip(self._rows, factors, strict=False):
            self._factors[start : start + len(factor), : factor.shape[1]] = factor
        sizes = [
            length * math.prod(self._widths) // own for length, own in zip(self._lengths, self._widths, strict=True)
        ]
        self._offsets = np.cumsum([0, *sizes])
        self._sums = np.zeros(self._offsets[-2 if mirror else -1], F)
        self._work = np.zeros((sum(self._lengths[-2:]), width), F)
        self._seen = np.zeros(len(self._work), np.uint8)

    def add(self, indices: np.ndarray, values: np.ndarray) -> None:
        layout = self._rows, self._widths, self._offsets
        _contract(indices, values, self._factors, layout, self._mirror, self._work, self._seen, self._sums)

    def result(self) -> list[np.ndarray]:
        """For each axis, an array of shape (its length, the ranks of the other axes in order)."""
        sums: list[np.ndarray] = []
        for axis, length in enumerate(self._lengths):
            if self._mirror and axis == len(self._lengths) - 1:
                sums.append(self._mirror * sums[-1])
                continue
            block = self._sums[self._offsets[axis] : self._offsets[axis + 1]]
            block = block.reshape(length, *np.delete(self._widths, axis))
            sums.append(block[(slice(None), *map(slice, np.delete(self._ranks, axis)))])
        return sums


def contraction(factors: Sequence[np.ndarray], mirror: int, gpu: bool) -> Contraction | cuda.Contraction:
    return cuda.Contraction(factors, mirror) if gpu else Contraction(factors, mirror)


@kernel
def _contract(
    indices: np.ndarray,
    values: np.ndarray,
    factors: np.ndarray,
    layout: tuple[np.ndarray, np.ndarray, np.ndarray],
    mirror: int,
    work: np.ndarray,
    seen: np.ndarray,
    sums: np.ndarray,
) -> None:
    rows, widths, offsets = layout
    leading, width, stride = len(indices) - 2, work.shape[1], factors.shape[1]
    js, ks = indices[leading], indices[leading + 1]
    split = rows[leading + 1] - rows[leading]  # Rows of `work` from here on belong to the last axis.
    last, sign = (0, F(mirror)) if mirror else (split, F(1))
    lead, core = np.empty(np.prod(widths[:leading]), F), np.empty(width * width, F)
    touched = np.empty(len(work), np.int64)
    start = 0
    while start < len(values):
        stop = _slice_end(indices, start)
        for lane in range(0, width, WIDTH):
            j_base, k_base = rows[leading] * stride + lane, rows[leading + 1] * stride + lane
            for e in range(start, stop):
                j, k, x = js[np.uint64(e)], ks[np.uint64(e)], values[np.uint64(e)]
                _add_row(work, j * width + lane, x, factors, k_base + k * stride)
                _add_row(work, (last + k) * width + lane, sign * x, factors, j_base + j * stride)
        size = _outer(lead, indices, start, factors, rows, widths, -1)
        core[:] = 0
        for t in range(_touch(touched, seen, js[start:stop], ks[start:stop], last, split)):
            row = touched[t]
            at = offsets[leading] + row * size * width  # The sums of the last two axes lie in the order of `work`.
            for r in range(size):
                add_scaled(sums, at + r * width, lead[r], work, row * width, width)
            if leading and row < split:
                for r in range(width):
                    add_scaled(core, r * width, factors[rows[leading] + row, r], work, row * width, width)
            for lane in range(0, width, WIDTH):
                store(work, row * width + lane, splat(0))
        for axis in range(leading):
            size = _outer(lead, indices, start, factors, rows, widths, axis)
            at = offsets[axis] + indices[axis, start] * size * len(core)
            for r in range(size):
                add_scaled(sums, at + r * len(core), lead[r], core, 0, len(core))
        start = stop


@inline
def _add_row(out: np.ndarray, at: int, scale: float, factors: np.ndarray, start: int) -> None:
    store(out, at, multiply_add(splat(scale), load(factors, start), load(out, at)))


@kernel
def _slice_end(indices: np.ndarray, start: int) -> int:
    """Where the leading indices first differ from those at `start`, by galloping through the sorted entries."""
    stop = indices.shape[1]
    for axis in range(len(indices) - 2):
        row, low, jump = indices[axis], start, 1
        while jump:
            if low + jump < stop and row[low + jump] == row[start]:
                low, jump = low + jump, 2 * jump
            else:
                jump //= 2
        stop = low + 1
    return stop


@kernel
def _touch(touched: np.ndarray, seen: np.ndarray, js: np.ndarray, ks: np.ndarray, last: int, split: int) -> int:
    """List the rows of the workspace that a slice has written to, or all rows if it has written to most."""
    count = len(touched) if last else split
    if len(js) >= count:
        for row in range(count):
            touched[row] = row
        return count
    count = 0
    for e in range(len(js)):
        for own in (np.int64(js[e]), np.int64(last + ks[e])):
            if not seen[own]:
                seen[own], touched[count] = 1, own
                count += 1
    for t in range(count):
        seen[touched[t]] = 0
    return count


@kernel
def _outer(
    out: np.ndarray, indices: np.ndarray, e: int, factors: np.ndarray, rows: np.ndarray, widths: np.ndarray, skip: int
) -> int:
    """The outer product of the factor rows of entry e on the leading axes but `skip`. Returns its size."""
    out[0], size = 1, 1
    for axis in range(len(indices) - 2):
        if axis != skip:
            row, rank = rows[axis] + indices[axis, e], widths[axis]
            for a in range(size - 1, -1, -1):
                for r in range(rank - 1, -1, -1):
                    out[a * rank + r] = out[a] * factors[row, r]
            size *= rank
    return size
