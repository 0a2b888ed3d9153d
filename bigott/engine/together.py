"""Several methods as one, solved side by side in threads."""

from collections.abc import Sequence
from typing import Any

from bigott.engine.loop import Run
from bigott.engine.method import Method, Schedule, Stage
from bigott.engine.state import State, Step
from bigott.kernels.threads import over_rows
from bigott.objectives.workload import SCATTER

States = tuple[State[Any], ...]

_SECONDS = 2.0
"""Threads wait for each other at the end of a step, so each takes about this many nominal seconds of its own steps."""


class Together[R](Method[States, list[R]]):
    """The methods have no subsolves. `step_time` is the nominal time of one step of them all."""

    def __init__(self, methods: Sequence[Method[Any, R]], step_time: float) -> None:
        self._runs, self._step_time = [Run(method) for method in methods], step_time
        self.first_work = tuple(run.first_state() for run in self._runs)
        self.kinds = tuple(kind for method in methods for kind in method.kinds)

    def schedule(self) -> Schedule:
        return Schedule([Stage("side by side", self._step)])

    def _step(self, state: State[States]) -> Step[States]:
        def advanced(some: slice) -> list[State[Any]]:
            return list(map(self._advanced, self._runs[some], state.work[some], strict=True))

        work = self._step_time / SCATTER
        states = tuple(own for part in over_rows(advanced, len(self._runs), work) for own in part)
        return Step(states, done=all(run.ended(own) for run, own in zip(self._runs, states, strict=True)))

    def _advanced(self, run: Run[Any, R], state: State[Any]) -> State[Any]:
        for _ in range(max(1, int(_SECONDS / self._step_time))):
            if run.ended(state):
                break
            state = run.advance(state)
        return state

    def result(self, state: State[States]) -> list[R]:
        return [run.method.result(own) for run, own in zip(self._runs, state.work, strict=True)]

    def salvage(self, state: State[States]) -> list[R]:
        return [run.salvage(own) for run, own in zip(self._runs, state.work, strict=True)]

    def constants(self) -> Sequence[Any]:
        return [own for run in self._runs for own in run.method.constants()]
