"""Orders for a plan's rows and columns that bring its mass to the diagonal, from products with the plan alone."""

from collections.abc import Callable

import numpy as np

from bigott.plans.base import Plan
from bigott.plans.items import Items

Carry = Callable[[np.ndarray], np.ndarray]

_KRYLOV_STEPS = 24
_SWEEPS = 3
_NO_MASS = 1e-30


def seriate(plan: Plan) -> tuple[np.ndarray, np.ndarray]:
    """A place for each source and for each target. Items without a partner come last.

    Correspondence analysis finds the broad order. Each item then moves to the mean place of its partners, which
    settles what that leaves tied.
    """
    rows = _places(_leading_scores(plan), plan.source)
    for _ in range(_SWEEPS):
        columns = follow(plan.push, rows, plan.target)
        rows = follow(plan.pull, columns, plan.source)
    return rows, columns


def follow(carry: Carry, places: np.ndarray, items: Items) -> np.ndarray:
    """Places for one side's items, by the mean of their partners' places. `carry` is the plan's `push` or `pull`."""
    return _places(_mean(carry, places, items.weights), items)


def _mean(carry: Carry, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    # Wider values would make a dense plan copy itself.
    return carry(values[:, None].astype(np.float32))[:, 0] / np.where(weights > _NO_MASS, weights, 1)


def _places(scores: np.ndarray, items: Items) -> np.ndarray:
    return np.argsort(np.lexsort((scores, ~items.matched)))


def _leading_scores(plan: Plan) -> np.ndarray:
    """The score of each source that a round trip through the plan changes least, other than a constant.

    The search is by Lanczos steps from the given order, so a one-to-one plan, which changes no score, keeps that order.
    """
    p, q = plan.source.weights, plan.target.weights
    start = np.linspace(-1, 1, len(p))
    basis, images, vector = np.ones((1, len(p))) / np.sqrt(p.sum()), [], start
    for _ in range(_KRYLOV_STEPS):
        for _ in range(2):
            vector = vector - (basis @ (p * vector)) @ basis
        # What is left below this is the rounding of float32.
        if (norm := np.sqrt(p @ vector**2)) < 1e-5:
            break
        basis = np.vstack([basis, vector / norm])
        vector = _mean(plan.pull, _mean(plan.push, basis[-1], q), p)
        images.append(p * vector)
    if not images:
        return start
    scores = np.linalg.eigh(basis[1:] @ np.array(images).T)[1][:, -1] @ basis[1:]
    return scores if (p * scores) @ start >= 0 else -scores
