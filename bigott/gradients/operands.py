"""A problem's tensors in the forms that routes work on, each made once."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from typing import TypeVar

import numpy as np

from bigott.execution.passes import Passes
from bigott.gradients.fibers import Fibers
from bigott.gradients.strategy import Strategy
from bigott.losses import ValueMap
from bigott.problem import Problem
from bigott.tensors.base import Tensor
from bigott.tensors.chunk import Chunk, concatenate
from bigott.tensors.memory import SparseTensor

T = TypeVar("T")


class Operands:
    def __init__(self, problem: Problem, strategy: Strategy, passes: Passes) -> None:
        self.problem, self.strategy, self.passes = problem, strategy, passes
        self.array = cache(self._array)
        self.mapped = cache(self._mapped)
        self.fibers = cache(self._fibers)
        self.distinct_axes = cache(self._distinct_axes)

    @cached_property
    def sides(self) -> tuple[Tensor, ...]:
        """The tensors to pass over. They are read into memory if the strategy holds them there as entries."""
        if self.strategy.form != "sparse":
            return self.problem.sides
        return tuple(tensor if isinstance(tensor, SparseTensor) else _loaded(tensor) for tensor in self.problem.sides)

    def _array(self, side: int) -> np.ndarray:
        return self.sides[side].to_dense()

    def _mapped(self, side: int, function: ValueMap) -> np.ndarray:
        return function(self.array(side)).astype(np.float32, copy=False)

    def entries(self, side: int) -> Chunk:
        """All of one side's entries, implied ones included."""
        return concatenate(list(self.sides[side].with_implied(self.sides[side].chunks())))

    def _fibers(self, side: int, axis: int) -> Fibers:
        return Fibers.of(self.entries(side), self.sides[side].shape, axis)

    def over_blocks(self, function: Callable[[Iterator[tuple[Chunk, Chunk]]], T]) -> list[T]:
        """What `function` makes of pairs of blocks of entries, in which every source entry meets every target entry."""
        task = _BlockPairs(function, *self.sides, self.strategy.block)
        return self.passes.run([(self.sides[0], task)])[0]

    def _distinct_axes(self, name: str) -> dict[int, int]:
        """The axes of a plan whose gains differ, each with the number of axes that have the same."""
        axes = [axis for axis, letter in enumerate(self.problem.axes) if letter == name]
        counts = dict.fromkeys(axes, 1)
        for first, second in itertools.combinations(axes, 2):
            if first in counts and second in counts and self._interchangeable(first, second):
                counts[first] += counts.pop(second)
        return counts

    def _interchangeable(self, first: int, second: int) -> bool:
        if all(tensor.antisymmetric for tensor in self.sides):
            return first == self.sides[0].order - 2 and self.problem.loss.built_in
        if self.strategy.form == "dense":
            arrays = (self.mapped(side, standard) for side, standard in enumerate(self.problem.loss.maps))
            return all(_symmetric_array(array, first, second) for array in arrays)
        return self.strategy.form == "sparse" and all(_symmetric_entries(self.entries(side), first, second) for side in (0, 1))


class _BlockPairs:
    def __init__(
        self, function: Callable[[Iterator[tuple[Chunk, Chunk]]], T], source: Tensor, target: Tensor, size: int
    ) -> None:
        self.function, self.source, self.target, self.size = function, source, target, size

    def __call__(self, chunks: Iterable[Chunk]) -> object:
        return self.function(
            (source_block, target_block)
            for source_block in _blocks(self.source.with_implied(chunks), self.size)
            for target_block in _blocks(self.target.with_implied(self.target.chunks()), self.size)
        )


def _blocks(chunks: Iterable[Chunk], size: int) -> Iterator[Chunk]:
    held: list[Chunk] = []
    for chunk in chunks:
        for start in range(0, len(chunk), size):
            piece = chunk if len(chunk) <= size else chunk[start : start + size]
            if sum(map(len, held)) + len(piece) > size:
                block, held = concatenate(held), []
                yield block
            held.append(piece)
    if held:
        yield concatenate(held)


def _loaded(tensor: Tensor) -> SparseTensor:
    return SparseTensor(concatenate(list(tensor.chunks())), tensor.shape, antisymmetric=tensor.antisymmetric)


def _symmetric_array(array: np.ndarray, first: int, second: int) -> bool:
    """Whether an array of values up to 1 is symmetric to float32's precision."""
    pair = np.moveaxis(array, (first, second), (0, 1))
    bands = (slice(start, start + 128) for start in range(0, len(pair), 128))
    return all(abs(pair[band, band.start :] - pair[band.start :, band].swapaxes(0, 1)).max() <= 2e-7 for band in bands)


def _symmetric_entries(entries: Chunk, first: int, second: int) -> bool:
    """Compares a 64-bit digest of the entries with that of their transpose, which needs no sort."""
    swapped = list(range(len(entries.indices)))
    swapped[first], swapped[second] = second, first
    digests = []
    for axes in range(len(swapped)), swapped:
        keys = entries.values.astype(np.float64).view(np.uint64)
        for axis in axes:
            keys = (keys + entries.indices[axis].astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
            keys ^= keys >> np.uint64(29)
        digests.append(keys.sum())
    return bool(digests[0] == digests[1])
