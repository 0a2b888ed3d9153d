"""The stages that say which item is which: "core" and "grow" before any plan, and the others after the best one."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from bigott.engine.method import Method, Stage, Stages, Subsolve
from bigott.engine.state import State, Step
from bigott.matching.chances import Chances
from bigott.matching.growth import from_partners, from_profiles, swept
from bigott.matching.network import Network
from bigott.matching.repeats import Rivalry, may_repeat
from bigott.matching.verdict import credence, evidence
from bigott.methods.transport import matches
from bigott.methods.transport.copies import copy_classes
from bigott.methods.transport.core import Core
from bigott.methods.transport.identification import Identification
from bigott.methods.transport.linking import Linking
from bigott.methods.transport.setting import Setting
from bigott.methods.transport.weighing import weighed
from bigott.methods.transport.work import Posterior, Work
from bigott.solution import Solution

_ANCHORED = 0.03
"""With this share of the nodes known, beliefs grow from those alone."""
_SURE, _BORNE_OUT = 0.95, 0.7
"""A frame has the last word if it is this sure. It has none if the finish left less than that share of its pairs."""
_SURE_OF_MATRICES = 0.995
"""A matrix can hold much that its leading axes do not, as that of a graph does."""


def _unidentified(state: State[Work]) -> bool:
    return state.work.posterior is None and not state.work.copied


def _unstarted(state: State[Work]) -> bool:
    return _unidentified(state) and not state.work.given


def _lost(state: State[Work]) -> bool:
    return not _found(state.work) and not state.work.copied


def _contested(state: State[Work]) -> bool:
    posterior = state.work.posterior
    return posterior is not None and posterior.found and posterior.rivalry is not None and posterior.rivalry.open


def _found(work: Work) -> bool:
    return work.posterior is not None and work.posterior.found


class Identifying:
    def __init__(
        self, setting: Setting, plan: Identification, solve: Callable[[Setting], Method[Any, Solution]]
    ) -> None:
        """`solve` makes the method for the core."""
        self._setting, self._plan, self._solve = setting, plan, solve
        self._linking = Linking(setting, plan.nodes)
        self._rest: dict[int, Network] = {}

    def before(self) -> Stages:
        if not self._plan.grows or self._setting.options.given:
            return []
        return [*self._from_core("core", "grow", _unstarted), Stage("spread", self._grow, _unstarted)]

    def after(self) -> Stages:
        match = Stage("match", self._match, lambda state: not _unidentified(state))
        if not self._plan.nodes:
            return [Stage("weigh", self._weigh, self._unweighed), match]
        # Features or costs that say nothing can have led the plans astray.
        problem = self._setting.problem
        doubted = not self._plan.grows and len(problem.terms) > len(problem.relational)
        believe, rival = Stage("believe", self._believe, _unidentified), Stage("rival", self._rival, _contested)
        return [believe, *(self._from_core("late core", "late growth", _lost) if doubted else ()), rival, match]

    def _from_core(self, first: str, second: str, wanted: Callable[[State[Work]], bool]) -> Stages:
        def useful(state: State[Work]) -> bool:
            return wanted(state) and not self._anchored and self._core.setting is not None

        grow = Stage(second, self._grow, lambda state: state.work.belief is not None)
        return [Subsolve(first, self._pose_core, self._adopt_core, useful), grow]

    @cached_property
    def _anchored(self) -> bool:
        network = self._linking.network
        return bool(np.sum(network.known >= 0) >= _ANCHORED * min(network.shape))

    @cached_property
    def _core(self) -> Core:
        assert self._plan.core is not None
        return Core(self._linking.network, self._plan.core, self._setting.passes)

    def _pose_core(self, state: State[Work]) -> Method[Any, Solution]:
        assert self._core.setting is not None
        return self._solve(self._core.setting)

    def _adopt_core(self, state: State[Work], solution: Solution) -> Step[Work]:
        suggested = self._core.suggested(solution.plans["a"])
        return Step(replace(state.work, belief=from_partners(self._linking.network, suggested)))

    def _grow(self, state: State[Work]) -> Step[Work]:
        """If it finds nothing, the next start gets its turn: profiles after the core, and mirror steps after those."""
        if state.work.belief is None:
            network = self._linking.network
            belief = from_partners(network, network.known) if self._anchored else from_profiles(network)
            return Step(replace(state.work, belief=belief), done=False)
        step = self._sweep(state)
        return Step(replace(step.work, posterior=state.work.posterior)) if step.done and not _found(step.work) else step

    def _believe(self, state: State[Work]) -> Step[Work]:
        if state.work.belief is not None:
            return self._sweep(state)
        assert state.best is not None
        partners = {name: matches.heaviest(state.best.found[name]) for name in self._plan.nodes}
        belief = from_partners(self._linking.network, self._linking.joined(partners))
        return Step(replace(state.work, belief=belief), done=False)

    def _sweep(self, state: State[Work]) -> Step[Work]:
        assert state.work.belief is not None
        network = self._linking.network
        belief = swept(network, state.work.belief)
        if belief.left:
            return Step(replace(state.work, belief=belief), done=False)
        nats = evidence(network, belief)
        rivalry = Rivalry(nats, [belief.chances.likely]) if not self._anchored and may_repeat(network, belief) else None
        posterior = Posterior(self._linking.by_plan(belief.chances), credence(network, belief, nats), rivalry)
        return Step(replace(state.work, belief=None, posterior=posterior))

    def _rival(self, state: State[Work]) -> Step[Work]:
        """Beliefs grow again without the pairs that were found."""
        posterior, belief = state.work.posterior, state.work.belief
        assert posterior is not None
        assert posterior.rivalry is not None
        if (count := len(posterior.rivalry.matchings)) not in self._rest:
            self._rest = {count: posterior.rivalry.rest_of(self._linking.network)}
        network = self._rest[count]
        belief = from_profiles(network) if belief is None else swept(network, belief)
        if belief.left:
            return Step(replace(state.work, belief=belief), done=False)
        rivalry = posterior.rivalry.after(belief, evidence(network, belief))
        return Step(replace(state.work, belief=None, posterior=posterior._replace(rivalry=rivalry)), not rivalry.open)

    def _unweighed(self, state: State[Work]) -> bool:
        """Where a frame leaves doubts, dense costs get their say: they see noise on single entries better."""
        if state.work.posterior is None or not self._setting.lead.dense_plans:
            return _unidentified(state)
        sure = _SURE if self._setting.problem.relational[0].points else _SURE_OF_MATRICES
        return min(state.work.posterior.sureness, self._borne_out(state)) < sure

    def _borne_out(self, state: State[Work]) -> float:
        """The share of a frame's chances that lie on the pairs of the finished plan."""
        assert state.best is not None
        assert state.work.posterior is not None
        ((name, own),) = state.work.posterior.chances.items()
        return float(own.at(matches.heaviest(state.best.found[name])).sum() / (own.chances[:, 0].sum() + 1e-30))

    def _weigh(self, state: State[Work]) -> Step[Work]:
        assert state.best is not None
        found, framed = weighed(self._setting, state.best.found, self._setting.rng(state)), state.work.posterior
        posterior = found and Posterior(found[0], float(found[1]))
        if framed and not (posterior and posterior.found):
            return Step(state.work)
        if framed and posterior and self._borne_out(state) > _BORNE_OUT and framed.sureness > posterior.sureness:
            return Step(state.work)
        return Step(replace(state.work, posterior=posterior))

    def _match(self, state: State[Work]) -> Step[Work]:
        assert state.best is not None
        setting, plans, posterior = self._setting, state.best.found, state.work.posterior
        classes: Mapping[str, Any]
        if posterior is None:
            partners = {name: matches.heaviest(plans[name]) for name in setting.problem.free}
            posterior = Posterior({name: Chances.of(own) for name, own in partners.items()}, 1.0)
            classes = copy_classes(setting, partners)
        else:
            classes = self._linking.classes() if self._plan.nodes else {}
        return Step(replace(state.work, posterior=matches.matched(setting.problem, plans, posterior, classes)))

    def so_far(self, state: State[Work]) -> Mapping[str, Chances]:
        """What is believed of the nodes, at any step."""
        if state.work.posterior is not None:
            return state.work.posterior.chances
        return {} if state.work.belief is None else self._linking.of_nodes(state.work.belief.chances)
