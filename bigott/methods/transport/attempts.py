"""The attempts that a transport solve offers: the first start in each manner that may matter, then the other starts."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bigott.engine.attempts import Offer, affordable
from bigott.methods.transport.setting import Setting, can_tighten
from bigott.methods.transport.starts.base import Attempt, jittered, starts
from bigott.methods.transport.work import Manner
from bigott.objectives.summands import TensorSummand
from bigott.objectives.workload import MIRROR

_MOST = 32
_LUCK_SECONDS = 2e-5
"""Where signatures tell the items apart, luck is tried only while one step of every attempt takes less than this."""


class Course(NamedTuple):
    attempts: list[Attempt]
    offer: Offer


def course_of(setting: Setting) -> Course:
    if not setting.explores:
        return Course([Attempt(jittered(0.0, 0.0), Manner(explore=False, tame=not setting.polishes))], Offer())
    manner = _best_manner(setting)
    first, *others = (own for start in starts() if not start.by_chance for own in start.attempts(setting, manner))
    needed = [first, *(first._replace(manner=other) for other in _needed_manners(setting, manner))]
    if setting.options.smoothing is not None:
        # The first goes straight from the product of the weights, as POT does. The others explore before they smooth.
        plain = Attempt(jittered(0.0, 0.0), manner)
        needed = [plain] if setting.problem.linear else [plain, *needed]
    planned = [*needed, *(first._replace(manner=other) for other in _further_manners(setting, manner)), *others]
    lucky = [own for start in starts() if start.by_chance for own in start.attempts(setting, manner)]
    time = setting.step_time + MIRROR * sum(math.prod(setting.problem.polytopes[n].shape) for n in setting.problem.free)
    offer = Offer(len(needed), _worth_offering(setting, len(planned), time), time, setting.options.restarts)
    return Course(planned + lucky, offer)


def _best_manner(setting: Setting) -> Manner:
    tight = can_tighten(setting.problem, setting.strategies, setting.options)
    needs_true_gradient = setting.options.epsilon is not None or (setting.problem.unbalanced and not tight)
    return Manner(relative=not needs_true_gradient, tight=tight)


def _needed_manners(setting: Setting, best: Manner) -> Iterator[Manner]:
    objective, problem = setting.objective, setting.problem
    if _goes_by_energies(setting, best) and _has_unseen_terms(setting):
        yield best._replace(relative=False)
    if problem.linear:
        return
    # What looks wild may be the signal, above a floor of noise.
    if objective.tame is not objective.centred:
        yield best._replace(tame=False)
    # Where the sides overlap in part, a poor fit may be one that a lower price would mend.
    if problem.adaptive and not best.tight:
        yield best._replace(following=False)


def _further_manners(setting: Setting, best: Manner) -> Iterator[Manner]:
    partial = any(polytope.share is not None for polytope in setting.problem.polytopes.values())
    if partial and _goes_by_energies(setting, best) and not _has_unseen_terms(setting):
        yield best._replace(relative=False)


def _goes_by_energies(setting: Setting, manner: Manner) -> bool:
    return manner.relative and not setting.lead.filled


def _has_unseen_terms(setting: Setting) -> bool:
    """Relative gains see neither costs nor penalties, so the true gradient has to get a try of its own."""
    return not all(own.guides or isinstance(own, TensorSummand) for own in setting.objective.summands)


def _worth_offering(setting: Setting, planned: int, time: float) -> int:
    if setting.problem.linear or affordable(time) <= 1:
        return 1
    sides = (signatures.source for signatures in setting.signatures.values())
    alike = any(len(np.unique(side.round(2), axis=0)) <= len(side) / 2 for side in sides)
    return max(planned, _MOST if alike else min(_MOST, int(_LUCK_SECONDS / time)))
