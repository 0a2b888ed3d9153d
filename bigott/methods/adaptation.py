"""Classes for a plan's target items, from those of its source items, by way of soft plans or sharp ones."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bigott.engine.method import Job, Schedule, Stage, Subsolve
from bigott.engine.state import State, Step
from bigott.methods.barycenter.corners import corner
from bigott.methods.clustering.labels import labels_of
from bigott.methods.transport.identity import option_fields, problem_identity
from bigott.methods.transport.method import Transport
from bigott.methods.transport.posing import fixed_objective
from bigott.methods.transport.setting import Setting
from bigott.planning.resources import Resources
from bigott.plans.base import Plan
from bigott.plans.items import Items
from bigott.plans.polytope import Polytope
from bigott.problem.checks import make_problem
from bigott.problem.terms import Term
from bigott.solution import Solution

_CLOSE_FIT = 0.5
"""Sharp plans are kept if they bring the misfit below this share of the soft plans'."""
_MISFIT_SECONDS = 1.0
"""Beyond these nominal seconds, an estimate is enough to tell."""


class Carried(NamedTuple):
    """Plans, and the kind of solve that they came from: "soft" or "sharp"."""

    kind: str
    plans: Mapping[str, Plan]
    status: str


@dataclass(frozen=True)
class Work:
    solved: tuple[Carried, ...] = ()
    """The first is the one to go by."""


class Adaptation(Job[Work, Carried]):
    name, first_work, kinds = "domain adaptation", Work(), (Work, Carried)

    def __init__(self, term: Term, settings: Mapping[str, Setting], resources: Resources) -> None:
        """`settings` has that of the "soft" solve, of the "sharp" one, or both."""
        self._term, self._settings, self._resources = term, settings, resources
        self.tensors = [term.source, term.target]

    def schedule(self) -> Schedule:
        stages: list[Stage | Subsolve] = [
            Subsolve(kind, partial(self._pose, kind), partial(self._adopt, kind), gpu=True, salvaged=number == 0)
            for number, kind in enumerate(self._settings)
        ]
        return Schedule([*stages, Stage("choose", self._choose, lambda state: len(state.work.solved) > 1)])

    def _pose(self, kind: str, state: State[Work]) -> Transport:
        return Transport(replace(self._settings[kind]))  # A copy, so that what it works out is freed with it.

    def _adopt(self, kind: str, state: State[Work], solution: Solution) -> Step[Work]:
        # Soft plans are meant to stop early.
        status = "converged" if kind == "soft" else solution.status
        return Step(Work((*state.work.solved, Carried(kind, solution.plans, status))))

    def _choose(self, state: State[Work]) -> Step[Work]:
        soft, sharp = state.work.solved
        return Step(Work((sharp if self._misfit(sharp) < _CLOSE_FIT * self._misfit(soft) else soft,)))

    def _misfit(self, carried: Carried) -> float:
        """The objective without what outliers, offsets and units add to it."""
        problem = make_problem([self._term], fixed=carried.plans, literal=True)
        tame = fixed_objective(problem, self._resources, self._settings[carried.kind].passes).tame
        return tame.score(problem.fixed, np.random.default_rng(0), _MISFIT_SECONDS).value - tame.floor

    def result(self, state: State[Work]) -> Carried:
        return state.work.solved[0]

    def salvage(self, state: State[Work]) -> Carried:
        return state.work.solved[0]._replace(status="interrupted")

    def identity(self) -> dict[str, Any]:
        problems = {kind: problem_identity(setting.problem) for kind, setting in self._settings.items()}
        return {"problem": problems, "options": [option_fields(setting.options) for setting in self._settings.values()]}


def propagate(plan: Plan, members: csr_array, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each target's class, and the share of its labelled mass that comes from each class.

    In a soft plan the largest class sends most to every target. So the classes keep the proportions that they have in
    the source, as the plan's mass does, and take the targets that favour them most. `known` is a class or -1.
    """
    votes = plan.push(members.toarray())
    shares = votes / np.maximum(votes.sum(1, keepdims=True), 1e-300)
    totals, targets = votes.sum(0), len(votes)
    polytope = Polytope("classes", Items(np.ones(targets)), Items(totals * (targets / totals.sum())))
    return np.where(known < 0, labels_of(corner(polytope, None, shares)), known), shares
