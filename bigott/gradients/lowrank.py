"""The low-rank route: with each other plan as U @ V.T, each side is contracted alone, and no two chunks meet."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from bigott.gradients.fibers import unfold
from bigott.gradients.gain import Gain
from bigott.gradients.operands import Operands
from bigott.plans.base import Plan


def lowrank_gain(operands: Operands, plans: Mapping[str, Plan], name: str, rng: np.random.Generator) -> Gain:
    term = operands.term
    # A plan with one axis is not a factor of its own gain.
    alone = name if term.axes.count(name) == 1 else None
    factored = {}
    for letter in term.polytopes:
        rank = 1 if letter == alone else operands.strategy.rank
        # A sharp plan has no leading directions of its own. Those of the data are then the ones that count.
        guided = operands.strategy.filled and 1 < rank < min(plans[letter].shape)
        factored[letter] = plans[letter].factor(rank, rng, operands.leading(letter) if guided else None)
    return factored_gain(operands, factored, name)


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
