"""Triplet tensors with some entries or some items left out, read through the whole tensor's chunks."""

import hashlib
from collections.abc import Iterable
from functools import cached_property, partial

import numpy as np

from bigott.execution.passes import Passes
from bigott.tensors.base import Tensor, ValueSummary
from bigott.tensors.chunk import Chunk


class _View(Tensor):
    """`numbers` are sorted, and say what is in the view."""

    def __init__(self, whole: Tensor, numbers: np.ndarray) -> None:
        self.shape, self.antisymmetric, self.in_memory = whole.shape, whole.antisymmetric, whole.in_memory
        self.kind, self.axes = whole.kind, whole.axes
        self._whole, self._numbers = whole, numbers

    @property
    def chunk_sizes(self) -> tuple[int, ...]:
        return self._whole.chunk_sizes

    @property
    def summary(self) -> ValueSummary:
        return self._whole.summary

    @cached_property
    def fingerprint(self) -> str:
        head = repr((self._whole.fingerprint, self.shape, self.chunk_sizes)).encode()
        return hashlib.sha256(head + self._numbers.tobytes()).hexdigest()

    def ids(self, axis: int) -> None:
        return None


class Subset(_View):
    """The entries that have the given numbers, or with `others` the rest."""

    def __init__(self, whole: Tensor, numbers: np.ndarray, others: bool = False) -> None:
        super().__init__(whole, numbers)
        self._others, self._starts = others, np.cumsum([0, *whole.chunk_sizes])
        self._firsts = np.searchsorted(numbers, self._starts)

    @property
    def chunk_sizes(self) -> tuple[int, ...]:
        listed = np.diff(self._firsts)
        return tuple((np.diff(self._starts) - listed if self._others else listed).tolist())

    def chunk(self, number: int) -> Chunk:
        chunk = self._whole.chunk(number)
        kept = np.full(len(chunk), self._others)
        kept[self._numbers[self._firsts[number] : self._firsts[number + 1]] - self._starts[number]] = not self._others
        return Chunk(np.compress(kept, chunk.indices, axis=1), chunk.values[kept])


class _Renumbered(_View):
    """Only the items with the given positions. Their order stays, and so does that of the entries."""

    def __init__(self, whole: Tensor, numbers: np.ndarray) -> None:
        super().__init__(whole, numbers)
        self.shape, self._places = (len(numbers),) * 3, np.zeros(whole.shape[0], np.int32)
        self._places[numbers] = np.arange(len(numbers))

    def chunk(self, number: int) -> Chunk:
        chunk = self._whole.chunk(number)
        return Chunk(self._places[chunk.indices], chunk.values)


def without_absentees(tensor: Tensor, kept: np.ndarray, passes: Passes) -> tuple[Tensor, np.ndarray]:
    """The tensor on the items that are in some answer or among `kept`, and their positions."""
    (parts,) = passes.run([(tensor, partial(_present, tensor.shape[0]))])
    positions = np.union1d(np.flatnonzero(np.any(parts, axis=0)), kept)
    return tensor if len(positions) == tensor.shape[0] else _Renumbered(tensor, positions), positions


def _present(items: int, chunks: Iterable[Chunk]) -> np.ndarray:
    present = np.zeros(items, bool)
    for chunk in chunks:
        for row in chunk.indices:
            present[row] = True
    return present
