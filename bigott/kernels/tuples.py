"""A hash table of index tuples, which finds fibers and entries in tensors of any shape."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from bigott.kernels.compiler import inline, kernel
from bigott.kernels.cuda.entries import TupleFinder

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class TupleTable:
    """Numbers the distinct columns of `indices[axes]`.

    `tuples[:, n]` is the tuple with number n, and `numbers[e]` is the number of column e.
    """

    def __init__(self, indices: np.ndarray, axes: Sequence[int], lengths: Sequence[int]) -> None:
        count, cells = indices.shape[1], math.prod(lengths)
        # Where every possible tuple can have a slot of its own, look-ups need no comparison and keep their locality.
        self._direct = cells <= max(8 * count, 2**16) and cells < 2**31
        self._lengths = np.array(lengths, np.uint64)
        self._slots = np.full(cells if self._direct else 2 << count.bit_length(), -1, np.int32)
        self.numbers = np.empty(count, np.int32)
        rows = np.empty((count, len(axes)), np.int32)
        self._rows = rows[: _insert(indices, np.array(axes), *self._table(rows), self.numbers)].copy()
        self.tuples = np.ascontiguousarray(self._rows.T)

    def __len__(self) -> int:
        return len(self._rows)

    def _table(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
        return self._slots, rows, self._lengths, self._direct

    def finder(self, gpu: bool) -> Callable[[np.ndarray, Sequence[int]], np.ndarray]:
        """`find`, for indices on the GPU or on the host."""
        return TupleFinder(*self._table(self._rows), _GOLDEN) if gpu else self.find

    def find(self, indices: np.ndarray, axes: Sequence[int]) -> np.ndarray:
        """The number of each column of `indices[axes]`, or -1."""
        numbers = np.empty(indices.shape[1], np.int32)
        _find(indices, np.array(axes), *self._table(self._rows), numbers)
        return numbers


@kernel
def _home_slots(indices: np.ndarray, axes: np.ndarray, lengths: np.ndarray, direct: bool, size: int) -> np.ndarray:
    keys = np.zeros(indices.shape[1], np.uint64)
    for d in range(len(axes)):
        row, radix = indices[axes[d]], lengths[d] if direct else _GOLDEN
        for e in range(len(keys)):
            keys[e] = keys[e] * radix + np.uint64(row[e])
    if not direct:
        for e in range(len(keys)):
            keys[e] = (((keys[e] ^ (keys[e] >> np.uint64(32))) * _GOLDEN) >> np.uint64(32)) & np.uint64(size - 1)
    return keys


@inline
def _probe(indices: np.ndarray, axes: np.ndarray, e: int, slots: np.ndarray, rows: np.ndarray, slot: int) -> int:
    """The slot that holds tuple e, or the empty one where it would go."""
    while slots[slot] >= 0:
        same = True
        for d in range(len(axes)):
            same &= rows[slots[slot], d] == indices[axes[d], e]
        if same:
            break
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@kernel
def _insert(
    indices: np.ndarray,
    axes: np.ndarray,
    slots: np.ndarray,
    rows: np.ndarray,
    lengths: np.ndarray,
    direct: bool,
    numbers: np.ndarray,
) -> int:
    homes, count = _home_slots(indices, axes, lengths, direct, len(slots)), 0
    for e in range(len(homes)):
        slot = np.int64(homes[e]) if direct else _probe(indices, axes, e, slots, rows, np.int64(homes[e]))
        if slots[slot] < 0:
            slots[slot] = count
            for d in range(len(axes)):
                rows[count, d] = indices[axes[d], e]
            count += 1
        numbers[e] = slots[slot]
    return count


@kernel
def _find(
    indices: np.ndarray,
    axes: np.ndarray,
    slots: np.ndarray,
    rows: np.ndarray,
    lengths: np.ndarray,
    direct: bool,
    numbers: np.ndarray,
) -> None:
    homes = _home_slots(indices, axes, lengths, direct, len(slots))
    # A loop without branches lets the misses in cache overlap.
    for e in range(len(homes)):
        numbers[e] = slots[homes[e]]
    if not direct:
        for e in range(len(homes)):
            if numbers[e] >= 0:
                numbers[e] = slots[_probe(indices, axes, e, slots, rows, np.int64(homes[e]))]
