"""Number texts in order of first appearance, with a hash table that holds no Python objects."""

from __future__ import annotations

import numpy as np

from bigott.kernels.compiler import kernel

_BASIS, _PRIME, _MIXER = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3), np.uint64(0x9E3779B97F4A7C15)


@kernel
def intern(
    offsets: np.ndarray,
    data: np.ndarray,
    slots: np.ndarray,
    starts: np.ndarray,
    letters: np.ndarray,
    count: int,
    codes: np.ndarray,
) -> int:
    """Set `codes[r]` to the number of the text `data[offsets[r]:offsets[r + 1]]`, and return the new `count`.

    Text c of the `count` known ones is `letters[starts[c]:starts[c + 1]]`. `slots`, of a length that is a power of
    two, holds c + 1 or 0. The caller leaves room in all three for every text to be new.
    """
    mask = len(slots) - 1
    for r in range(len(codes)):
        first, size = offsets[r], offsets[r + 1] - offsets[r]
        hashed = _BASIS
        for b in range(size):
            hashed = (hashed ^ np.uint64(data[np.uint64(first + b)])) * _PRIME
        slot = np.int64((hashed * _MIXER) >> np.uint64(32)) & mask
        while slots[slot]:
            known = starts[slots[slot] - 1]
            if starts[slots[slot]] - known == size:
                b = 0
                while b < size and letters[np.uint64(known + b)] == data[np.uint64(first + b)]:
                    b += 1
                if b == size:
                    break
            slot = (slot + 1) & mask
        if not slots[slot]:
            for b in range(size):
                letters[starts[count] + b] = data[first + b]
            starts[count + 1] = starts[count] + size
            count += 1
            slots[slot] = count
        codes[r] = slots[slot] - 1
    return count
