"""Steps that bring a belief to rest, with or without the questions that both studies asked."""

from functools import partial

from bigott.matching.beliefs import Belief
from bigott.matching.clues import Clues
from bigott.methods.triplets.repeats import Repeats

_GEOMETRY_STEPS = 40
_SETTLED = 0.003


def geometry_step(belief: Belief, clues: Clues, steps: int) -> tuple[Belief, bool, bool]:
    """One more step without repeated questions; whether the belief is at rest; and whether that step is the last."""
    moved = belief.updated(clues.beside())
    at_rest = moved.change_from(belief) < _SETTLED
    return moved, at_rest, at_rest or steps + 1 == _GEOMETRY_STEPS


def settled(belief: Belief, clues: Clues, most: int = _GEOMETRY_STEPS) -> tuple[Belief, bool]:
    """The belief after at most so many of those steps, and whether it is at rest."""
    for steps in range(most):
        belief, at_rest, _ = geometry_step(belief, clues, steps)
        if at_rest:
            break
    return belief, at_rest


def fused_step(belief: Belief, repeats: Repeats, weight: float) -> tuple[Belief, bool]:
    """One step on the geometry and the repeated questions together, and whether nothing is left to change."""
    moved = belief.updated(repeats.clues.beside(partial(repeats.evidence, belief, weight)))
    return moved, min(moved.change_from(belief), 1 - float(moved.likeliest[1].mean())) < _SETTLED
