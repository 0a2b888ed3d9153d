"""From two triplet tensors to partners: hold answers out, embed the rest, search, and then use every answer."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bigott.engine.attempts import Offer
from bigott.engine.method import HURRY, Job, Schedule, Stage, Subsolve
from bigott.engine.state import Contender, State, Step
from bigott.engine.together import Together
from bigott.matching.assignment import assigned
from bigott.matching.beliefs import Belief
from bigott.matching.chances import Chances
from bigott.matching.clouds import Cloud
from bigott.matching.clues import with_known
from bigott.matching.rivals import Rival
from bigott.methods.triplets.confidence import shared_chances, trusted
from bigott.methods.triplets.embedding import Embedder, Embedding, fit_time
from bigott.methods.triplets.report import guessed, plain_score, plan_of, points_of
from bigott.methods.triplets.rivalry import is_better
from bigott.methods.triplets.search import Search, is_clear
from bigott.methods.triplets.setting import REFITTING, StudyPair
from bigott.methods.triplets.settling import fused_step, geometry_step
from bigott.methods.triplets.shaping import Refitting, Shaping
from bigott.methods.triplets.swaps import swapped
from bigott.methods.triplets.uncertainty import cloud_of
from bigott.methods.triplets.verdict import Side, Verdict
from bigott.methods.triplets.work import Outcome, Pairing, Work
from bigott.objectives.workload import LOOKUP
from bigott.solution import Solution

_WORTH_TAKING_IN = 0.05
"""The least share of held-out answers that is worth another fit."""
_SURE = 0.999
_EXACT_SECONDS = 30.0
"""Nominal seconds that the exact value may take."""


class TripletAlignment(Job[Work, Solution]):
    name, first_work = "align_triplets", Work()
    kinds = Work, Embedding, Cloud, Belief, Outcome, Verdict, Pairing, Rival, Chances

    def __init__(self, pair: StudyPair) -> None:
        self._pair, self.tensors, self._search = pair, pair.given, Search(pair)

    def schedule(self) -> Schedule:
        before = [
            Subsolve("embed", self._shapings, lambda state, embeddings: Step(Work(tuple(embeddings)))),
            Subsolve("refit", self._refitting, self._place),
        ]
        after = [
            Stage("take in held-out answers", self._take_in, self._is_worth_taking_in),
            Stage("resettle", self._resettle, lambda state: state.work.belief is not None),
            Stage("assign", self._assign),
        ]
        return Schedule(before, self._search.stages(), after)

    def offer(self, state: State[Work]) -> Offer:
        return self._search.offer(state)

    def beats(self, new: Contender, best: Contender, state: State[Work]) -> bool:
        return is_better(new.found, best.found, self._pair.clues)

    def enough(self, best: Contender) -> bool:
        return is_clear(best.found)

    def _shapings(self, state: State[Work]) -> Together[Embedding]:
        pair, most = self._pair, self._pair.limits.dimensions
        sides = enumerate(pair.studies)
        shapings = [
            Shaping(study, Embedding.blank(study.items), most, None, (pair.seed, side)) for side, study in sides
        ]
        return Together(shapings, sum(map(fit_time, pair.studies)))

    def _refitting(self, state: State[Work]) -> Refitting:
        pair, side = self._pair, state.steps
        pair.cache(pair.studies[side], pair.limits.cache)
        start, key = state.work.embeddings[side], (pair.seed, REFITTING, side)
        return Refitting(pair.studies[side], start, pair.limits.dimensions, pair.passes, key)

    def _place(self, state: State[Work], embedding: Embedding) -> Step[Work]:
        pair, side, embeddings = self._pair, state.steps, list(state.work.embeddings)
        pair.cache(pair.studies[side], 0)
        embeddings[side] = embedding
        clouds = (*state.work.clouds, cloud_of(pair.studies[side], embedding, pair.passes))
        return Step(Work(tuple(embeddings), clouds), done=len(clouds) == 2)

    def _is_worth_taking_in(self, state: State[Work]) -> bool:
        best, held_share = _best(state), max(study.held_share for study in self._pair.studies)
        return best.verdict.held_out.found and best.sharpness < _SURE and held_share > _WORTH_TAKING_IN

    def _take_in(self, state: State[Work]) -> Step[Work]:
        self._search.release()
        pair, clouds = self._pair, []
        for study, embedding in zip(pair.studies, state.work.embeddings, strict=True):
            clouds.append(cloud_of(study.holding(0), Embedder(study, pair.passes).on_whole(embedding), pair.passes))
        return Step(replace(state.work, belief=replace(_best(state).belief, given=(clouds[0], clouds[1]))))

    def _resettle(self, state: State[Any]) -> Step[Work]:
        if weight := _best(state).verdict.repeat_weight:
            repeats = self._pair.repeats([study.holding(0) for study in self._pair.studies])
            return Step(replace(state.work, belief=fused_step(state.work.belief, repeats, weight)[0]))
        belief, _, done = geometry_step(state.work.belief, self._pair.clues, state.steps)
        return Step(replace(state.work, belief=belief), done)

    def _assign(self, state: State[Work]) -> Step[Work]:
        self._search.release()
        work, best = state.work, _best(state)
        belief = work.belief or best.belief
        partners, candidates = self._partners(belief), belief.candidates
        if best.verdict.held_out.found and not best.verdict.repeat_weight:
            sides = list(map(Side, self._pair.studies, work.embeddings, work.clouds, strict=True))
            partners, candidates = swapped(belief, partners, sides, self._pair.passes)
        pairing = Pairing(partners, shared_chances(partners, candidates, best._replace(belief=belief), work.rivals))
        return Step(Work(clouds=belief.given, pairing=pairing))

    def _partners(self, belief: Belief) -> np.ndarray:
        return with_known(assigned(belief), self._pair.clues.known, len(belief.given[1]))

    def result(self, state: State[Work]) -> Solution:
        best = _best(state)
        assert state.work.pairing is not None
        status = "converged" if best.settled else "max_iterations"
        return self._solution(state, state.work.pairing, state.work.clouds, best.verdict, status, _EXACT_SECONDS)

    def salvage(self, state: State[Work]) -> Solution:
        work, outcome = state.work, state.best.found if state.best else state.work.outcome
        belief = outcome.belief if outcome else work.belief
        if belief is None:
            return guessed(self._pair)
        quick = LOOKUP * sum(tensor.nnz for tensor in self.tensors) <= HURRY
        pairing, verdict = work.pairing, outcome and outcome.verdict
        if pairing is None:
            partners, candidates = self._partners(belief), belief.candidates
            chances = shared_chances(partners, candidates, outcome, work.rivals) if outcome else candidates
            pairing = Pairing(partners, chances)
        return self._solution(state, pairing, work.clouds, verdict, "interrupted", HURRY if quick else None)

    def _solution(
        self,
        state: State[Work],
        pairing: Pairing,
        clouds: Sequence[Cloud],
        verdict: Verdict | None,
        status: str,
        seconds: float | None,
    ) -> Solution:
        """The value may take so many nominal `seconds`, and is left out if that is None."""
        pairing = pairing._replace(candidates=self._pair.clues.with_certainty(trusted(pairing.candidates, verdict)))
        value, error = (
            (math.nan, math.nan) if seconds is None else plain_score(self._pair, pairing.partners, seconds)[1:]
        )
        plans, points = {"a": plan_of(self._pair, pairing)}, points_of(self._pair, clouds)
        held_out = verdict.held_out if verdict else None
        return Solution(plans, value, error, status, state.history, held_out=held_out, embeddings=points)

    def identity(self) -> dict[str, Any]:
        return {"problem": self._pair.extras.identity, "options": [self._pair.seed]}


def _best(state: State[Work]) -> Outcome:
    assert state.best is not None
    return state.best.found
