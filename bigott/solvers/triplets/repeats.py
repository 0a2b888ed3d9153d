"""What the questions that both studies asked say about the items: the plain objective's side of the evidence."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bigott.gradients.total import Total
from bigott.kernels.selection import Ranking
from bigott.plans.ragged import from_padded
from bigott.solvers.attempts import Options
from bigott.solvers.driver import Callback, Solver
from bigott.solvers.state import State
from bigott.solvers.triplets.beliefs import Belief

F = np.float32
_PROPOSED = 4
"""Candidates that repeated questions may add to those of the geometry."""
_LEAST_CHANCE = 0.05


@dataclass(frozen=True)
class Repeats:
    total: Total
    votes: tuple[float, float]
    """The size of one answer on each side."""

    def plain_partners(self, seed: int, callbacks: Sequence[Callback]) -> np.ndarray:
        """The matching that `align` finds."""
        result = Solver(self.total, Options(seed)).solve(State(), callbacks)
        if result.status == "interrupted":
            raise KeyboardInterrupt
        return result.plans["a"].matching()

    def evidence(self, belief: Belief, weight: float, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`columns` and the best others, each with `weight` for every answer that the pair would make the same."""
        (term,), (partners, chances) = self.total.problem.comparisons, belief.likeliest
        n, m = term.polytopes["a"].shape
        kept = chances[:, None] >= min(_LEAST_CHANCE, chances.max())
        plan = term.polytopes["a"].plan(from_padded(partners[:, None], chances[:, None], kept, m))
        gain = self.total.slope({"a": plan}, "a", np.random.default_rng(0), sharp=True, guide=True).gain
        listed = from_padded(columns, np.full(columns.shape, -np.inf, F), columns >= 0, m)
        others = gain.select(Ranking.plain(n, np.zeros(m)), _PROPOSED, listed)
        gains = np.hstack([others.listed.reshape(columns.shape), others.evidence])
        # Each answer is two entries of the tensor.
        unit = 2 * term.loss.gain(*np.array(self.votes)[:, None]).item()
        return np.hstack([columns, others.columns]), gains * (weight / unit)
