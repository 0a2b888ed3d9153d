"""The low-rank route: with each other plan as U @ V.T, each side is contracted alone, and no two chunks meet."""

import math
from collections.abc import Mapping

import numpy as np

from bigott.objectives.fibers import unfold
from bigott.objectives.footprint import contraction_bytes, fiber_count
from bigott.objectives.gain import Gain
from bigott.objectives.operands import Operands
from bigott.objectives.routes.base import Route
from bigott.objectives.routes.sampled import sampled_instead
from bigott.objectives.strategy import Form
from bigott.objectives.workload import MATMUL, PANEL, Workload
from bigott.plans.base import Plan
from bigott.problem.posed import Comparison

_FEATURES = 256
"""The rank is chosen to give each item about this many."""
_HIGHEST_RANK = 64


class LowRankRoute(Route):
    name, title, option = "lowrank", "low rank", "rank"

    def gain(self, operands: Operands, plans: Mapping[str, Plan], name: str, rng: np.random.Generator) -> Gain:
        if operands.expanded is None:
            return sampled_instead(operands, plans, name, rng)
        term = operands.term
        # A plan with one axis is not a factor of its own gain.
        alone = name if term.axes.count(name) == 1 else None
        factored = {}
        for letter in term.polytopes:
            rank = 1 if letter == alone else operands.strategy.size
            # A sharp plan has no leading directions of its own. Those of the data are then the ones that count.
            guided = operands.strategy.filled and 1 < rank < min(plans[letter].shape)
            factored[letter] = plans[letter].factor(rank, rng, operands.leading(letter) if guided else None)
        return factored_gain(operands.expanded, factored, name)

    def check(self, term: Comparison) -> None:
        self.check_products(term)

    def size(self, load: Workload) -> int:
        rank = min(_HIGHEST_RANK, max(2, round(_FEATURES ** (1 / (len(load.term.axes) - 1)))))
        while rank > 2 and self.memory(load, rank) > (load.spare + _copies_bytes(load)) // 2:
            rank //= 2
        return rank

    def time(self, load: Workload, size: int) -> float:
        if load.expanded is None or (load.term.expandable and self.memory(load, size) > load.spare):
            return math.inf
        load = load.expanded
        factoring = 4 * size * MATMUL * sum(load.cells(axis) for axis, _ in load.axes)
        contracting = load.products * sum(_axis_time(load, size, axis, others) for axis, others in load.axes)
        return factoring + contracting + len(load.term.free) * load.reading

    def memory(self, load: Workload, size: int) -> int:
        return _copies_bytes(load) + _sums_bytes(load, size) * (load.footprint.workers + 2)

    gpu_memory = memory

    def traffic(self, load: Workload, size: int) -> int:
        factors = sum(4 * size * sum(side.shape) for side in load.term.sides)
        return len(load.term.free) * load.footprint.workers * (factors + _sums_bytes(load, size))

    def described(self, size: int) -> str:
        return f"{self.title} (rank {size})"


def factored_gain(operands: Operands, factored: Mapping[str, tuple[np.ndarray, np.ndarray]], name: str) -> Gain:
    """The gain of a plan, where each plan is U @ V.T for its pair (U, V)."""
    term, counts = operands.term, operands.distinct_axes(name)
    factors = [[factored[letter][side] for letter in term.axes] for side in (0, 1)]
    source, target = operands.contract(list(zip(*term.loss.products or (), strict=True)), factors, list(counts))
    parts = [
        (count * unfold(x[axis], 0), unfold(y[axis], 0))
        for x, y in zip(source, target, strict=True)
        for axis, count in counts.items()
    ]
    return Gain(term.polytopes[name].shape, factors=tuple(parts))


def _axis_time(load: Workload, rank: int, axis: int, others: list[int]) -> float:
    sides = load.term.sides
    width = math.prod(min(rank, *(side.shape[other] for side in sides)) for other in others)
    if load.form is Form.ARRAYS:
        passing = MATMUL * sum(side.size * rank for side in sides)
    else:
        passing = PANEL * sum(side.nnz * rank + fiber_count(side, others[-1]) * width for side in sides)
    return passing + load.cells(axis) * width * MATMUL


def _copies_bytes(load: Workload) -> int:
    """Arrays are mapped once and kept. Entries are mapped as they pass."""
    return load.expansion_bytes if load.form is Form.ARRAYS else 0


def _sums_bytes(load: Workload, rank: int) -> int:
    widths = ([min(rank, length) for length in side.shape] for side in load.term.sides)
    return (load.expanded or load).products * sum(map(contraction_bytes, load.term.sides, widths, strict=True))
