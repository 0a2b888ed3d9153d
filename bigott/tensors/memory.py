"""Sparse tensors held in memory."""

import hashlib
from collections.abc import Sequence
from functools import cached_property, reduce
from operator import or_

import numpy as np

from bigott.tensors.base import Tensor, ValueSummary
from bigott.tensors.chunk import CHUNK_ENTRIES, Chunk


class SparseTensor(Tensor):
    """Canonical entries, cut into chunks."""

    in_memory = True

    def __init__(
        self,
        entries: Chunk,
        shape: Sequence[int],
        *,
        ids: Sequence[np.ndarray | None] | None = None,
        antisymmetric: bool = False,
        kind: str | None = None,
        axes: str | None = None,
        chunk_entries: int = CHUNK_ENTRIES,
    ) -> None:
        self.shape = tuple(int(length) for length in shape)
        self.antisymmetric, self.kind, self.axes = antisymmetric, kind, axes
        self._ids = ids
        self._chunks = [entries[start : start + chunk_entries] for start in range(0, len(entries), chunk_entries)]

    @property
    def chunk_sizes(self) -> tuple[int, ...]:
        return tuple(map(len, self._chunks))

    @cached_property
    def summary(self) -> ValueSummary:
        return reduce(or_, (ValueSummary.of(chunk.values) for chunk in self._chunks), ValueSummary())

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr((self.shape, self.antisymmetric)).encode())
        for chunk in self._chunks:
            digest.update(chunk.indices.tobytes())
            digest.update(chunk.values.tobytes())
        return digest.hexdigest()

    def chunk(self, number: int) -> Chunk:
        return self._chunks[number]

    def ids(self, axis: int) -> np.ndarray | None:
        return self._ids[axis] if self._ids else None


class ZeroTensor(SparseTensor):
    """Stands for a tensor without entries. It has one empty chunk, so that every pass gives a result."""

    def __init__(self, like: Tensor) -> None:
        empty = Chunk(np.empty((like.order, 0), np.int32), np.empty(0, np.float32))
        super().__init__(empty, like.shape, ids=[like.ids(axis) for axis in range(like.order)])
        self._chunks = [empty]
