"""The stages that say which item is which: "core" and "grow" before any plan, and the others after the best one."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from bigott.engine.method import Method, Stage, Stages, Subsolve
from bigott.engine.state import State, Step
from bigott.matching.chances import Chances
from bigott.matching.growth import first_belief, swept
from bigott.matching.verdict import credence
from bigott.methods.transport import matches
from bigott.methods.transport.copies import copy_classes, side_classes
from bigott.methods.transport.core import Core
from bigott.methods.transport.identification import Identification
from bigott.methods.transport.linking import Linking
from bigott.methods.transport.setting import Setting
from bigott.methods.transport.weighing import weighed
from bigott.methods.transport.work import Posterior, Work
from bigott.solution import Solution

_ANCHORED = 0.03
"""With this share of the nodes known, beliefs grow from those alone."""


class Identifying:
    def __init__(
        self, setting: Setting, plan: Identification, solve: Callable[[Setting], Method[Any, Solution]]
    ) -> None:
        """`solve` makes the method for the core."""
        self._setting, self._plan, self._solve = setting, plan, solve
        self._linking = Linking(setting, plan.nodes)

    def before(self) -> Stages:
        if not self._plan.grows or self._setting.options.given:
            return []
        core = Subsolve("core", self._pose_core, self._adopt_core, self._has_core)
        return [core, Stage("grow", self._grow, lambda state: not state.work.copied)]

    def after(self) -> Stages:
        def unknown(state: State[Work]) -> bool:
            return state.work.posterior is None and not state.work.copied

        first = Stage("believe", self._believe, unknown) if self._plan.nodes else Stage("weigh", self._weigh, unknown)
        return [first, Stage("match", self._match, lambda state: not unknown(state))]

    @cached_property
    def _anchored(self) -> bool:
        network = self._linking.network
        return bool(np.sum(network.known >= 0) >= _ANCHORED * min(network.shape))

    @cached_property
    def _core(self) -> Core:
        assert self._plan.core is not None
        return Core(self._linking.network, self._plan.core, self._setting.passes)

    def _has_core(self, state: State[Work]) -> bool:
        return not state.work.copied and not self._anchored and self._core.setting is not None

    def _pose_core(self, state: State[Work]) -> Method[Any, Solution]:
        assert self._core.setting is not None
        return self._solve(self._core.setting)

    def _adopt_core(self, state: State[Work], solution: Solution) -> Step[Work]:
        belief = first_belief(self._linking.network, self._core.suggested(solution.plans["a"]), by_profiles=True)
        return Step(replace(state.work, belief=belief))

    def _grow(self, state: State[Work]) -> Step[Work]:
        """If it finds nothing, mirror steps get their turn."""
        if state.work.belief is None:
            belief = first_belief(self._linking.network, None, by_profiles=not self._anchored)
            return Step(replace(state.work, belief=belief), done=False)
        step = self._sweep(state)
        found = step.work.posterior is None or step.work.posterior.found
        return step if found else Step(replace(step.work, posterior=None))

    def _believe(self, state: State[Work]) -> Step[Work]:
        if state.work.belief is not None:
            return self._sweep(state)
        assert state.best is not None
        partners = {name: matches.heaviest(state.best.found[name]) for name in self._plan.nodes}
        belief = first_belief(self._linking.network, self._linking.joined(partners), by_profiles=False)
        return Step(replace(state.work, belief=belief), done=False)

    def _sweep(self, state: State[Work]) -> Step[Work]:
        assert state.work.belief is not None
        network = self._linking.network
        belief = swept(network, state.work.belief)
        if belief.left:
            return Step(replace(state.work, belief=belief), done=False)
        posterior = Posterior(self._linking.by_plan(belief.chances), credence(network, belief))
        return Step(replace(state.work, belief=None, posterior=posterior))

    def _weigh(self, state: State[Work]) -> Step[Work]:
        assert state.best is not None
        found = weighed(self._setting, state.best.found, self._setting.rng(state))
        return Step(replace(state.work, posterior=found and Posterior(found[0], float(found[1]))))

    def _match(self, state: State[Work]) -> Step[Work]:
        assert state.best is not None
        setting, plans, posterior = self._setting, state.best.found, state.work.posterior
        classes: Mapping[str, Any]
        if posterior is None:
            partners = {name: matches.heaviest(plans[name]) for name in setting.problem.free}
            posterior = Posterior({name: Chances.of(own) for name, own in partners.items()}, 1.0)
            classes = copy_classes(setting, partners)
        else:
            classes = self._classes()
        return Step(replace(state.work, posterior=matches.matched(setting.problem, plans, posterior, classes)))

    def _classes(self) -> Mapping[str, Any]:
        """Dense data have twins only where the weighing sees them, and would take long to colour."""
        source, target = (self._plan.nodes and side_classes(self._setting, side, self._plan.memory) for side in (0, 1))
        return {name: (source[name], target[name]) for name in source} if source and target else {}

    def so_far(self, state: State[Work]) -> Mapping[str, Chances]:
        """What is believed of the nodes, at any step."""
        if state.work.posterior is not None:
            return state.work.posterior.chances
        return {} if state.work.belief is None else self._linking.of_nodes(state.work.belief.chances)
