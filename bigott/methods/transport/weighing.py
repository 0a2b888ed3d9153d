"""Which item is which, and how surely, from what each pair would cost given the partners of the others."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from bigott.matching.chances import Chances
from bigott.matching.odds import SAME, Odds
from bigott.matching.shortlists import Allowed, Evidence, Shortlist
from bigott.matching.trials import Trial
from bigott.methods.transport.diagonals import Pull
from bigott.methods.transport.setting import Setting
from bigott.objectives.summands import Summand, TensorSummand
from bigott.plans.base import Plan
from bigott.plans.polytope import Polytope
from bigott.plans.ragged import row_numbers
from bigott.plans.sparse import SparsePlan

Partners = Mapping[str, np.ndarray]

_MOST_ROUNDS = 4
_PROGRESS = 0.1
"""Costs are worked out again while that makes the mean source surer by this much."""


def weighed(
    setting: Setting, plans: Mapping[str, Plan], rng: np.random.Generator
) -> tuple[dict[str, Chances], bool] | None:
    """Each free plan's chances, and whether they are beyond chance. None if exact costs are out of reach."""
    if not setting.polishes:
        return None
    matchings = {name: _Matching(setting, name) for name in setting.problem.free}
    odds = _settled(matchings, {name: own.start(plans[name]) for name, own in matchings.items()}, rng)
    trials = _tried(matchings, odds, rng)
    return {name: trial.chances for name, trial in trials.items()}, next(iter(trials.values())).found(rng)


def _settled(matchings: Mapping[str, _Matching], partners: Partners, rng: np.random.Generator) -> dict[str, Odds]:
    """The odds under the likeliest matchings, which may leave out items that the plans had to move."""
    odds: dict[str, Odds] = {}
    partners, sureness = dict(partners), 0.0
    for _ in range(_MOST_ROUNDS):
        before = dict(partners)
        for name, own in matchings.items():
            weights = odds[name].weights if name in odds else own.weights
            pairs = Shortlist.of(own.evidence(partners, matchings), weights, partners[name], own.allowed, rng)
            odds[name] = Odds.fitted(pairs, partners[name], rng)
            partners[name] = odds[name].best
        last, sureness = sureness, min(own.sureness for own in odds.values())
        if _same(before, partners) or sureness < last + _PROGRESS:
            break
    return odds


def _tried(matchings: Mapping[str, _Matching], odds: Mapping[str, Odds], rng: np.random.Generator) -> dict[str, Trial]:
    # A loss among d pairs helps each of them, so coincidences lift a pair's margin d times, and its nats d * d times.
    hot = {name: odds[name].heated(own.degree**2) for name, own in matchings.items()}
    shaken = {name: own.drawn(rng) for name, own in hot.items()}
    if _same(shaken, {name: own.best for name, own in odds.items()}):
        return {name: Trial(odds[name], hot[name], odds[name]) for name in odds}
    lists = {name: replace(odds[name].pairs, terms=own.evidence(shaken, matchings)) for name, own in matchings.items()}
    return {name: Trial(odds[name], hot[name], odds[name].under(lists[name], rng)) for name in odds}


def _same(first: Partners, second: Partners) -> bool:
    return all(np.mean(first[name] == second[name]) >= SAME for name in first)


@dataclass(frozen=True, eq=False)
class _Matching:
    """One free plan, taken as a matching. Partners are those of the items that are in no known pair."""

    setting: Setting
    name: str

    @property
    def polytope(self) -> Polytope:
        return self.setting.problem.polytopes[self.name]

    @cached_property
    def known(self) -> np.ndarray:
        known = self.polytope.known
        return _heaviest(csr_array(self.polytope.shape) if known is None else known)

    @cached_property
    def allowed(self) -> Allowed:
        sources, targets = (side.weights > 0 for side in self.polytope.sides)
        targets[self.known[self.known >= 0]] = False
        return Allowed(sources & (self.known < 0), targets, self.polytope.forbidden)

    @cached_property
    def _terms(self) -> list[tuple[float, Summand]]:
        objective = self.setting.objective.tame
        weighted = zip(objective.weights, objective.summands, strict=True)
        return [(weight, summand) for weight, summand in weighted if self.name in summand.degrees]

    @property
    def weights(self) -> np.ndarray:
        return np.array([weight for weight, _ in self._terms])

    @property
    def degree(self) -> float:
        """The most pairs that share one loss."""
        return max(sum(summand.degrees.values()) for _, summand in self._terms)

    def start(self, plan: Plan) -> np.ndarray:
        partners = _heaviest(self.polytope.free_part(plan.to_sparse()))
        return np.where(self.allowed.sources & self.allowed.targets[partners], partners, -1)

    def evidence(self, partners: Partners, matchings: Mapping[str, _Matching]) -> list[Evidence]:
        partners = {name: np.maximum(own, matchings[name].known) for name, own in partners.items()}
        plans = {name: _plan(matchings[name].polytope, own) for name, own in partners.items()}
        found = []
        for _, summand in self._terms:
            costs = summand.costs({**self.setting.problem.fixed, **plans}, self.name, 1.0)
            pull = Pull.of(summand.operands, self.name, partners) if isinstance(summand, TensorSummand) else None
            found.append(Evidence(costs.written_out() if self.setting.lead.dense_plans else costs, pull))
        return found


def _heaviest(matrix: csr_array) -> np.ndarray:
    """For each source its heaviest target, or -1 if another source has more of that."""
    order = np.argsort(-matrix.data, kind="stable")
    for ends in row_numbers(matrix), matrix.indices:
        order = order[np.sort(np.unique(ends[order], return_index=True)[1])]
    partners = np.full(matrix.shape[0], -1)
    partners[row_numbers(matrix)[order]] = matrix.indices[order]
    return partners


def _plan(polytope: Polytope, partners: np.ndarray) -> Plan:
    rows = np.flatnonzero(partners >= 0)
    return SparsePlan(csr_array((np.ones(len(rows)), (rows, partners[rows])), shape=polytope.shape), *polytope.sides)
