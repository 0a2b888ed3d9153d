"""The stages of a transport solve, and its result."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from bigott.engine.attempts import Offer
from bigott.engine.method import HURRY, Job, Schedule, Stage, Subsolve
from bigott.engine.state import ENDED, Contender, State, Step
from bigott.errors import ProblemError
from bigott.kernels.simplex import Basis
from bigott.matching.chances import Chances
from bigott.matching.frames.frame import Pairs
from bigott.matching.frames.search import Search
from bigott.matching.growth import Belief
from bigott.matching.repeats import Rivalry
from bigott.methods.transport import judging, matches
from bigott.methods.transport.attempts import Course, course_of
from bigott.methods.transport.copies import COPY, may_be_copy, try_copy
from bigott.methods.transport.exploring import explore, start
from bigott.methods.transport.finishing import Finishing
from bigott.methods.transport.framing import Framing
from bigott.methods.transport.identification import Identification
from bigott.methods.transport.identifying import Identifying
from bigott.methods.transport.identity import options_identity, problem_identity
from bigott.methods.transport.setting import Setting
from bigott.methods.transport.spacing import Spacing
from bigott.methods.transport.work import Candidates, Logits, Manner, Momentum, Posterior, Work
from bigott.objectives.objective import Score
from bigott.objectives.workload import scoring_time
from bigott.planning.overrides import Overrides
from bigott.plans.base import Plan
from bigott.plans.items import Items
from bigott.plans.polytope import Polytope
from bigott.plans.rounding import any_plan, rounded
from bigott.solution import Record, Solution

JUDGE_GIVEN = "judge given"
_PAST_THE_STEPS = "judge", "believe", "weigh", "late core", "late growth", "rival", "match", ENDED
_UNSCORED = Score(math.nan, math.nan, math.nan)


class Transport(Job[Work, Solution]):
    name = "align"
    kinds = Work, Manner, Logits, Candidates, Momentum, Basis, Score, Belief, Chances, Posterior, Rivalry, Search, Pairs

    def __init__(
        self,
        setting: Setting,
        overrides: Overrides | None = None,
        identification: Identification | None = None,
        spacing: Spacing | None = None,
    ) -> None:
        self.setting, self.problem, self._overrides = setting, setting.problem, overrides or Overrides()
        self.tensors = [side for term in self.problem.comparisons for side in term.sides]
        self._identifying = identification and Identifying(setting, identification, Transport)
        self._framing = spacing and Framing(setting, spacing, identification is not None, Transport)
        self.alone = spacing is not None and spacing.alone
        self.reserved = sum(own.memory for own in (identification, spacing) if own)
        self.first_work = Work(given=dict(setting.options.given))

    def schedule(self) -> Schedule:
        setting, finishing, gpu = self.setting, Finishing(self.setting), self.setting.lead.gpu
        stages = [Stage("start", self._start, gpu=setting.explores and not self.alone)]
        if setting.explores and not self.alone:
            stages.append(Stage("explore", partial(explore, setting), lambda s: s.work.manner.explore, gpu=True))
        if setting.finishes and (setting.explores or not setting.polishes):
            stages.append(Stage("finish", finishing.finish, gpu=gpu))
        if setting.polishes:
            stages.append(Stage("polish", finishing.polish, lambda state: state.work.blurred, gpu))
        if setting.polishes and self.problem.unbalanced:
            stages.append(Stage("loosen", finishing.loosen))
        stages.append(Stage("judge", self._judge, gpu=gpu))
        before: list[Stage | Subsolve] = [Stage(JUDGE_GIVEN, partial(judging.judge_given, setting), self._all_given)]
        if not self._overrides.route and may_be_copy(setting):
            before.append(Stage(COPY, partial(try_copy, setting), lambda state: not state.work.given))
        before += self._framing.stages() if self._framing else []
        if self._identifying is None:
            return Schedule(before, stages)
        return Schedule([*before, *self._identifying.before()], stages, self._identifying.after())

    def _all_given(self, state: State[Work]) -> bool:
        return bool(state.work.given) and all(name in state.work.given for name in self.problem.free)

    @cached_property
    def _course(self) -> Course:
        return course_of(self.setting)

    def _start(self, state: State[Work]) -> Step[Work]:
        if (plan := state.work.placed) is not None:
            manner, plans = Manner(explore=False), dict.fromkeys(self.problem.free, plan)
            return Step(replace(state.work.cleared(), manner=manner, plans=plans, settled=state.work.settled))
        if state.work.posterior and not state.attempt:
            return Step(self._grown(state.work, state.work.posterior))
        attempt = self._course.attempts[state.attempt]
        untamed = state.attempt > 0 and not attempt.manner.tame
        if untamed and state.best and judging.lost_nothing_to_taming(self.setting, state.best):
            return Step(state.work, abandon=True)
        return start(self.setting, state, attempt)

    def _judge(self, state: State[Work]) -> Step[Work]:
        step = judging.judge(self.setting, state)
        assert step.contender is not None
        return replace(step, record=Record(0, "place", "frame", step.contender.score.loss, 1.0)) if self.alone else step

    def _grown(self, work: Work, posterior: Posterior) -> Work:
        """The finish starts from the likeliest matchings."""
        plans = dict(self.problem.fixed)
        for name in self.problem.free:
            polytope, chances = self.problem.polytopes[name].tightened, posterior.chances.get(name)
            plans[name] = any_plan(polytope) if chances is None else matches.likeliest_plan(polytope, chances)
        return replace(work.cleared(), manner=Manner(explore=False, tight=self.problem.unbalanced), plans=plans)

    def offer(self, state: State[Work]) -> Offer:
        if state.work.copied or self.alone:
            return Offer()
        grown = state.work.posterior or state.work.framed
        return Offer(restarts=self.setting.options.restarts) if grown else self._course.offer

    def beats(self, new: Contender, best: Contender, state: State[Work]) -> bool:
        return judging.beats(self.setting, new, best, state)

    def enough(self, best: Contender) -> bool:
        return judging.leaves_nothing(self.setting, best)

    def halted(self, state: State[Work]) -> bool:
        limit = self.setting.options.max_iterations
        return limit is not None and len(state.history) >= limit and state.stage not in _PAST_THE_STEPS

    def result(self, state: State[Work]) -> Solution:
        if not state.work.any_settled:
            status = "max_iterations"
        else:
            status = "unproven" if self.setting.programme and not self.setting.polishes else "converged"
        return self._solution(state, *self._best(state, hurried=False), status)

    def salvage(self, state: State[Work]) -> Solution:
        """Where there is no time to judge, a whole attempt counts for more than the one that was under way."""
        if state.work.plans or state.best:
            if sum(map(scoring_time, self.problem.comparisons, self.setting.strategies, strict=False)) <= HURRY:
                return self._solution(state, *self._best(state, hurried=True), "interrupted")
            plans = state.best.found if state.best else self.setting.each_free(rounded, state.work.plans)
            return self._solution(state, plans, _UNSCORED, "interrupted")
        believed = self._identifying.so_far(state) if self._identifying else {}
        given = {
            name: matches.plan_of(self.problem.polytopes[name].tightened, own.likely) for name, own in believed.items()
        }
        given |= dict.fromkeys(self.problem.free, state.work.placed) if state.work.placed else {}
        plans = {name: _unsolved(self.problem.polytopes[name], state.work.given | given) for name in self.problem.free}
        published = _published(self.problem.polytopes, {**self.problem.fixed, **plans})
        weights = tuple(math.nan if term.weight is None else term.weight for term in self.problem.terms)
        return Solution(published, math.nan, math.nan, "interrupted", (), weights)

    def _best(self, state: State[Work], hurried: bool) -> tuple[Mapping[str, Plan], Score]:
        """Among the attempts that were judged, and any that is under way."""
        setting, best = self.setting, state.best
        if state.work.plans:
            last = judging.contender(setting, state, state.work.plans, hurried)
            best = last if best is None or self.beats(last, best, state) else best
        assert best is not None
        if setting.objective.centred is setting.objective:
            return best.found, best.score
        return best.found, judging.score(setting, setting.objective, state, best.found, hurried)

    def _solution(self, state: State[Work], plans: Mapping[str, Plan], score: Score, status: str) -> Solution:
        published, weights = _published(self.problem.polytopes, plans), tuple(self.setting.objective.weights)
        solution = Solution(published, score.value, score.standard_error, status, state.history, weights)
        solution = replace(solution, gap=state.work.gap)
        if not (posterior := state.work.posterior) or not posterior.partners:
            return solution
        identified = {name: matches.published(plan, posterior, name) for name, plan in published.items()}
        return replace(solution, plans=identified, found=posterior.found)

    def constants(self) -> Sequence[Any]:
        shared = [part for polytope in self.problem.polytopes.values() for part in polytope.shared_parts]
        return [*self.problem.fixed.values(), *self.first_work.given.values(), *shared]

    def identity(self) -> dict[str, Any]:
        options = options_identity(self.problem, self.setting.options, self._overrides)
        return {"problem": problem_identity(self.problem), "options": options}

    def warm_start(self, arrays: dict[str, Any]) -> Work:
        from bigott.storage.results import plan_from, within

        kept, given = within("best", arrays) or within("plans", arrays), {}
        for name in self.problem.free if kept else ():
            own, sides = within(name, kept), self.problem.polytopes[name].sides
            moved = [_moved(side, own.get(key)) for side, key in zip(sides, ("rows", "columns"), strict=True)]
            given[name] = plan_from(own, *moved)
        return Work(given=given)


def _published(polytopes: Mapping[str, Polytope], plans: Mapping[str, Plan]) -> dict[str, Plan]:
    return {name: polytope.published(plans[name]) for name, polytope in polytopes.items()}


def _unsolved(polytope: Polytope, given: Mapping[str, Plan]) -> Plan:
    if polytope.name in given:
        return rounded(polytope, given[polytope.name])
    try:
        return any_plan(polytope.tightened)
    except ProblemError:  # Forbidden pairs leave an unbalanced plan no way to keep to its weights.
        raise KeyboardInterrupt from None


def _moved(items: Items, weights: Any) -> Items:
    return items if weights is None else replace(items, weights=weights, offered=items.weights)
