"""Put COO entries in canonical form: sorted, unique and non-zero."""

from collections.abc import Sequence

import numpy as np

from bigott.tensors.chunk import Chunk, compact


def _packed_order(rows: Sequence[np.ndarray], widths: Sequence[int], position_bits: int) -> np.ndarray:
    # A plain sort of keys that end in their own position is several times faster than an argsort.
    keys = rows[0].astype(np.int64)
    for row, width in zip(rows[1:], widths[1:], strict=True):
        keys <<= width
        keys |= row
    keys <<= position_bits
    keys |= np.arange(len(keys), dtype=np.uint32)
    keys.sort()
    keys &= (1 << position_bits) - 1
    return keys


def sort_order(rows: Sequence[np.ndarray] | np.ndarray, lengths: Sequence[int]) -> np.ndarray:
    """The stable order that sorts index tuples, first row first, for shapes of any size."""
    widths = [(int(length) - 1).bit_length() for length in lengths]
    position_bits = max(len(rows[0]) - 1, 1).bit_length()
    if position_bits > 32 or max(widths) + position_bits > 63:
        return np.lexsort(np.stack(list(rows)[::-1]))
    # Sort by the last rows that fit in one key, and then, stably, by the rows before them.
    split = next(axis for axis in range(len(widths)) if sum(widths[axis:]) + position_bits <= 63)
    order = _packed_order(list(rows[split:]), widths[split:], position_bits)
    return order[sort_order([row[order] for row in rows[:split]], lengths[:split])] if split else order


def run_starts(indices: np.ndarray) -> np.ndarray:
    """For sorted index tuples, whether each differs from the one before."""
    starts = np.ones(indices.shape[1], dtype=bool)
    starts[1:] = (indices[:, 1:] != indices[:, :-1]).any(axis=0)
    return starts


def merge_repeats(indices: np.ndarray, values: np.ndarray, shape: Sequence[int]) -> Chunk:
    """Sort the entries and add up repeats in float64. Zeros stay."""
    order = sort_order(indices, shape)
    indices, values = np.take(indices.astype(np.int32, copy=False), order, axis=1), np.take(values, order)
    del order
    starts = run_starts(indices)
    if starts.all():
        return Chunk(indices, compact(values))
    firsts, repeats = np.flatnonzero(starts), np.flatnonzero(~starts)
    sums = np.take(values, firsts).astype(np.float64, copy=False)
    # Before the n-th repeat come n other repeats, and the rest are firsts, the last of which it joins.
    with np.errstate(over="ignore", invalid="ignore"):
        np.add.at(sums, repeats - np.arange(1, len(repeats) + 1), np.take(values, repeats).astype(np.float64))
    return Chunk(np.take(indices, firsts, axis=1), compact(sums))


def without_zeros(entries: Chunk) -> Chunk:
    kept = entries.values != 0
    return entries if kept.all() else Chunk(np.compress(kept, entries.indices, axis=1), entries.values[kept])


def canonical(indices: np.ndarray, values: np.ndarray, shape: Sequence[int]) -> Chunk:
    """Sort the entries, add up repeats in float64, and leave out zeros."""
    return without_zeros(merge_repeats(indices, values, shape))


def fold_triplets(anchor: np.ndarray, closer: np.ndarray, farther: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Indices and signs of answers in the kept half of an antisymmetric tensor. Equal options get the sign 0."""
    indices = np.stack([anchor, np.minimum(closer, farther), np.maximum(closer, farther)])
    return indices, (closer < farther).astype(np.int8) - (closer > farther)
