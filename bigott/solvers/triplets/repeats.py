"""What the questions that both studies asked say about the items: the plain objective's side of the evidence."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bigott.execution.passes import Passes
from bigott.gradients.choice import Resources, Wishes, choose_strategies
from bigott.gradients.total import Total
from bigott.kernels.selection import Ranking
from bigott.plans.ragged import from_padded
from bigott.problem.checks import make_problem
from bigott.problem.terms import Term
from bigott.solvers.attempts import Options
from bigott.solvers.driver import Callback, Solver
from bigott.solvers.state import State
from bigott.solvers.triplets.beliefs import Belief
from bigott.solvers.triplets.studies import Study
from bigott.tensors.base import Tensor

F = np.float32
_PROPOSED = 4
"""Candidates that repeated questions may add to those of the geometry."""
_LEAST_CHANCE = 0.05


def plain_total(tensors: Sequence[Tensor], resources: Resources, passes: Passes, **options: Any) -> Total:
    """The objective that `align` has for two triplet tensors. The options are those of `make_problem`."""
    problem = make_problem([Term(tensors[0], tensors[1], "aaa")], **options)
    return Total(problem, choose_strategies(problem, resources, Wishes()), passes)


@dataclass(frozen=True)
class Repeats:
    studies: Sequence[Study]
    resources: Resources
    passes: Passes

    @cached_property
    def total(self) -> Total:
        return plain_total([study.training for study in self.studies], self.resources, self.passes)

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
        unit = 2 * term.loss.gain(*(np.array([study.vote]) for study in self.studies)).item()
        return np.hstack([columns, others.columns]), gains * (weight / unit)
