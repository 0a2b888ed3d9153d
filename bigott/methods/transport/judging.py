"""The stage "judge": round the plans onto their marginals, and let the objective rank the attempts."""

from collections.abc import Mapping
from dataclasses import replace

from bigott.engine.method import HURRY
from bigott.engine.state import Contender, State, Step
from bigott.methods.transport.setting import Setting
from bigott.methods.transport.work import Work
from bigott.objectives.objective import Objective, Score
from bigott.objectives.strategy import Form
from bigott.plans.base import Plan
from bigott.plans.rounding import rounded

_NEGLIGIBLE = 5e-5
"""An objective below this share of its size leaves another attempt nothing to gain."""
_GOOD = 0.1
"""Plans whose objective is below this share of its size have lost nothing to the taming of values."""
_CLOSE = 1e-3
"""Attempts that differ by less than this share may differ only in where an outlier went."""
_BRIEF, _AMPLE = 1.0, 10.0
"""The nominal seconds that an exact value may take: the first on streamed tensors, and to break a tie."""


def judge(setting: Setting, state: State[Work]) -> Step[Work]:
    work = replace(state.work.cleared(), any_settled=state.work.any_settled or state.work.settled)
    return Step(work, contender=contender(setting, state, state.work.plans))


def judge_given(setting: Setting, state: State[Work]) -> Step[Work]:
    """The result is then no worse than the plans given."""
    return Step(state.work, contender=contender(setting, state, {**setting.problem.fixed, **state.work.given}))


def contender(setting: Setting, state: State[Work], plans: Mapping[str, Plan], hurried: bool = False) -> Contender:
    plans = setting.each_free(rounded, plans)
    return Contender(plans, score(setting, setting.objective.centred, state, plans, hurried))


def score(
    setting: Setting, objective: Objective, state: State[Work], plans: Mapping[str, Plan], hurried: bool
) -> Score:
    least = _BRIEF if setting.lead.form is Form.STREAMED else _AMPLE
    return objective.score(plans, setting.rng(state), HURRY if hurried else max(least, 2 * setting.step_time))


def beats(setting: Setting, new: Contender, best: Contender, state: State[Work]) -> bool:
    """Where an outlier without a partner makes two attempts about equal, the ordinary values decide."""
    objective = setting.objective
    close = abs(new.score.loss - best.score.loss) < _CLOSE * abs(best.score.loss)
    promised_least = bool(state.work.given) or setting.problem.linear or setting.options.smoothing is not None
    if not close or promised_least or objective.tame is objective.centred:
        return new.score.loss < best.score.loss
    ours, theirs = (objective.tame.score(own.found, setting.rng(state), _BRIEF).loss for own in (new, best))
    return ours < theirs


def leaves_nothing(setting: Setting, best: Contender) -> bool:
    tame = setting.objective.tame
    return tame.never_negative and abs(best.score.loss - tame.floor) <= _NEGLIGIBLE * tame.size


def lost_nothing_to_taming(setting: Setting, best: Contender) -> bool:
    centred = setting.objective.centred
    return best.score.loss - centred.floor < _GOOD * centred.size
