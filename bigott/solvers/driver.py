"""The one loop: attempts from several starts, each explored by mirror steps, finished, and judged by the objective."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from bigott.gradients.strategy import EXACT, candidates_carried
from bigott.gradients.total import Score, Slope, Total
from bigott.plans.base import Plan
from bigott.plans.polytope import Polytope
from bigott.plans.rounding import any_plan, rounded
from bigott.result import Record, Result
from bigott.solvers.attempts import Attempt, Options, plan_attempts
from bigott.solvers.candidates import start_sparse, step_sparse
from bigott.solvers.finish import ExactFinisher, Finisher, QuickFinisher, resolved
from bigott.solvers.loosening import loosen
from bigott.solvers.mirror import Rule, start_dense, step_dense
from bigott.solvers.signatures import Signatures, describe
from bigott.solvers.state import Candidates, Logits, Move, State, Track
from bigott.solvers.stopping import Patience
from bigott.solvers.vertex import nearest_vertex

Callback = Callable[[State], None]

_NEGLIGIBLE = 5e-5
"""An objective below this share of its size leaves another attempt nothing to gain."""
_GOOD = 0.1
"""Plans whose objective is below this share of its size have lost nothing to the taming of values."""
_CLOSE = 1e-3
"""Attempts that differ by less than this share may differ only in where an outlier went."""


class Solver:
    """Mirror steps and the quick finish work on the tame objective. The centred one polishes the plans, and judges."""

    def __init__(self, total: Total, options: Options) -> None:
        self.total, self.problem, self.options = total, total.problem, options
        self._finishing = options.finish and all(strategy.sharp for strategy in total.strategies)
        self._polishing = self._finishing and total.in_reach
        self._exact = all(strategy.soft in EXACT for strategy in total.strategies)
        # The first step of the finish reaches a vertex by itself, if it has an exact gain for plans on the host.
        whole = all(polytope.share is None for polytope in self.problem.polytopes.values())
        self._snapping = options.finish and not (self._finishing and self._exact and whole and not total.lead.gpu)
        self._carried = candidates_carried(max([2, *(len(term.axes) for term in self.problem.comparisons)]))
        self._finishers: dict[tuple[str, Total], Finisher] = {}

    def solve(self, state: State, callbacks: Sequence[Callback] = ()) -> Result:
        state = state.placed(self.total.lead.gpu and state.phase == "explore")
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
        score = state.best_score
        if self.total.centred is not self.total:
            score = self._score(self.total, state.best, state, hurried=status == "interrupted")
        status = status if status == "interrupted" else self._status(state)
        plans = {name: polytope.published(state.best[name]) for name, polytope in self.problem.polytopes.items()}
        return Result(plans, score.value, score.standard_error, status, state.history, tuple(self.total.weights))

    def _status(self, state: State) -> str:
        if not state.best_settled:
            return "max_iterations"
        programme = self.problem.free and self.problem.linear and not self.problem.unbalanced
        return "unproven" if programme and not self._polishing else "converged"

    def stop(self, state: State) -> str | None:
        if state.attempt and state.phase == "start" and (state.attempt >= len(self._attempts) or self._enough(state)):
            return "done"
        limit = self.options.max_iterations
        return "limit" if limit is not None and len(state.history) >= limit and state.phase != "judge" else None

    def _enough(self, state: State) -> bool:
        """Whether the best plans leave the next attempt nothing to gain."""
        tame = self.total.tame
        return self.total.never_negative and abs(state.best_score.loss - tame.floor) <= _NEGLIGIBLE * tame.size

    def step(self, state: State) -> State:
        phases = {"start": self._start, "explore": self._explore, "loosen": self._loosen, "judge": self._judge}
        return phases.get(state.phase, self._finish)(state)

    def _lead(self, state: State) -> Total:
        """The objective that this attempt explores."""
        return self.total.tame if self._attempts[state.attempt].tame else self.total.centred

    def _rng(self, state: State, *key: int) -> np.random.Generator:
        # Keyed by position in the algorithm, so that a resumed or retried step draws the same numbers.
        position = state.attempt, len(state.history), *key
        return np.random.default_rng(np.random.SeedSequence(self.options.seed, spawn_key=position))

    @cached_property
    def _signatures(self) -> dict[str, Signatures]:
        return describe(self.total.tame)

    @cached_property
    def _attempts(self) -> list[Attempt]:
        return plan_attempts(self.total, self.options, self._polishing, lambda: self._signatures)

    def _patience_of(self, attempt: Attempt) -> Patience:
        noisy = self.total.lead.soft == "sampled" and not self._finishing
        return Patience.of(self.options, self.problem.unbalanced and not attempt.held, self._exact, noisy)

    def _each_free(self, change: Callable[[Polytope, Plan], Plan], plans: Mapping[str, Plan]) -> dict[str, Plan]:
        return {**plans, **{name: change(self.problem.polytopes[name], plans[name]) for name in self.problem.free}}

    def _start(self, state: State) -> State:
        attempt, plans, centred = self._attempts[state.attempt], dict(self.problem.fixed), self.total.centred
        if state.attempt and not attempt.tame and state.best_score.loss - centred.floor < _GOOD * centred.size:
            return self._next_attempt(state)
        tracks: dict[str, Track] = {}
        given = self.options.given if state.attempt == 0 else {}
        proving = self._polishing and self.problem.linear and not attempt.explore
        for number, name in enumerate(self.problem.free):
            polytope = self.problem.polytopes[name].held if attempt.held else self.problem.polytopes[name]
            if proving:
                plans[name] = any_plan(polytope)
                continue
            signatures = self._signatures[name] if attempt.trust else Signatures.blank(polytope.shape)
            signatures = signatures.jittered(attempt.trust, attempt.noise, self._rng(state, number))
            if self.total.lead.dense_plans:
                plans[name], tracks[name] = start_dense(
                    polytope, signatures, given.get(name), self.total.lead.gpu and attempt.explore
                )
            else:
                plans[name], tracks[name] = start_sparse(polytope, signatures, given.get(name), self._carried)
        if given and all(name in given for name in self.problem.free):
            # The result is then no worse than the plans given.
            state = replace(self._judge(replace(state, plans={**plans, **given})), attempt=0)
        phase = "explore" if attempt.explore else "polish" if proving else "finish"
        phase = phase if self.problem.free else "judge"
        return replace(state, phase=phase, steps=0, plans=plans, tracks=tracks)

    def _explore(self, state: State) -> State:
        plans, tracks, sharpness = dict(state.plans), dict(state.tracks), []
        attempt, lead, cooling = self._attempts[state.attempt], self._lead(state), self._cooling(state)
        for number, name in enumerate(self.problem.free):
            energies = self._signatures[name].energies if attempt.relative else None
            slope = lead.slope(plans, name, self._rng(state, number), guide=energies is not None)
            before, rule = dict(plans), self._rule(state, name, slope, cooling)._replace(energies=energies)
            plans[name], tracks[name], gained, sharp = self._mirror(state, name, slope, rule)
            value = slope.value(gained)
            value += lead.penalty(before, value)
            sharpness.append(sharp)
        sizes = [self.problem.polytopes[name].mass for name in self.problem.free]
        record = Record(
            state.attempt, "explore", self.total.lead.soft, value, float(np.average(sharpness, weights=sizes))
        )
        state = replace(state, steps=state.steps + 1, plans=plans, tracks=tracks, history=(*state.history, record))
        patience = self._patience_of(attempt)
        settled = cooling == 1 and patience.explored(state.history[-state.steps :])
        if not settled and state.steps < patience.explore_steps:
            return state
        if self._snapping:
            plans = self._each_free(nearest_vertex, plans)
        phase = "finish" if self._finishing else "judge"
        return replace(state, phase=phase, steps=0, plans=plans, tracks={}, settled=settled)

    def _cooling(self, state: State) -> float:
        """The factor on the price of unbalanced marginals, which falls to 1."""
        prices = [price for own in self.problem.polytopes.values() for price in own.stiffness or () if price > 0]
        attempt = self._attempts[state.attempt]
        start = 0.0 if self.problem.linear or attempt.held else attempt.stiffness
        return max(1.0, start * 0.7**state.steps / min(prices, default=1.0))

    def _rule(self, state: State, name: str, slope: Slope, cooling: float) -> Rule:
        polytope, epsilon, lead = self.problem.polytopes[name], self.options.epsilon, self._lead(state)
        if epsilon is None and polytope.stiffness is None:
            return Rule()
        price = lead.chance / (slope.unit * polytope.mass)
        loss = state.history[-1].value if state.steps else lead.floor + lead.chance
        following = self._attempts[state.attempt].following
        factor = max(cooling, lead.prices.factor(name, state.plans, loss) if following else 1.0)
        return Rule(price=price * factor, fixed=epsilon and 1 / (epsilon * price))

    def _mirror(self, state: State, name: str, slope: Slope, rule: Rule) -> Move:
        polytope, plan, track = self.problem.polytopes[name], state.plans[name], state.tracks[name]
        if isinstance(track, Candidates):
            return step_sparse(polytope, plan, track, slope.gain, rule.energies, self._carried)
        assert isinstance(track, Logits)
        polytope = polytope.held if self._attempts[state.attempt].held else polytope
        return step_dense(polytope, plan, track, slope.gain, rule)

    def _finish(self, state: State) -> State:
        """A step of the phase "finish", in float32, or of the phase "polish", in float64."""
        plans, tracks, quick = dict(state.plans), dict(state.tracks), state.phase == "finish"
        attempt = self._attempts[state.attempt]
        snapped, patience = self._snapping and attempt.explore, self._patience_of(attempt)
        value, moving = self._finisher(state).step(plans, tracks, fresh=quick and state.steps == 0 and not snapped)
        record = self._finish_record(state, value + self.total.penalty(plans, value))
        comparable = state.steps > 1 and not attempt.held and (not quick or self._lead(state) is self.total.centred)
        if comparable and patience.hopeless(state.history[-1], record, state.best_score.loss):
            return self._next_attempt(replace(state, history=(*state.history, record)))
        state = replace(state, plans=plans, tracks=tracks, settled=not moving, history=(*state.history, record))
        if moving and state.steps + 1 < patience.finish_steps:
            return replace(state, steps=state.steps + 1)
        polish = quick and self._polishing and self._blurred(self._lead(state), value)
        last = "loosen" if self._polishing and self.problem.unbalanced else "judge"
        return replace(state, phase="polish" if polish else last, steps=0, tracks={})

    def _finish_record(self, state: State, loss: float) -> Record:
        return Record(state.attempt, "finish", str(self.total.lead.sharp), loss, 1.0)

    def _loosen(self, state: State) -> State:
        plans = dict(state.plans)
        loss, moving = loosen(self.total.centred, plans)
        going = moving and state.steps + 1 < self._patience_of(self._attempts[state.attempt]).finish_steps
        state = replace(state, plans=plans, history=(*state.history, self._finish_record(state, loss)))
        return replace(state, phase="loosen" if going else "judge", steps=state.steps + 1, settled=not moving)

    def _blurred(self, lead: Total, value: float) -> bool:
        """Whether the quick finish may have missed what the true objective would show."""
        return self.problem.linear or lead is not self.total.centred or not resolved(lead, value)

    def _finisher(self, state: State) -> Finisher:
        phase, lead = key = state.phase, self._lead(state)
        if key not in self._finishers:
            self._finishers[key] = QuickFinisher(lead) if phase == "finish" else ExactFinisher(self.total.centred, lead)
        return self._finishers[key]

    def _judge(self, state: State, hurried: bool = False) -> State:
        """End an attempt, and keep its plans if they are the best so far."""
        plans = self._each_free(rounded, state.plans)
        score = self._score(self.total.centred, plans, state, hurried)
        if self._beats(plans, score, state):
            state = replace(state, best=plans, best_score=score)
        state = replace(state, best_settled=state.best_settled or (state.phase == "judge" and state.settled))
        return self._next_attempt(state)

    def _beats(self, plans: Mapping[str, Plan], score: Score, state: State) -> bool:
        """Where an outlier without a partner makes two attempts about equal, the ordinary values decide."""
        best = state.best_score.loss
        close = state.best and abs(score.loss - best) < _CLOSE * abs(best)
        if not close or self.options.given or self.problem.linear or self.total.tame is self.total.centred:
            return score.loss < best
        new, old = (self._score(self.total.tame, own, state, hurried=True).loss for own in (plans, state.best))
        return new < old

    def _score(self, total: Total, plans: Mapping[str, Plan], state: State, hurried: bool) -> Score:
        least = 1.0 if total.lead.form == "streamed" else 10.0
        return total.score(plans, self._rng(state), 1.0 if hurried else max(least, 2 * total.step_time))

    def _next_attempt(self, state: State) -> State:
        return replace(state, attempt=state.attempt + 1, phase="start", steps=0, plans={}, tracks={}, settled=True)
