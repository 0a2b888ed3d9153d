"""The low-rank route: with each other plan as U @ V.T, each side is contracted alone, and no two chunks meet."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from bigott.execution.threads import matmul
from bigott.gradients.dense import along, unfold
from bigott.gradients.fibers import other_axes
from bigott.gradients.gain import Gain
from bigott.gradients.operands import Operands
from bigott.kernels.contraction import Contraction
from bigott.losses import ValueMap
from bigott.plans.base import Plan
from bigott.tensors.chunk import Chunk


def lowrank_gain(operands: Operands, plans: Mapping[str, Plan], name: str, rng: np.random.Generator) -> Gain:
    problem, counts = operands.problem, operands.distinct_axes(name)
    # A plan with one axis is not a factor of its own gain.
    ranks = {letter: 1 if letter == name and problem.axes.count(name) == 1 else operands.strategy.rank for letter in plans}
    factored = {letter: plans[letter].factor(rank, rng) for letter, rank in ranks.items()}
    factors = [[factored[letter][side] for letter in problem.axes] for side in (0, 1)]
    source, target = contract(operands, list(zip(*problem.loss.products or (), strict=True)), factors, list(counts))
    parts = [
        (count * unfold(x[axis], 0), unfold(y[axis], 0))
        for x, y in zip(source, target, strict=True)
        for axis, count in counts.items()
    ]
    return Gain(plans[name].shape, factors=tuple(parts))


def contract(
    operands: Operands, maps: Sequence[Sequence[ValueMap]], factors: Sequence[Sequence[np.ndarray]], axes: Sequence[int]
) -> list[list[dict[int, np.ndarray]]]:
    """For each side, each of its value maps and each of `axes`: the mapped tensor times the factors of all other axes.

    It takes one pass over each side.
    """
    if operands.strategy.form == "dense":
        return [
            [{axis: _contract_array(operands.mapped(side, h), factors[side], axis) for axis in axes} for h in maps[side]]
            for side in (0, 1)
        ]
    jobs = [
        (tensor, _ContractChunks(maps[side], factors[side], axes, tensor.antisymmetric))
        for side, tensor in enumerate(operands.sides)
    ]
    return [
        [{axis: sum(part[axis] for part in parts) for axis in axes} for parts in zip(*shares, strict=True)]
        for shares in operands.passes.run(jobs)
    ]


def _contract_array(array: np.ndarray, factors: Sequence[np.ndarray], axis: int) -> np.ndarray:
    others = other_axes(array.ndim, axis)
    for other in others:
        array = along(partial(matmul, factors[other].T), array, other)
    return array.transpose(axis, *others)


@dataclass
class _ContractChunks:
    maps: Sequence[ValueMap]
    factors: Sequence[np.ndarray]
    axes: Sequence[int]
    antisymmetric: bool

    def __call__(self, chunks: Iterable[Chunk]) -> list[dict[int, np.ndarray]]:
        shared = self.antisymmetric and np.array_equal(*self.factors[-2:])
        mirrors = [function.parity if shared else 0 for function in self.maps]
        sums = [Contraction(self.factors, mirror) for mirror in mirrors]
        for chunk in chunks:
            for function, mirror, total in zip(self.maps, mirrors, sums, strict=True):
                for entries in (chunk, chunk.mirrored()) if self.antisymmetric and not mirror else (chunk,):
                    total.add(entries.indices, function(entries.values).astype(np.float32, copy=False))
        return [{axis: array for axis, array in enumerate(total.result()) if axis in self.axes} for total in sums]
