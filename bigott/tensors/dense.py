"""Dense tensors held in memory."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from bigott.tensors.base import Tensor, ValueSummary
from bigott.tensors.chunk import CHUNK_ENTRIES, Chunk, compact


class DenseTensor(Tensor):
    """A finite floating-point array. Its chunks are runs of cells with the zeros left out."""

    in_memory = True

    def __init__(self, array: np.ndarray, ids: Sequence[np.ndarray | None] | None = None) -> None:
        self._array = np.ascontiguousarray(array)
        self.shape, self._ids = array.shape, ids
        cells = self._array.reshape(-1)
        self._runs = [cells[start : start + CHUNK_ENTRIES] for start in range(0, len(cells), CHUNK_ENTRIES)]

    @cached_property
    def chunk_sizes(self) -> tuple[int, ...]:
        return tuple(int(np.count_nonzero(run != 0)) for run in self._runs)

    @cached_property
    def summary(self) -> ValueSummary:
        summary = ValueSummary()
        for run, size in zip(self._runs, self.chunk_sizes, strict=True):
            summary |= ValueSummary.of(run if size == len(run) else run[run != 0])
        return summary

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr((self.shape, self._array.dtype.str)).encode())
        digest.update(self._array.data)
        return digest.hexdigest()

    def chunk(self, number: int) -> Chunk:
        cells = np.flatnonzero(self._runs[number] != 0)
        indices = np.array(np.unravel_index(cells + number * CHUNK_ENTRIES, self.shape), np.int32)
        return Chunk(indices, compact(self._runs[number][cells]))

    def ids(self, axis: int) -> np.ndarray | None:
        return self._ids[axis] if self._ids else None

    def to_dense(self) -> np.ndarray:
        return self._array


def as_column(vector: Tensor) -> DenseTensor:
    """A tensor with one axis as a table with one feature."""
    return DenseTensor(vector.to_dense()[:, None], [vector.ids(0), None])
