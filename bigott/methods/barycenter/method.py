"""The stages of a barycenter, and its result."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bigott.engine.attempts import Offer
from bigott.engine.method import Job, Schedule, Stage, Subsolve
from bigott.engine.state import Contender, State, Step, generator, inner_seed
from bigott.methods.barycenter.aligning import alignment, plans_from
from bigott.methods.barycenter.descent import MOST_ROUNDS, Descent, Optimum
from bigott.methods.barycenter.exploring import MOST_MIRROR_STEPS, SoftPlans
from bigott.methods.barycenter.fits import Fit, Fitted, Member, Plans
from bigott.methods.barycenter.members import Inputs
from bigott.methods.barycenter.search import SearchFit
from bigott.methods.transport.identity import loss_identity
from bigott.methods.transport.method import Transport
from bigott.methods.transport.work import Logits
from bigott.plans.rounding import any_plan, rounded
from bigott.solution import Solution
from bigott.tensors.base import Tensor

_MOST_STARTS = 8
_REALIGNED = 2**22
"""Inputs with up to this many cells get one more start, from the plans that `align` finds to the best barycenter."""


class Centre(NamedTuple):
    tensor: np.ndarray
    plans: Plans
    value: float
    status: str


@dataclass(frozen=True)
class Work:
    aligned: tuple[dict[str, Any], ...] = ()
    """The plans of the first members to a given barycenter."""
    soft: SoftPlans | None = None
    descent: Descent | None = None
    centre: Centre | None = None


def realigns(tensors: Sequence[Tensor]) -> bool:
    return len(tensors) > 1 and max(tensor.size for tensor in tensors) <= _REALIGNED


class BarycenterSearch(Job[Work, Centre]):
    name, first_work = "barycenter", Work()
    kinds = Work, Centre, SoftPlans, Logits, Descent, Fitted, Optimum

    def __init__(self, inputs: Inputs, init: np.ndarray | None, restarts: int | None, rounds: int | None) -> None:
        self._inputs, self.tensors, self._init = inputs, inputs.tensors, init
        self._restarts, self._rounds = restarts, rounds or MOST_ROUNDS

    def schedule(self) -> Schedule:
        each_attempt: list[Stage | Subsolve] = [
            Subsolve("align", self._alignment_to_init, self._adopt, self._from_init, gpu=True),
            Stage("start", self._start, lambda state: not self._from_init(state), gpu=True),
            Stage("explore", self._explore, lambda state: state.work.soft is not None, gpu=True),
            Stage("finish", self._finish, gpu=True),
        ]
        after: list[Stage | Subsolve] = [
            Subsolve("realign", self._alignment_to_best, self._adopt, self._realigns, gpu=True),
            Stage("refinish", self._finish, lambda state: state.work.descent is not None, gpu=True),
            Stage("judge", self._judge),
        ]
        return Schedule([], each_attempt, after)

    def offer(self, state: State[Work]) -> Offer:
        return Offer(1, _MOST_STARTS, self._inputs.layout.step_time, self._restarts)

    @cached_property
    def _fit(self) -> Fit:
        inputs = self._inputs
        return inputs.means if inputs.loss.name in ("square", "kl") else SearchFit(inputs.tame, inputs.loss)

    def _from_init(self, state: State[Work]) -> bool:
        return self._init is not None and state.attempt == 0

    def _realigns(self, state: State[Work]) -> bool:
        return self._init is None and realigns(self.tensors) and bool(_best(state).tensor.any())

    def _alignment_to_init(self, state: State[Work]) -> Transport:
        return self._alignment(self._inputs.members, self._init, state)

    def _alignment_to_best(self, state: State[Work]) -> Transport:
        return self._alignment(self._inputs.tame, _best(state).tensor, state)

    def _alignment(self, members: Sequence[Member], tensor: Any, state: State[Work]) -> Transport:
        inputs, seed = self._inputs, inner_seed(self._inputs.seed, state.attempt, state.steps, 0)
        return alignment(members[state.steps], tensor, inputs.loss.function, inputs.layout, state.steps, seed)

    def _adopt(self, state: State[Work], solution: Solution) -> Step[Work]:
        aligned = (*state.work.aligned, plans_from(self._inputs.members[state.steps], solution))
        if len(aligned) < len(self.tensors):
            return Step(Work(aligned), done=False)
        return Step(Work(descent=Descent(list(aligned), self._rounds)))

    def _start(self, state: State[Work]) -> Step[Work]:
        rng = generator(self._inputs.seed, state.attempt, 0)
        return Step(Work(soft=SoftPlans.seeded(self._inputs, state.attempt, rng)))

    def _explore(self, state: State[Work]) -> Step[Work]:
        assert state.work.soft is not None
        soft = state.work.soft.stepped(self._inputs.means)
        if not soft.sharp and state.steps + 1 < MOST_MIRROR_STEPS:
            return Step(Work(soft=soft), done=False)
        return Step(Work(descent=Descent(soft.hardened(self._inputs.means), self._rounds)))

    def _finish(self, state: State[Work]) -> Step[Work]:
        assert state.work.descent is not None
        descent = state.work.descent.stepped(self._fit)
        if not descent.over:
            return Step(Work(descent=descent), done=False)
        return Step(Work(), contender=Contender(descent.optimum, descent.optimum.value))

    def _judge(self, state: State[Work]) -> Step[Work]:
        """The barycenter and the value of the true inputs."""
        best, exact = _best(state), self._inputs.exact
        tensor = exact.tensor(best.plans)
        status = "converged" if best.converged else "max_iterations"
        return Step(Work(centre=Centre(tensor, best.plans, exact.value(best.plans, tensor), status)))

    def result(self, state: State[Work]) -> Centre:
        assert state.work.centre is not None
        return state.work.centre

    def salvage(self, state: State[Work]) -> Centre:
        if state.work.centre:
            return state.work.centre._replace(status="interrupted")
        plans, kept = self._so_far(state)
        tensor = self._inputs.hurried_means(plans, kept)
        return Centre(tensor, plans, self._inputs.hurried_value(plans, tensor), "interrupted")

    def _so_far(self, state: State[Work]) -> tuple[Plans, np.ndarray | None]:
        """The furthest plans, and their barycenter if it is at hand."""
        work, members = state.work, self._inputs.members
        if state.best:
            return _best(state).plans, _best(state).tensor
        if work.descent:
            return work.descent.plans, work.descent.fitted and work.descent.fitted.tensor
        if work.soft:
            pairs = zip(members, work.soft.plans, strict=True)
            return [{name: rounded(m.polytopes[name], own[name]) for name in own} for m, own in pairs], None
        return [{name: any_plan(own.tightened) for name, own in m.polytopes.items()} for m in members], None

    def constants(self) -> Sequence[Any]:
        return self._inputs.constants()

    def identity(self) -> dict[str, Any]:
        inputs, members = self._inputs, self._inputs.members
        sets = [
            [own.source.weights, own.target.weights, own.stiffness] for m in members for own in m.polytopes.values()
        ]
        loss = loss_identity(inputs.loss, self.tensors[0], self.tensors[-1])
        problem = [members[0].axes, sets, [float(member.share) for member in members], loss]
        return {"problem": problem, "options": [inputs.seed, self._init, self._restarts, self._rounds]}


def _best(state: State[Work]) -> Optimum:
    assert state.best is not None
    return state.best.found
