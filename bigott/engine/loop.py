"""The one loop over stages."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from bigott.engine.method import Method, Stage, Subsolve
from bigott.engine.state import ENDED, State, Step
from bigott.errors import plain_interrupts

Callback = Callable[[State[Any]], None]


def solve[W, R](run: Run[W, R], state: State[W], callbacks: Sequence[Callback] = ()) -> R:
    """The only place that catches Ctrl-C. A method that needs another has a `Subsolve`, and never calls this."""
    try:
        with plain_interrupts():
            while not run.ended(state):
                state = run.advance(state)
                for notify in callbacks:
                    notify(state)
            return run.method.result(state)
    except KeyboardInterrupt:
        pass  # Leaving the handler frees what the broken step held.
    return run.salvage(state)


class Run[W, R]:
    """Maps each state of a method to the next."""

    def __init__(self, method: Method[W, R]) -> None:
        self.method, schedule = method, method.schedule()
        self._stages = schedule.stages
        self._places = {stage.name: place for place, stage in enumerate(self._stages)}
        self._attempt = range(len(schedule.before), len(schedule.before) + len(schedule.each_attempt))
        self._inner: Run[Any, Any] | None = None

    def first_state(self) -> State[W]:
        return State(self.method.first_work)

    def ended(self, state: State[W]) -> bool:
        return state.stage == ENDED or self.method.halted(state)

    def advance(self, state: State[W]) -> State[W]:
        """Take one step, of the innermost method."""
        if self._is_before_first(state):
            state = self._entered(state, 0)
        if state.stage == ENDED:
            return state
        stage = self._stage(state)
        if isinstance(stage, Stage):
            return self._after(state, stage.step(state))
        run = self.inner(state)
        inner = state.inner or run.first_state()
        if not run.ended(inner):
            return replace(state, inner=run.advance(inner))
        step = stage.adopt(state, run.method.result(inner))
        self._inner = None
        return self._after(replace(state, inner=None), step)

    def inner(self, state: State[W]) -> Run[Any, Any]:
        """The run of the `Subsolve` that the state is at."""
        stage = self._stage(state)
        assert isinstance(stage, Subsolve)
        self._inner = self._inner or Run(stage.pose(state))
        return self._inner

    def salvage(self, state: State[W]) -> R:
        if self._is_before_first(state) and self._stages:
            state = replace(state, stage=self._stages[0].name)
        stage = None if state.stage == ENDED else self._stage(state)
        if isinstance(stage, Subsolve) and stage.salvaged:
            run = self.inner(state)
            state = replace(state, work=stage.adopt(state, run.salvage(state.inner or run.first_state())).work)
        return self.method.salvage(state)

    def _is_before_first(self, state: State[W]) -> bool:
        """A checkpoint may be at a stage that another budget leaves out. Its attempt then begins again."""
        return state.stage != ENDED and state.stage not in self._places

    def _stage(self, state: State[W]) -> Stage | Subsolve:
        return self._stages[self._places[state.stage]]

    def _after(self, state: State[W], step: Step[W]) -> State[W]:
        best, place = state.best, self._places[state.stage]
        if step.contender and (best is None or self.method.beats(step.contender, best, state)):
            best = step.contender
        history = (*state.history, step.record) if step.record else state.history
        state = replace(state, work=step.work, steps=state.steps + 1, best=best, history=history)
        if not step.done:
            return state
        return self._entered(state, self._attempt.stop if step.abandon else place + 1)

    def _entered(self, state: State[W], place: int) -> State[W]:
        """The state at the first stage from `place` on that has something to do."""
        state = replace(state, steps=0)
        while True:
            if self._attempt and place == self._attempt.stop and self._tries_again(state):
                state, place = replace(state, attempt=state.attempt + 1), self._attempt.start
            if place == len(self._stages):
                return replace(state, stage=ENDED)
            if self._stages[place].when(state):
                return replace(state, stage=self._stages[place].name)
            place += 1

    def _tries_again(self, state: State[W]) -> bool:
        if state.attempt + 1 >= self.method.offer(state).total:
            return False
        return state.best is None or not self.method.enough(state.best)
