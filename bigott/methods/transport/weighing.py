"""Which item is which, and how surely, from what each pair would cost given the partners of the others."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from bigott.matching.chances import Chances
from bigott.matching.odds import Odds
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

_MOST_ROUNDS, _MOST_SHAKES = 4, 3
_SLIGHT = 0.05
"""A change in this share of the pairs is not worth working the costs out again."""
_FEWEST = 4
"""Fewer pairs than this can agree closely by luck."""
_LIGHT = 0.1
"""A pair with less than this share of the heaviest one's mass is one that an unbalanced plan has given up."""


def weighed(
    setting: Setting, plans: Mapping[str, Plan], rng: np.random.Generator
) -> tuple[dict[str, Chances], bool] | None:
    """Each free plan's chances, and whether they are beyond chance.

    None if exact costs are out of reach, or if there are too few items to tell signal from noise.
    """
    matchings = {name: _Matching(setting, name) for name in setting.problem.free}
    sizes = {name: own.allowed.most_pairs for name, own in matchings.items() if own.allowed.most_pairs >= _FEWEST}
    if not setting.polishes or not sizes:
        return None
    odds = _settled(matchings, {name: own.start(plans[name]) for name, own in matchings.items()}, rng)
    trials = _tried(matchings, odds, rng)
    # Two tables may have the same few columns, and yet other rows.
    found = any(trials[name].found(rng) for name in dict.fromkeys([next(iter(sizes)), max(sizes, key=sizes.__getitem__)]))
    return {name: trial.chances for name, trial in trials.items()}, found


def _settled(matchings: Mapping[str, _Matching], partners: Partners, rng: np.random.Generator) -> dict[str, Odds]:
    """The odds under the likeliest matchings, which may leave out items that the plans had to move."""
    odds: dict[str, Odds] = {}
    partners = dict(partners)
    for _ in range(_MOST_ROUNDS):
        progress = 0.0
        for name, own in matchings.items():
            weights = odds[name].weights if name in odds else own.weights
            pairs = Shortlist.of(own.evidence(partners, matchings, True), weights, partners[name], own.allowed, rng)
            odds[name] = new = Odds.fitted(pairs, partners[name], rng)
            progress = max(progress, new.support(new.best) - new.support(partners[name]))
            partners[name] = new.best
        if progress < _SLIGHT:
            break
    return odds


def _tried(matchings: Mapping[str, _Matching], odds: Mapping[str, Odds], rng: np.random.Generator) -> dict[str, Trial]:
    """Shake the pairs until that takes nothing more from them."""
    first = hot = {name: own.heated(matchings[name].heat) for name, own in odds.items()}
    shaken, movable = odds, max(own.sureness - own.pairs.sureness(hot[name]) for name, own in odds.items())
    for _ in range(_MOST_SHAKES if movable > _SLIGHT else 0):
        before, drawn = shaken, {name: own.pairs.drawn(hot[name], rng) for name, own in odds.items()}
        shaken = {name: own.under(matchings[name].evidence(drawn, matchings, False), rng) for name, own in odds.items()}
        if all(before[name].sureness - own.sureness < _SLIGHT for name, own in shaken.items()):
            break
        hot = {name: own.heated(matchings[name].heat) for name, own in shaken.items()}
    return {name: Trial(odds[name], first[name], shaken[name]) for name in odds}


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
    def heat(self) -> float:
        """By how much coincidences can lift a pair's log odds: a loss that d pairs share lifts each margin d times."""
        return max(sum(summand.degrees.values()) for _, summand in self._terms) ** 2

    def start(self, plan: Plan) -> np.ndarray:
        partners = _heaviest(self.polytope.free_part(plan.to_sparse()))
        return np.where(self.allowed.sources & self.allowed.targets[partners], partners, -1)

    def evidence(self, partners: Partners, matchings: Mapping[str, _Matching], whole: bool) -> list[Evidence]:
        """What each term charges under these partners. `whole` says that every pair will be looked at."""
        lead = self.setting.lead
        written = lead.dense_plans and (whole or not lead.filled)
        partners = {name: np.maximum(own, matchings[name].known) for name, own in partners.items()}
        plans = {name: _plan(matchings[name].polytope, own) for name, own in partners.items()}
        found = []
        for _, summand in self._terms:
            costs = summand.costs({**self.setting.problem.fixed, **plans}, self.name, 1.0)
            pull = Pull.of(summand.operands, self.name, partners) if isinstance(summand, TensorSummand) else None
            found.append(Evidence(costs.written_out() if written and not costs.quick else costs, pull))
        return found


def _heaviest(matrix: csr_array) -> np.ndarray:
    """For each source its heaviest target, or -1 if another source has more of that."""
    order = np.argsort(-matrix.data, kind="stable")
    order = order[matrix.data[order] >= _LIGHT * matrix.data.max(initial=0)]
    for ends in row_numbers(matrix), matrix.indices:
        order = order[np.sort(np.unique(ends[order], return_index=True)[1])]
    partners = np.full(matrix.shape[0], -1)
    partners[row_numbers(matrix)[order]] = matrix.indices[order]
    return partners


def _plan(polytope: Polytope, partners: np.ndarray) -> Plan:
    rows = np.flatnonzero(partners >= 0)
    return SparsePlan(csr_array((np.ones(len(rows)), (rows, partners[rows])), shape=polytope.shape), *polytope.sides)
