"""Dense tensors held in memory."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from operator import or_

import numpy as np

from bigott.kernels.threads import over_rows
from bigott.tensors.base import Tensor, ValueSummary
from bigott.tensors.chunk import Chunk, compact

RUN_CELLS = 2**18
"""Fewer than a store's chunk holds: runs cost nothing to read, and those in use take room that dense plans need."""


class DenseTensor(Tensor):
    """A finite floating-point array. Its chunks are runs of cells with the zeros left out."""

    in_memory = True

    def __init__(self, array: np.ndarray, ids: Sequence[np.ndarray | None] | None = None) -> None:
        self._array = np.ascontiguousarray(array)
        self.shape, self._ids = array.shape, ids
        self._runs = _runs(self._array)

    @cached_property
    def chunk_sizes(self) -> tuple[int, ...]:
        return tuple(over_runs(lambda run: int(np.count_nonzero(run != 0)), self._array))

    @cached_property
    def summary(self) -> ValueSummary:
        return reduce(or_, over_runs(_summary, self._array), ValueSummary())

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr((self.shape, self._array.dtype.str)).encode())
        digest.update(self._array.data)
        return digest.hexdigest()

    def chunk(self, number: int) -> Chunk:
        cells = np.flatnonzero(self._runs[number] != 0)
        indices = np.array(np.unravel_index(cells + number * RUN_CELLS, self.shape), np.int32)
        return Chunk(indices, compact(self._runs[number][cells]))

    def ids(self, axis: int) -> np.ndarray | None:
        return self._ids[axis] if self._ids else None

    def to_dense(self) -> np.ndarray:
        return self._array


def _runs(array: np.ndarray) -> list[np.ndarray]:
    cells = array.reshape(-1)
    return [cells[start : start + RUN_CELLS] for start in range(0, len(cells), RUN_CELLS)]


def over_runs[T](function: Callable[[np.ndarray], T], array: np.ndarray) -> list[T]:
    """What a function makes of each run of an array's cells, in threads."""
    runs = _runs(array)
    parts = over_rows(lambda some: list(map(function, runs[some])), len(runs), array.size)
    return [outcome for part in parts for outcome in part]


def _summary(run: np.ndarray) -> ValueSummary:
    kept = run != 0
    return ValueSummary.of(run if kept.all() else run[kept])


def as_column(vector: Tensor) -> DenseTensor:
    """A tensor with one axis as a table with one feature."""
    return DenseTensor(vector.to_dense()[:, None], [vector.ids(0), None])
