"""From two triplet tensors to partners: hold answers out, embed the rest, search, and then use every answer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from bigott.execution.passes import Passes
from bigott.execution.threads import over_rows
from bigott.result import HeldOut, Record
from bigott.solvers.triplets.assignment import assigned
from bigott.solvers.triplets.beliefs import Belief
from bigott.solvers.triplets.clouds import Cloud
from bigott.solvers.triplets.embedding import Embedder
from bigott.solvers.triplets.repeats import Repeats
from bigott.solvers.triplets.room import Room
from bigott.solvers.triplets.search import Outcome, Search, fused, settled
from bigott.solvers.triplets.studies import Study
from bigott.solvers.triplets.swaps import swapped
from bigott.solvers.triplets.verdict import SIGNIFICANT, Judge, Side
from bigott.tensors.base import Tensor

_WORTH_TAKING_IN = 0.05
"""The least share of held-out answers that is worth another fit."""
_SURE = 0.999


class Alignment(NamedTuple):
    partners: np.ndarray
    confidence: np.ndarray
    points: list[np.ndarray]
    held_out: HeldOut
    settled: bool
    records: tuple[Record, ...]


@dataclass(frozen=True)
class Pipeline:
    passes: Passes
    room: Room
    rng: np.random.Generator
    report: Callable[[str], None]

    def align(self, tensors: Sequence[Tensor]) -> Alignment:
        """The first tensor has no more items than the second."""
        studies = [Study.of(tensor, self.passes, self.room.sampled, self.rng) for tensor in tensors]
        embedders = [Embedder(study, self.room.dimensions, self.rng.spawn(1)[0], self.report) for study in studies]
        sides = self._embedded(embedders)
        outcome, records = self._searched(sides)
        belief, verdict = outcome.belief, outcome.verdict
        worth = max(study.held_share for study in studies) > _WORTH_TAKING_IN and outcome.sharpness < _SURE
        if worth and verdict.held_out.found:
            belief = self._with_all_answers(outcome, embedders, sides)
        partners = assigned(belief)
        chances = belief.chances_of(partners)
        if verdict.held_out.found and not verdict.repeat_weight:
            partners, chances = swapped(belief, partners, sides, self.passes)
        # A pair can be no surer than the alignment as a whole.
        confidence = np.minimum(chances, 1.0) * ndtr(verdict.strength - SIGNIFICANT + 1)
        points = [cloud.points for cloud in belief.given]
        return Alignment(partners, confidence, points, verdict.held_out, outcome.settled, records)

    def _embedded(self, embedders: Sequence[Embedder]) -> tuple[Side, Side]:
        work = 50 * sum(embedder.study.sample.nnz for embedder in embedders)
        parts = over_rows(lambda some: [embedder.on_sample() for embedder in embedders[some]], 2, work)
        sides = []
        for embedder, start in zip(embedders, (start for part in parts for start in part), strict=True):
            self._cache(embedder.study, self.room.cache)
            embedding = embedder.on_all(start, self.passes)
            self._cache(embedder.study, 0)
            sides.append(Side(embedder.study, embedding, Cloud.of(embedder.study, embedding, self.passes)))
        return sides[0], sides[1]

    def _cache(self, study: Study, size: int) -> None:
        """An allowance holds only for shares that are made after it."""
        self.passes.close()
        self.passes.allow(study.whole, size)

    def _searched(self, sides: tuple[Side, Side]) -> tuple[Outcome, tuple[Record, ...]]:
        studies = [side.study for side in sides]
        search = Search(
            Judge(sides, self.passes), Repeats(studies, self.room.plain, self.passes), self.rng, self.report
        )
        return search.best(), tuple(search.records)

    def _with_all_answers(self, outcome: Outcome, embedders: Sequence[Embedder], sides: Sequence[Side]) -> Belief:
        studies = [side.study.holding(0) for side in sides]
        source, target = (
            Cloud.of(study, embedder.on_whole(side.embedding, self.passes), self.passes)
            for study, embedder, side in zip(studies, embedders, sides, strict=True)
        )
        belief = replace(outcome.belief, given=(source, target))
        if weight := outcome.verdict.repeat_weight:
            return fused(belief, Repeats(studies, self.room.plain, self.passes), weight)[0]
        return settled(belief, self.report)[0]
