"""What routes work on: a term's two tensors, held as its strategy says."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from bigott.execution.passes import Passes
from bigott.kernels.placement import batch_cells, on_gpu
from bigott.kernels.threads import check_stop
from bigott.losses.expansion import Expansion, expand
from bigott.losses.maps import ValueMap
from bigott.objectives.fibers import unfold
from bigott.objectives.footprint import EXPANDED_BLOCKS, Footprint
from bigott.objectives.operand import Operand, Sums, contract
from bigott.objectives.strategy import Form, Strategy
from bigott.objectives.workload import Workload
from bigott.plans.base import Plan
from bigott.plans.sparse import SparsePlan
from bigott.problem.posed import Comparison
from bigott.tensors.base import Tensor
from bigott.tensors.chunk import Chunk, concatenate
from bigott.tensors.points.tensor import PointTensor


class Operands:
    def __init__(self, term: Comparison, strategy: Strategy, passes: Passes) -> None:
        if term.points:
            term = term.between(
                *(side.matrix(passes) if isinstance(side, PointTensor) else side for side in term.sides)
            )
        self.term, self.strategy, self.passes = term, strategy, passes
        self.sides = [Operand(tensor, strategy.form, passes, strategy.gpu) for tensor in term.sides]
        whole = strategy.form is Form.ARRAYS and "sparse" not in (strategy.soft, strategy.sharp)
        # Where no zero is skipped, values can count from their mean, which no offset changes. Sides that overlap only
        # in part have different means for the same items.
        if whole and term.loss.name == "square" and term.balanced:
            self.term = replace(term, loss=term.loss.about([float(own.mean(dtype=float)) for own in self.arrays]))
        self._leading: dict[str, np.ndarray] = {}
        self._counts: dict[tuple[str, bool], dict[int, int]] = {}
        for side in self.sides:
            passes.allow(side.tensor, strategy.cache, strategy.resident)

    @property
    def arrays(self) -> list[np.ndarray]:
        """Both sides, where their losses are worked out. A user's function takes only the host's."""
        return [side.held if self.term.loss.built_in else side.array for side in self.sides]

    def workload(self, plans: Mapping[str, Plan]) -> Workload:
        """One worker's, on these very plans."""
        entries = {name: plan.matrix.nnz for name, plan in plans.items() if isinstance(plan, SparsePlan)}
        return Workload(Footprint(self.term, 1), self.strategy.form, self.strategy.block, self.strategy.spare, entries)

    def taken_as(self, term: Comparison, strategy: Strategy) -> Operands:
        """The same tensors, and the forms made of them, under another loss or another route."""
        other = copy(self)
        other.term, other.strategy = term, strategy
        return other

    @property
    def expanded(self) -> Operands | None:
        """The same with a short list of products for the loss, or None if it turns out that none fits the values."""
        return self._expanded if self.term.expandable else self

    @property
    def expands_closely(self) -> bool:
        return not self.term.expandable or (self._expansion is not None and not self._expansion.sketched)

    @cached_property
    def _expansion(self) -> Expansion | None:
        return expand(self.term.loss, [side.sample() for side in self.sides])

    @cached_property
    def _expanded(self) -> Operands | None:
        if (expansion := self._expansion) is None:
            return None
        if self.strategy.form is Form.ARRAYS:
            self.sides[0].look_up(expansion.source)
            self.sides[1].look_up(expansion.target)
        loss = self.term.loss.with_products(list(zip(expansion.source, expansion.target, strict=True)))
        strategy = replace(self.strategy, block=self.strategy.block // EXPANDED_BLOCKS)
        return self.taken_as(replace(self.term, loss=loss), strategy)

    def contract(
        self, maps: Sequence[Sequence[ValueMap]], factors: Sequence[Sequence[np.ndarray]], axes: Sequence[int]
    ) -> list[list[Sums]]:
        """`operand.contract` on both sides."""
        return contract(list(zip(self.sides, maps, factors, strict=True)), axes)

    @cached_property
    def item_weights(self) -> list[list[np.ndarray]]:
        """For each side and axis, the items' weights as a column with a mean of 1."""
        sides = (self.term.weights(side) for side in (0, 1))
        return [[(vector / vector.mean()).astype(np.float32)[:, None] for vector in side] for side in sides]

    @cached_property
    def item_sums(self) -> list[list[Sums]]:
        """For each side, the weighted sum of each item's values and that of their squares, in the loss's own units."""
        maps = [(function, replace(function, power=2)) for function in self.term.loss.maps]
        return self.contract(maps, self.item_weights, range(len(self.term.axes)))

    def over_blocks[T](self, function: Callable[[Iterator[tuple[Chunk, Chunk]]], T]) -> list[T]:
        """What `function` makes of pairs of blocks in which every source entry meets every target entry."""
        source, target = (side.tensor for side in self.sides)
        return self.passes.run([(source, _BlockPairs(function, source, target, self.strategy.block))])[0]

    def leading(self, name: str) -> np.ndarray:
        """Directions in which the source varies most over a plan's items, from one pass against random factors."""
        if name not in self._leading:
            rng, rank, source = np.random.default_rng(0), self.strategy.size, self.sides[0]
            drawn = {
                letter: rng.standard_normal((own.shape[0], rank), np.float32)
                for letter, own in self.term.polytopes.items()
            }
            job = source, self.term.loss.maps[:1], [drawn[letter] for letter in self.term.axes]
            ((sums,),) = contract([job], list(self.distinct_axes(name)))
            sketch = np.hstack([unfold(array, 0) for array in sums.values()])
            self._leading[name] = np.linalg.svd(sketch - sketch.mean(0), full_matrices=False)[0][:, : rank // 2]
        return self._leading[name]

    def distinct_axes(self, name: str, exactly: bool = False) -> dict[int, int]:
        """The axes of a plan whose gains differ, each with the number of axes that have the same.

        Unless `exactly`, differences that float32 would lose do not count.
        """
        if (name, exactly) not in self._counts:
            axes = [axis for axis, letter in enumerate(self.term.axes) if letter == name]
            counts = self._counts[name, exactly] = dict.fromkeys(axes, 1)
            for first, second in itertools.combinations(axes, 2):
                if first in counts and second in counts and self._interchangeable(first, second, exactly):
                    counts[first] += counts.pop(second)
        return self._counts[name, exactly]

    def _interchangeable(self, first: int, second: int, exactly: bool) -> bool:
        term, form = self.term, self.strategy.form
        if all(tensor.antisymmetric for tensor in term.sides):
            return first == len(term.axes) - 2 and term.loss.built_in
        if form is Form.ARRAYS and exactly:
            return all(_symmetric_array(side.held, first, second, 0.0) for side in self.sides)
        if form is Form.ARRAYS:
            arrays = (side.mapped(standard) for side, standard in zip(self.sides, term.loss.maps, strict=True))
            return all(_symmetric_array(array, first, second, 2e-7) for array in arrays)
        jobs = [(side.tensor, partial(_asymmetry, first, second, side.tensor.antisymmetric)) for side in self.sides]
        return not any(sum(parts) % 2**64 for parts in self.passes.run(jobs))


class _BlockPairs[T]:
    def __init__(
        self, function: Callable[[Iterator[tuple[Chunk, Chunk]]], T], source: Tensor, target: Tensor, size: int
    ) -> None:
        self.function, self.source, self.target, self.size = function, source, target, size

    def __call__(self, chunks: Iterable[Chunk]) -> Any:
        return self.function(
            (source_block, target_block)
            for source_block in blocks(self.source.with_implied(chunks), self.size)
            for target_block in blocks(self.target.with_implied(self.target.chunks()), self.size)
        )


def blocks(chunks: Iterable[Chunk], size: int) -> Iterator[Chunk]:
    waiting: list[Chunk] = []
    for chunk in chunks:
        check_stop()
        for start in range(0, len(chunk), size):
            piece = chunk if len(chunk) <= size else chunk[start : start + size]
            if sum(map(len, waiting)) + len(piece) > size:
                block, waiting = concatenate(waiting), []
                yield block
            waiting.append(piece)
    if waiting:
        yield concatenate(waiting)


def _symmetric_array(array: np.ndarray, first: int, second: int, tolerance: float) -> bool:
    pair = np.moveaxis(array, (first, second), (0, 1))
    height = max(128, batch_cells(on_gpu(array), 0) // pair[0].size)
    bands = (slice(start, start + height) for start in range(0, len(pair), height))
    gaps = (pair[band, band.start :] - pair[band.start :, band].swapaxes(0, 1) for band in bands)
    return all(abs(gap).max() <= tolerance for gap in gaps)


def _asymmetry(first: int, second: int, antisymmetric: bool, chunks: Iterable[Chunk]) -> int:
    """A 64-bit digest of the entries less that of their transpose. Digests add up, so this needs no sort."""
    total = 0
    for chunk in chunks:
        swapped = list(range(len(chunk.indices)))
        swapped[first], swapped[second] = second, first
        for entries in chunk.with_implied(antisymmetric):
            total += _digest(entries, range(len(swapped))) - _digest(entries, swapped)
    return total


def _digest(entries: Chunk, axes: Iterable[int]) -> int:
    keys = entries.values.astype(np.float64).view(np.uint64)
    for axis in axes:
        keys += entries.indices[axis].view(np.uint32)
        keys *= np.uint64(0x9E3779B97F4A7C15)
        keys ^= keys >> np.uint64(29)
    return int(keys.sum())
