"""The one loop: attempts from several starts, each explored by mirror steps, finished, and judged by the objective."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bigott.gradients.gain import Gain
from bigott.gradients.objective import Objective
from bigott.gradients.operands import Operands
from bigott.gradients.routes import ROUTES
from bigott.gradients.strategy import EXACT, candidates_carried
from bigott.plans.base import Plan
from bigott.result import Record, Result
from bigott.solvers.candidates import start_sparse, step_sparse
from bigott.solvers.finish import Finisher
from bigott.solvers.mirror import Rule, start_dense, step_dense
from bigott.solvers import mirror
from bigott.solvers.signatures import Signatures, describe, jittered
from bigott.solvers.state import Candidates, Logits, Move, State
from bigott.solvers.vertex import nearest_vertex

Callback = Callable[[State], None]

_PHASE_STEPS = {"explore": 60, "finish": 100}
SHARP = 0.9
STALL = 0.01
NOISE = 0.05


@dataclass(frozen=True)
class Options:
    seed: int = 0
    informed: bool = True
    """Whether to start from signatures rather than from the product of the marginals."""
    given: Mapping[str, Plan] = field(default_factory=dict)
    epsilon: float | None = None
    finish: bool = True
    restarts: int | None = None
    max_iterations: int | None = None


class Attempt(NamedTuple):
    trust: float
    """How much the signatures count in the start."""
    noise: float
    explore: bool = True


class Solver:
    def __init__(self, operands: Operands, options: Options) -> None:
        self.operands, self.options = operands, options
        self.problem, self.strategy, self.objective = operands.problem, operands.strategy, Objective(operands)
        self._finishing = options.finish and self.strategy.sharp is not None
        self._finisher = Finisher(self.objective, self._exact_gain)

    def solve(self, state: State, callbacks: Sequence[Callback] = ()) -> Result:
        try:
            while (status := self.stop(state)) is None:
                state = self.step(state)
                for notify in callbacks:
                    notify(state)
        except KeyboardInterrupt:
            if not state.plans and not state.best:
                raise
            status = "interrupted"
        if state.plans:
            state = self._judge(replace(state, settled=False), hurried=status == "interrupted")
        if status != "interrupted":
            status = "converged" if state.best_settled else "max_iterations"
        plans = {name: plan.with_mass(1.0) for name, plan in state.best.items() if name.isalnum()}
        return Result(plans, *state.best_value, status, state.history)

    def stop(self, state: State) -> str | None:
        if state.attempt and state.phase == "start":
            perfect = self.problem.loss.built_in and state.best_value.value <= 1e-9 * abs(self.objective.constant)
            if perfect or state.attempt == len(self._attempts):
                return "done"
        limit = self.options.max_iterations
        return "max_iterations" if limit is not None and len(state.history) >= limit and state.phase != "judge" else None

    def step(self, state: State) -> State:
        phases = {"start": self._start, "explore": self._explore, "finish": self._finish, "judge": self._judge}
        return phases[state.phase](state)

    def _rng(self, state: State, *key: int) -> np.random.Generator:
        # Keyed by position in the algorithm, so that a resumed or retried step draws the same numbers.
        return np.random.default_rng(np.random.SeedSequence(self.options.seed, spawn_key=(state.attempt, len(state.history), *key)))

    @cached_property
    def _signatures(self) -> dict[str, Signatures]:
        return describe(self.operands)

    @cached_property
    def _attempts(self) -> list[Attempt]:
        options = self.options
        if not self.problem.free or (self.problem.linear and self._finishing and self.strategy.soft in EXACT and options.epsilon is None):
            return [Attempt(0.0, 0.0, explore=False)]
        attempts = [Attempt(1.0, NOISE) if options.informed else Attempt(0.0, 0.0)]
        if self._finishing and self.strategy.dense_plans and self.strategy.filled and self.strategy.soft in EXACT:
            attempts.append(Attempt(0.0, 0.0, explore=False))
        count = 1 + options.restarts if options.restarts is not None else self._affordable_attempts(len(attempts))
        return (attempts + [Attempt(0.5 * (number % 2), 2.0) for number in range(count)])[:count]

    def _affordable_attempts(self, planned: int) -> int:
        time = self.strategy.step_time + 5e-9 * sum(math.prod(self.problem.polytopes[name].shape) for name in self.problem.free)
        if self.problem.linear or time > 0.02:
            return 1
        alike = any(len(np.unique(side.round(2), axis=0)) <= len(side) / 2 for side, _, _ in self._signatures.values())
        return max(planned, min(32, int((0.02 if alike else 2e-5) / time)))

    def _start(self, state: State) -> State:
        attempt, plans, tracks = self._attempts[state.attempt], dict(self.problem.fixed), {}
        for number, name in enumerate(self.problem.free):
            polytope = self.problem.polytopes[name]
            blank = Signatures(np.empty((polytope.shape[0], 0), np.float32), np.empty((polytope.shape[1], 0), np.float32), None)
            signatures = jittered(self._signatures[name] if attempt.trust else blank, attempt.trust, attempt.noise, self._rng(state, number))
            given = self.options.given.get(name) if state.attempt == 0 else None
            if self.strategy.dense_plans:
                plans[name], tracks[name] = start_dense(polytope, signatures, given)
            else:
                plans[name], tracks[name] = start_sparse(polytope, signatures, given, candidates_carried(len(self.problem.axes)))
        if state.attempt == 0 and self.options.given and all(name in self.options.given for name in self.problem.free):
            warm = {name: self.problem.polytopes[name].round(plan) for name, plan in self.options.given.items()}
            state = replace(self._judge(replace(state, plans={**plans, **warm})), attempt=0)
        phase = "explore" if attempt.explore else "finish" if self.problem.free else "judge"
        return replace(state, phase=phase, steps=0, plans=plans, tracks=tracks)

    def _explore(self, state: State) -> State:
        plans, tracks, values, sharpness = dict(state.plans), dict(state.tracks), [], []
        for number, name in enumerate(self.problem.free):
            gain = ROUTES[self.strategy.soft](self.operands, plans, name, self._rng(state, number))
            plans[name], tracks[name], gained, sharp = self._mirror(name, plans[name], tracks[name], gain)
            values.append(self.objective.of_gain(gained, name))
            sharpness.append(sharp)
        sizes = [self.problem.polytopes[name].mass for name in self.problem.free]
        record = Record(state.attempt, "explore", self.strategy.soft, values[-1], float(np.average(sharpness, weights=sizes)))
        state = replace(state, steps=state.steps + 1, plans=plans, tracks=tracks, history=(*state.history, record))
        settled = self._explored(state.history[-state.steps :])
        if not settled and (state.steps < _PHASE_STEPS["explore"] or self.options.epsilon is not None):
            return state
        if self.options.finish and not (self._finishing and self.strategy.soft in EXACT):
            plans = {name: plan if name in self.problem.fixed else nearest_vertex(self.problem.polytopes[name], plan) for name, plan in plans.items()}
        return replace(state, phase="finish" if self._finishing else "judge", steps=0, plans=plans, tracks={}, settled=settled)

    def _mirror(self, name: str, plan: Plan, track: object, gain: Gain) -> Move:
        polytope, epsilon = self.problem.polytopes[name], self.options.epsilon
        if isinstance(track, Candidates):
            return step_sparse(polytope, plan, track, gain, self._signatures[name], candidates_carried(len(self.problem.axes)))
        assert isinstance(track, Logits)
        if epsilon is None:
            return step_dense(polytope, plan, track, gain, self._signatures[name], Rule(mirror.PACE))
        scale = abs(self.objective.constant) or self.problem.loss.scale
        return step_dense(polytope, plan, track, gain, None, Rule(fixed=self.problem.unit * polytope.mass / (epsilon * scale)))

    def _explored(self, records: Sequence[Record]) -> bool:
        """Whether mirror steps have done what they can: the plans are sharp, or have stopped changing."""
        last = records[-1]
        if self.options.epsilon is None and last.sharpness > SHARP:
            return True
        if len(records) < 4:
            return False
        before, tolerance = records[-2], STALL if self.options.epsilon is None else 1e-5
        progress = abs(max(record.value for record in records) - last.value)
        steady = abs(last.sharpness - before.sharpness) <= tolerance * last.sharpness
        return steady and (abs(last.value - before.value) <= tolerance * progress or self.strategy.soft not in EXACT and self.options.epsilon is None)

    def _exact_gain(self, plans: Mapping[str, Plan], name: str) -> Gain:
        soft = any(isinstance(plans[free].matrix, np.ndarray) for free in self.problem.free)
        route = self.strategy.soft if soft else self.strategy.sharp
        assert route is not None
        return ROUTES[route](self.operands, plans, name, np.random.default_rng(0))

    def _finish(self, state: State) -> State:
        plans, tracks = dict(state.plans), dict(state.tracks)
        value, moving = self._finisher.step(plans, tracks, fresh=state.steps == 0)
        record = Record(state.attempt, "finish", str(self.strategy.sharp), value, 1.0)
        phase = "finish" if moving and state.steps + 1 < _PHASE_STEPS["finish"] else "judge"
        return replace(state, phase=phase, steps=state.steps + 1, plans=plans, tracks=tracks, history=(*state.history, record), settled=not moving)

    def _judge(self, state: State, hurried: bool = False) -> State:
        """End an attempt, and keep its plans if they are the best so far."""
        plans = {name: plan if name in self.problem.fixed else self.problem.polytopes[name].round(plan) for name, plan in state.plans.items()}
        value = self.objective(plans, self._rng(state), patience=1.0 if hurried else max(10.0, 2 * self.strategy.step_time))
        if value.value < state.best_value.value:
            state = replace(state, best=plans, best_value=value)
        return replace(state, attempt=state.attempt + 1, phase="start", steps=0, plans={}, tracks={}, settled=True, best_settled=state.best_settled or (state.phase == "judge" and state.settled))
