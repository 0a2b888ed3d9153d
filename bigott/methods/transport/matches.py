"""Between plans and chances: a plan that starts from chances, and the matches that are published beside a plan."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from bigott.matching.chances import Chances
from bigott.matching.identities import filled_up, likeliest, shared
from bigott.methods.transport.work import Posterior
from bigott.plans.base import Plan
from bigott.plans.polytope import Polytope
from bigott.plans.ragged import from_padded, from_rows, row_numbers
from bigott.plans.rounding import rounded
from bigott.plans.sparse import SparsePlan
from bigott.problem.posed import Problem

F = np.float32

_LISTED = 16
_BY_PLAN = 0.02
"""What a pair of the plan gains in the assignment, and where nothing was found: it decides where chances say little."""
_FAVOUR = 1.25
"""The odds by which a pair of the plan gains on its source's other candidates. The plan draws on all pairs at once."""
_LEAST_CREDENCE = 0.01
"""Where nothing was found, candidates keep this share of their chances, and so their order."""


def heaviest(plan: Plan) -> np.ndarray:
    """Each source's heaviest target, or -1."""
    first, partners = plan.placed(gpu=False).heaviest(1), np.full(plan.shape[0], -1)
    partners[row_numbers(first)[first.data > 0]] = first.indices[first.data > 0]
    return partners


def plan_of(polytope: Polytope, partners: np.ndarray) -> Plan:
    """A plan in the set that moves as much as it can between the partners."""
    rows = np.flatnonzero(partners >= 0)
    mass = np.minimum(polytope.source.weights[rows], polytope.target.weights[partners[rows]])
    return rounded(polytope, SparsePlan(from_rows(rows, partners[rows], mass, polytope.shape), *polytope.sides))


def likeliest_plan(polytope: Polytope, chances: Chances) -> Plan:
    """A partial plan takes the surest pairs."""
    partners = likeliest(chances, polytope.shape[1], polytope.seed)
    count = round((polytope.share or 1.0) * min(polytope.shape))
    return plan_of(polytope, _surest(filled_up(partners, polytope), chances, count))


def matched(
    problem: Problem, plans: Mapping[str, Plan], posterior: Posterior, classes: Mapping[str, Iterable[np.ndarray]]
) -> Posterior:
    """With partners, and with chances that allow for the verdict, for rivals and for twins."""
    chances, partners, share = {}, {}, posterior.rivalry.share if posterior.rivalry else 1.0
    for name, given in posterior.chances.items():
        polytope, known = problem.polytopes[name], problem.polytopes[name].known_partners
        planned = heaviest(plans[name])
        planned[(known >= 0) | np.isin(planned, known)] = -1
        own = _favouring(given, planned, max(posterior.credence, _LEAST_CREDENCE)).with_known(known)
        nudged = _nudged(own, planned)
        every = filled_up(np.where(known >= 0, known, likeliest(nudged, polytope.shape[1], polytope.seed)), polytope)
        own = own._replace(chances=own.chances * F(share)) if posterior.found else nudged
        chances[name] = (shared(own, *classes[name]) if name in classes else own).with_known(known)
        count = len(every) if polytope.balanced else min(int(side.matched.sum()) for side in plans[name].sides)
        partners[name] = np.where(known >= 0, known, _surest(every, chances[name], count))
    return Posterior(chances, posterior.credence, partners=partners)


def _favouring(given: Chances, planned: np.ndarray, credence: float) -> Chances:
    raised = given.chances * np.where(given.columns == planned[:, None], F(_FAVOUR), F(1))
    return Chances.ranked(given.columns, raised * (credence * given.chances.sum(1) / (raised.sum(1) + 1e-30))[:, None])


def _nudged(given: Chances, planned: np.ndarray) -> Chances:
    """With the plan's pairs, whether or not they were listed."""
    listed = given.columns == planned[:, None]
    columns = np.column_stack([given.columns, np.where(listed.any(1), -1, planned)])
    chances = np.column_stack([given.chances + F(_BY_PLAN) * listed, np.full(len(planned), _BY_PLAN, F)])
    return Chances.ranked(columns, chances * (columns >= 0))


def _surest(partners: np.ndarray, chances: Chances, count: int) -> np.ndarray:
    """The `count` likeliest of the pairs."""
    kept = partners.copy()
    kept[np.argsort(-np.where(partners >= 0, chances.at(partners), -1), kind="stable")[count:]] = -1
    return kept


def published(plan: Plan, posterior: Posterior, name: str) -> Plan:
    if not posterior.partners or name not in posterior.partners:
        return plan
    chances, partners = posterior.chances[name], posterior.partners[name]
    columns, listed = (array[:, :_LISTED] for array in chances)
    candidates = from_padded(columns, np.minimum(listed, 1, dtype=float), columns >= 0, plan.shape[1])
    return replace(
        plan, partners=partners, confidence=np.minimum(chances.at(partners), 1, dtype=float), candidates=candidates
    )
