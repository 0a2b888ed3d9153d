"""What the questions that both studies asked say about the items: the plain objective's side of the evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bigott.execution.passes import Passes
from bigott.kernels.selection import Ranking
from bigott.matching.beliefs import Belief, Geometry
from bigott.matching.clues import Clues
from bigott.methods.transport.posing import replanned
from bigott.methods.transport.setting import Options, Setting
from bigott.methods.triplets.limits import Limits
from bigott.methods.triplets.studies import Study
from bigott.plans.items import Items
from bigott.plans.ragged import from_padded
from bigott.problem.axes import items_of
from bigott.problem.checks import make_problem
from bigott.problem.posed import Problem
from bigott.problem.terms import Term
from bigott.tensors.base import Tensor

F = np.float32
_PROPOSED = 4
"""Candidates that repeated questions may add to those of the geometry."""
_LEAST_CHANCE = 0.05


def plain_problem(tensors: Sequence[Tensor], **options: Any) -> Problem:
    """The problem that `align` has for two triplet tensors. The options are those of `make_problem`."""
    return make_problem([Term(tensors[0], tensors[1], "aaa")], **options)


def items_in(tensor: Tensor) -> Items:
    return items_of(tensor, "study", "aaa", "a")


@dataclass(frozen=True)
class Repeats:
    studies: Sequence[Study]
    limits: Limits
    passes: Passes
    seed: int
    clues: Clues

    @cached_property
    def setting(self) -> Setting:
        tensors = [study.training for study in self.studies]
        ends = (items.names(own) for items, own in zip(map(items_in, tensors), self.clues.pairs, strict=True))
        problem = plain_problem(tensors, seed=self.seed, known={"a": list(zip(*ends, strict=True))})
        strategies = replanned(problem, self.limits.plain, self.limits.strategies)
        return Setting(problem, strategies, self.passes, Options(self.seed))

    def evidence(
        self, belief: Belief, weight: float, columns: np.ndarray, _: Geometry
    ) -> tuple[np.ndarray, np.ndarray]:
        """`columns` and the best others, each with `weight` for every answer that the pair would make the same."""
        (term,), (partners, chances) = self.setting.problem.comparisons, belief.likeliest
        n, m = term.polytopes["a"].shape
        # The polytope adds the known pairs itself.
        kept = ((chances >= min(_LEAST_CHANCE, chances.max())) & (self.clues.known < 0))[:, None]
        plan = term.polytopes["a"].plan(from_padded(partners[:, None], chances[:, None], kept, m))
        gain = self.setting.objective.slope({"a": plan}, "a", np.random.default_rng(0), sharp=True, guide=True).gain
        listed = from_padded(columns, np.full(columns.shape, -np.inf, F), columns >= 0, m)
        others = gain.select(Ranking.plain(n, np.zeros(m)), _PROPOSED, listed)
        gains = np.hstack([np.zeros(columns.shape, F), others.evidence])
        gains[np.nonzero(columns >= 0)] = others.listed
        # Each answer is two entries of the tensor.
        unit = 2 * term.loss.gain(*(np.array([study.vote]) for study in self.studies)).item()
        return np.hstack([columns, others.columns]), gains * (weight / unit)
