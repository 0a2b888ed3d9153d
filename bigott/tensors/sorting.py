"""Put COO entries in canonical form: sorted, unique and non-zero."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from bigott.tensors.chunk import Chunk, compact


def sort_order(rows: Sequence[np.ndarray] | np.ndarray, lengths: Sequence[int]) -> np.ndarray:
    """The stable order that sorts index tuples, first row first, for shapes of any size."""
    count = len(rows[0])
    widths = [(int(length) - 1).bit_length() for length in lengths]
    position_bits = max(count - 1, 1).bit_length()
    if sum(widths) + position_bits > 63:
        return np.lexsort(np.stack(list(rows)[::-1]))
    # A plain sort of keys that end in their own position is several times faster than an argsort.
    keys = np.zeros_like(rows[0], dtype=np.int64)
    for row, width in zip(rows, widths, strict=True):
        keys <<= width
        keys |= row
    keys <<= position_bits
    keys |= np.arange(count)
    keys.sort()
    keys &= (1 << position_bits) - 1
    return keys


def run_starts(indices: np.ndarray) -> np.ndarray:
    """For sorted index tuples, whether each differs from the one before."""
    starts = np.ones(indices.shape[1], dtype=bool)
    starts[1:] = (indices[:, 1:] != indices[:, :-1]).any(axis=0)
    return starts


def canonical(indices: np.ndarray, values: np.ndarray, shape: Sequence[int]) -> Chunk:
    """Sort the entries, add up repeats in float64, and leave out zeros."""
    order = sort_order(indices, shape)
    indices = np.take(indices.astype(np.int32, copy=False), order, axis=1)
    starts = run_starts(indices)
    sums = np.bincount(np.cumsum(starts) - 1, weights=values[order])
    kept = sums != 0
    return Chunk(np.take(indices, np.flatnonzero(starts)[kept], axis=1), compact(sums[kept]))


def fold_triplets(anchor: np.ndarray, closer: np.ndarray, farther: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Indices and signs of answers in the kept half of an antisymmetric tensor. Equal options get the sign 0."""
    indices = np.stack([anchor, np.minimum(closer, farther), np.maximum(closer, farther)])
    return indices, (closer < farther).astype(np.int8) - (closer > farther)
