"""The stages that end at a vertex: "finish" in float32, "polish" in float64, and "loosen" for unbalanced plans."""

from dataclasses import replace

from bigott.engine.state import State, Step
from bigott.methods.transport.finish import ExactFinisher, Finisher, QuickFinisher, resolved
from bigott.methods.transport.loosening import loosen
from bigott.methods.transport.setting import Setting
from bigott.methods.transport.stopping import MOST_FINISH_STEPS, hopeless
from bigott.methods.transport.work import Work
from bigott.objectives.objective import Objective
from bigott.solution import Record


class Finishing:
    def __init__(self, setting: Setting) -> None:
        self._setting = setting
        # Each keeps its last gradient, which the next step needs.
        self._finishers: dict[tuple[str, Objective], Finisher] = {}

    def finish(self, state: State[Work]) -> Step[Work]:
        setting, manner = self._setting, state.work.manner
        guide, at_vertex = setting.guide(manner), state.steps > 0 or (setting.snaps and manner.explore)
        at_vertex |= state.work.posterior is not None and not manner.explore
        finisher = self._finishers.setdefault(("finish", guide), QuickFinisher(guide))
        untamed = guide is setting.objective.centred
        step, value = self._step(state, finisher, fresh=not at_vertex, comparable=untamed)
        blurred = setting.problem.linear or not untamed or not resolved(guide, value)
        return replace(step, work=replace(step.work, blurred=blurred))

    def polish(self, state: State[Work]) -> Step[Work]:
        guide, centred = self._setting.guide(state.work.manner), self._setting.objective.centred
        finisher = self._finishers.setdefault(("polish", guide), ExactFinisher(centred, guide))
        step = self._step(state, finisher, fresh=False, comparable=True)[0]
        if not self._setting.programme:
            return step
        return replace(step, work=replace(step.work, gap=sum(finisher.gaps.values())))

    def loosen(self, state: State[Work]) -> Step[Work]:
        plans = dict(state.work.plans)
        loss, moving = loosen(self._setting.objective.centred, plans)
        return self._taken(state, replace(state.work, plans=plans), loss, moving)

    def _step(self, state: State[Work], finisher: Finisher, fresh: bool, comparable: bool) -> tuple[Step[Work], float]:
        """Also returns the value without penalties. `comparable` says that it is in the judge's terms."""
        plans, bases = dict(state.work.plans), dict(state.work.bases)
        value, moving = finisher.step(plans, bases, fresh)
        loss = value + self._setting.objective.penalty(plans, value)
        step = self._taken(state, replace(state.work, plans=plans, bases=bases), loss, moving)
        if comparable and step.record and self._is_lost(state, step.record):
            step = Step(state.work.cleared(), record=step.record, abandon=True)
        return step, value

    def _is_lost(self, state: State[Work], record: Record) -> bool:
        if state.best is None or state.steps < 2 or state.work.manner.tight:
            return False
        return hopeless(state.history[-1], record, state.best.score.loss)

    def _taken(self, state: State[Work], work: Work, loss: float, moving: bool) -> Step[Work]:
        done = not moving or state.steps + 1 >= MOST_FINISH_STEPS
        work = replace(work, settled=not moving, bases={} if done else work.bases)
        return Step(work, done, Record(state.attempt, "finish", str(self._setting.lead.sharp), loss, 1.0))
