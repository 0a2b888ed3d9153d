"""The sampled route: an unbiased gain for any loss, from pairs of fibers drawn through the plans (equation 7)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from bigott.execution.shares import Share
from bigott.kernels.placement import like, on_host
from bigott.kernels.tuples import TupleTable
from bigott.objectives.fibers import Fibers, dense_fibers, dense_paired_gain, other_axes, paired_gain
from bigott.objectives.footprint import fiber_count
from bigott.objectives.gain import Gain
from bigott.objectives.operands import Operands
from bigott.objectives.routes.base import Route
from bigott.objectives.strategy import Form
from bigott.objectives.workload import LOOKUP, SCATTER, Workload
from bigott.plans.base import Plan
from bigott.tensors.chunk import Chunk, concatenate

_FEWEST = 64
"""Samples. They are enough where fibers are full."""
_MOST, _MOST_PAIRS = 2**22, 2**27
"""Samples, and pairs of entries within them."""


class SampledRoute(Route):
    name, title, option, last_resort = "sampled", "sampled", "samples", True

    def gain(self, operands: Operands, plans: Mapping[str, Plan], name: str, rng: np.random.Generator) -> Gain:
        term, samples = operands.term, operands.strategy.size
        gain = Gain(plans[name].shape)
        for axis, count in operands.distinct_axes(name).items():
            others = other_axes(len(term.axes), axis)
            carriers = [plans[term.axes[other]] for other in others]
            if operands.strategy.filled:
                rows, chance = draw_cells(carriers, samples, rng)
                columns, mass = draw_images(carriers, rows, rng)
                x, y = _dense_fibers(operands, 0, axis, rows), _dense_fibers(operands, 1, axis, columns)
                gain += dense_paired_gain(x, y, count * mass / (chance * samples), term.loss, operands.strategy.gpu)
            else:
                # Most fibers of a sparse tensor are empty, so draw entries and take their fibers.
                rows = draw_entries(operands, samples, rng).indices[others]
                columns, mass = draw_images(carriers, rows, rng)
                source, target = gather_fibers(operands, 0, axis, rows), gather_fibers(operands, 1, axis, columns)
                drawn = source.table.numbers
                chance = np.bincount(source.numbers)[drawn] / term.source.nnz
                entries = count * mass / (chance * samples), (drawn, target.table.numbers)
                gain += paired_gain(
                    source, target, csr_array(entries, (len(source.table), len(target.table))), term.loss
                )
        return gain

    def size(self, load: Workload) -> int:
        pairs = max(math.prod(_fiber_lengths(load)), 1)
        wanted = 0 if load.footprint.filled else min(4 * load.term.source.nnz, _MOST, _MOST_PAIRS / pairs)
        return max(1, int(min(max(wanted, _FEWEST), load.spare // 2 // self.memory(load, 1))))

    def time(self, load: Workload, size: int) -> float:
        gathering = 2 * load.reading + (load.form is not Form.ARRAYS) * SCATTER * 2 * load.term.source.nnz
        return sum(size * _sample_time(load, axis) + gathering for axis, _ in load.axes)

    def memory(self, load: Workload, size: int) -> int:
        lengths = _fiber_lengths(load)
        pairs = 0 if load.footprint.filled or load.products else 24 * math.prod(lengths)
        return size * int(400 + 80 * sum(lengths) + pairs)

    def traffic(self, load: Workload, size: int) -> int:
        order = len(load.term.axes)
        each = 2 * load.footprint.workers * (8 * order + 16) + (4 * order + 12) * sum(_fiber_lengths(load))
        return int(len(load.axes) * size * each)

    def described(self, size: int) -> str:
        return f"{self.title} ({size:,} samples)"


def sampled_instead(operands: Operands, plans: Mapping[str, Plan], name: str, rng: np.random.Generator) -> Gain:
    """For a route that finds no expansion to fit the values, which planning cannot know without reading them."""
    route = SampledRoute()
    strategy = replace(operands.strategy, size=route.size(operands.workload(plans)))
    return route.gain(operands.taken_as(operands.term, strategy), plans, name, rng)


def _sample_time(load: Workload, axis: int) -> float:
    if load.footprint.filled:
        return load.cells(axis) * load.pair_of_cells
    pairs = math.prod(side.nnz / fiber_count(side, axis) for side in load.term.sides)
    return 8 * LOOKUP + pairs * load.pair_of_entries


def _fiber_lengths(load: Workload) -> list[float]:
    axes = [axis for axis, _ in load.axes] or [0]
    if load.footprint.filled:
        return [max(side.shape[axis] for axis in axes) for side in load.term.sides]
    return [max(side.nnz / fiber_count(side, axis) for axis in axes) for side in load.term.sides]


def draw_cells(plans: Sequence[Plan], count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Source index tuples drawn by the plans' weights, and the chance of each."""
    chances = [plan.source.weights / plan.source.weights.sum() for plan in plans]
    rows = np.array([rng.choice(len(chance), count, p=chance) for chance in chances], np.int32)
    return rows, np.prod([chance[row] for chance, row in zip(chances, rows, strict=True)], axis=0)


def draw_images(plans: Sequence[Plan], rows: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A target tuple for each source tuple, drawn through the plans, and the mass that the source tuple has."""
    columns, mass = zip(*(plan.sample(row, rng) for plan, row in zip(plans, rows, strict=True)), strict=True)
    return np.array(columns, np.int32), np.prod(mass, axis=0)


def draw_entries(operands: Operands, count: int, rng: np.random.Generator) -> Chunk:
    """Non-zero entries of the source, each as likely as any other. The draw does not depend on the chunk size."""
    source = operands.sides[0].tensor
    ranks = np.sort(rng.integers(sum(source.chunk_sizes), size=count))
    ends = np.cumsum([0, *source.chunk_sizes])
    wanted = np.split(ranks - ends[np.searchsorted(ends, ranks, side="right") - 1], np.searchsorted(ranks, ends[1:-1]))
    entries = concatenate(
        [part for parts in operands.passes.run([(source, partial(_pick, wanted))])[0] for part in parts]
    )
    if not source.antisymmetric:
        return entries
    flipped = rng.random(count) < 0.5
    return concatenate([entries[~flipped], entries[flipped].mirrored()])


def _pick(wanted: Sequence[np.ndarray], share: Share) -> list[Chunk]:
    return [_taken(chunk, wanted[number]) for number, chunk in zip(share.numbers, share.for_kernels(), strict=True)]


def _taken(chunk: Chunk, positions: np.ndarray) -> Chunk:
    """Some entries of a chunk, on the host."""
    taken = chunk[like(positions, chunk.values)]
    return Chunk(on_host(taken.indices), on_host(taken.values))


def gather(
    operands: Operands, side: int, axes: Sequence[int], tuples: np.ndarray
) -> tuple[TupleTable, np.ndarray, Chunk]:
    """In one pass: a table of `tuples`, and the entries whose indices on `axes` are among them, with their numbers."""
    tensor = operands.sides[side].tensor
    table = TupleTable(tuples, range(len(axes)), [tensor.shape[axis] for axis in axes])
    shares = operands.passes.run([(tensor, partial(_gather, table, axes, tensor.antisymmetric))])[0]
    numbers, entries = zip(*(part for share in shares for part in share), strict=True)
    return table, np.concatenate(numbers), concatenate(entries)


def _gather(
    table: TupleTable, axes: Sequence[int], antisymmetric: bool, share: Share
) -> list[tuple[np.ndarray, Chunk]]:
    found, find = [], table.finder(share.gpu)
    for chunk in share.for_kernels():
        for entries in chunk.with_implied(antisymmetric):
            numbers = find(entries.indices, axes)
            hits = np.flatnonzero(numbers >= 0)
            found.append((on_host(numbers[hits]), _taken(entries, hits)))
    return found


def gather_fibers(operands: Operands, side: int, axis: int, tuples: np.ndarray) -> Fibers:
    shape = operands.term.sides[side].shape
    table, numbers, entries = gather(operands, side, other_axes(len(shape), axis), tuples)
    return Fibers(table, numbers, entries.indices[axis], entries.values, shape[axis])


def _dense_fibers(operands: Operands, side: int, axis: int, tuples: np.ndarray) -> np.ndarray:
    if operands.strategy.form is Form.ARRAYS:
        return dense_fibers(operands.sides[side].array, axis, tuples)
    fibers = gather_fibers(operands, side, axis, tuples)
    return fibers.by_fiber[fibers.table.numbers].toarray()
