"""The stages of an attempt: start from the geometry or from the plain solver, and let held-out answers judge."""

from dataclasses import replace
from typing import Any, NamedTuple

from bigott.engine.attempts import Offer
from bigott.engine.method import Stage, Stages, Subsolve
from bigott.engine.state import Contender, State, Step, generator
from bigott.matching.beliefs import Belief
from bigott.matching.poses import first_guess
from bigott.methods.transport.method import Transport
from bigott.methods.triplets.repeats import Repeats
from bigott.methods.triplets.rivalry import Rivalry
from bigott.methods.triplets.setting import MIRRORING, POSING, StudyPair
from bigott.methods.triplets.settling import fused_step, geometry_step
from bigott.methods.triplets.verdict import Judge, Side
from bigott.methods.triplets.work import Outcome, Work
from bigott.solution import Record, Solution

_FEW_POSES, _MANY_POSES = 16, 256
_CLEAR = 0.3
"""With partners this likely on average, questions that the studies share would have shown."""
_MISSED_SHARE = 0.1
"""Holding out more of the answers than this may be why the plain solver finds nothing."""
_FEWEST_HELD = 100
_FUSED_STEPS = 20


class _Attempt(NamedTuple):
    poses: int = 0
    """How many random poses the geometry starts from, or 0 to start from the plain solver."""
    thin: bool = False
    """Whether only a few answers stay held out. Its verdict then counts only if it rests on repeated questions."""


class Search:
    def __init__(self, pair: StudyPair) -> None:
        self._pair = pair
        self._kept: dict[bool, tuple[Judge, Repeats]] = {}

    def stages(self) -> Stages:
        return [
            Stage("superpose", self._superpose, lambda state: self._attempt(state).poses > 0),
            Subsolve("solve", self._plain, self._adopt, lambda state: not self._attempt(state).poses, gpu=True),
            Stage("settle", self._settle, lambda state: state.work.belief is not None),
            Stage("weigh other poses", self._weigh, lambda state: len(state.work.guesses) > 0),
            Stage("fuse", self._fuse, lambda state: state.work.outcome.verdict.repeat_weight > 0),
            Stage("judge", self._submit),
        ]

    def offer(self, state: State[Work]) -> Offer:
        return Offer(needed=len(self._attempts(state.work)))

    def release(self) -> None:
        self._kept.clear()

    def _attempts(self, work: Work) -> list[_Attempt]:
        attempts = [_Attempt()]
        if work.has_shape:
            attempts = [_Attempt(_FEW_POSES), _Attempt(), _Attempt(_MANY_POSES)]
        if any(own.held_share > _MISSED_SHARE and len(own.held_out) > 2 * _FEWEST_HELD for own in self._pair.studies):
            attempts.append(_Attempt(thin=True))
        return attempts

    def _attempt(self, state: State[Work]) -> _Attempt:
        return self._attempts(state.work)[state.attempt]

    def _witnesses(self, state: State[Work]) -> tuple[Judge, Repeats]:
        thin, pair = self._attempt(state).thin, self._pair
        if thin not in self._kept:
            studies = [study.holding(_FEWEST_HELD) for study in pair.studies] if thin else pair.studies
            first, second = map(Side, studies, state.work.embeddings, state.work.clouds, strict=True)
            self._kept = {thin: (Judge((first, second), pair.passes), pair.repeats(studies))}
        return self._kept[thin]

    def _superpose(self, state: State[Work]) -> Step[Work]:
        (source, target), rng = state.work.clouds, generator(self._pair.seed, POSING, state.attempt)
        partners = first_guess(source, target, self._attempt(state).poses, rng)
        return Step(replace(state.work, belief=Belief.at(source, target, partners)))

    def _plain(self, state: State[Work]) -> Transport:
        return Transport(self._witnesses(state)[1].setting)

    def _adopt(self, state: State[Any], solution: Solution) -> Step[Work]:
        source, target = state.work.clouds
        belief = Belief.at(source, target, solution.plans["a"].matching())
        outcome, record = self._judged(state, belief, True, "plain")
        work = replace(state.work, belief=None if outcome.verdict.repeat_weight else belief, outcome=outcome)
        # Too few answers for a verdict may still be enough for this solver.
        contender = None if outcome.verdict.held_out.found else self._contender(state, outcome)
        return Step(work, record=record, contender=contender)

    def _settle(self, state: State[Any]) -> Step[Work]:
        belief, at_rest, done = geometry_step(state.work.belief, self._pair.clues, state.steps)
        if not done:
            return Step(replace(state.work, belief=belief), done=False)
        rng = generator(self._pair.seed, MIRRORING, state.attempt)
        work = self._rivalry(state).opened(state.work, belief, at_rest, rng)
        return Step(work, record=_record(state, work.outcome, "embedding"))

    def _weigh(self, state: State[Work]) -> Step[Work]:
        work = self._rivalry(state).advanced(state.work)
        record = None if work.outcome is state.work.outcome else _record(state, work.outcome, "embedding")
        return Step(work, not work.guesses, record)

    def _rivalry(self, state: State[Work]) -> Rivalry:
        return Rivalry(self._pair.clues, self._witnesses(state)[0])

    def _fuse(self, state: State[Any]) -> Step[Work]:
        last, repeats = state.work.outcome, self._witnesses(state)[1]
        outcome, record = self._judged(state, *fused_step(last.belief, repeats, last.verdict.repeat_weight), "fused")
        done = outcome.settled or not outcome.verdict.repeat_weight or state.steps + 1 == _FUSED_STEPS
        return Step(replace(state.work, outcome=outcome._replace(rival=last.rival)), done, record)

    def _submit(self, state: State[Any]) -> Step[Work]:
        return Step(replace(state.work, outcome=None), contender=self._contender(state, state.work.outcome))

    def _contender(self, state: State[Work], outcome: Outcome) -> Contender | None:
        counts = outcome.verdict.repeat_weight or not self._attempt(state).thin
        return Contender(outcome, outcome.score) if counts else None

    def _judged(self, state: State[Work], belief: Belief, at_rest: bool, route: str) -> tuple[Outcome, Record]:
        outcome = Outcome(belief, self._witnesses(state)[0](belief.carriers()), at_rest)
        return outcome, _record(state, outcome, route)


def _record(state: State[Work], outcome: Any, route: str) -> Record:
    return Record(state.attempt, "match", route, 1 - outcome.verdict.held_out.agreement, outcome.sharpness)


def is_clear(outcome: Outcome) -> bool:
    return outcome.verdict.held_out.found and outcome.sharpness >= _CLEAR
