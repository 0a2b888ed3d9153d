"""Whether an alignment predicts held-out answers better than one between different items would.

Two samples of different items from one population also lie on top of each other, so guessing is no fair baseline.
There, an item's partner is about as far from it as its nearest neighbour in its own study is. Chance is therefore what
such stand-ins predict, or what the partners' own nearest neighbours predict, if that is more.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from bigott.execution.passes import Passes
from bigott.kernels.ordinal import margins
from bigott.kernels.tuples import TupleTable
from bigott.matching.clouds import Cloud
from bigott.methods.triplets.embedding import Embedding
from bigott.methods.triplets.studies import Study
from bigott.solution import HeldOut
from bigott.tensors.chunk import Chunk
from bigott.tensors.sorting import fold_triplets

F = np.float32
SIGNIFICANT = 3.5
"""Standard errors by which a count must exceed chance."""
_SEARCH = 1.5
"""Choosing partners with the frame brings points closer by this many times the share of coordinates that it fits."""
_TRUSTS = 0.0, 1.0, 8.0
"""Log odds that the other study's own answer to a question may count for, beside its embedding."""


@dataclass(frozen=True, eq=False)
class Side:
    study: Study
    embedding: Embedding
    cloud: Cloud

    @cached_property
    def neighbours(self) -> np.ndarray:
        """Each item's nearest other item."""
        two = self.cloud.nearest(self.cloud.points, 2)[1]
        return np.where(two[:, 0] == np.arange(len(two)), two[:, 1], two[:, 0])

    @cached_property
    def peers(self) -> np.ndarray:
        """For each item, another that was asked about as often."""
        order = np.argsort(-self.study.counts, kind="stable")
        return order[np.minimum(np.argsort(order) ^ 1, len(order) - 1)]

    @cached_property
    def spacing(self) -> float:
        """The mean distance to a neighbour, for a cloud of unit size."""
        points = self.cloud.points
        gaps = np.linalg.norm(points - points[self.neighbours], axis=1)
        return float(gaps.mean() / math.sqrt(points.var(0).sum() + 1e-12)) + 1e-12

    def log_odds(self, points: np.ndarray, questions: np.ndarray) -> np.ndarray:
        leaning = np.tanh(margins(points, questions) * F(self.embedding.scale / 2))
        return 2 * np.arctanh(F(1 - 2 * self.embedding.lapse) * leaning)


class Verdict(NamedTuple):
    held_out: HeldOut
    strength: float
    """The evidence for the alignment, in standard errors."""
    repeat_weight: float
    """The log odds for a pair of items from one answer that both studies gave: 0 unless they share questions."""
    shortfall: float = math.inf
    """The standard errors by which each study predicts its own answers better than the other does."""


class _Forecast(NamedTuple):
    """For each held-out answer, signed so that a positive number agrees with it."""

    log_odds: np.ndarray
    votes: np.ndarray

    def credit(self, weights: np.ndarray) -> np.ndarray:
        """1 for each answer that is predicted and 0.5 for a tie, with whichever of `_TRUSTS` does best."""
        options = ((1 + np.sign(self.log_odds + trust * self.votes)) / 2 for trust in _TRUSTS)
        return max(options, key=lambda credit: credit @ weights)


@dataclass(frozen=True, eq=False)
class Judge:
    """The first side has no more items than the second."""

    sides: tuple[Side, Side]
    passes: Passes

    def __call__(self, carriers: Sequence[np.ndarray]) -> Verdict:
        """`carriers` name, for each side's items, the item of the other side that answers for them."""
        own = self._forecast(carriers)
        rivals = self._stand_ins, self._forecast([self.sides[1 - s].neighbours[carriers[s]] for s in (0, 1)])
        weights = self._weights
        if not len(weights):
            return Verdict(HeldOut(0.5, 0.5, 0.5, False, 0), 0.0, 0.0)
        credit = own.credit(weights)
        chance = max((rival.credit(weights) for rival in rivals), key=lambda each: each @ weights)
        gap = float((credit - chance) @ weights)
        error = self._standard_error((credit - chance - gap) * weights)
        surplus, weight = _recurrence(own.votes, [rival.votes for rival in rivals])
        if surplus > 0:
            surplus, weight = min((surplus, weight), _recurrence(own.votes, [self._coincidences(carriers, own)]))
        # Questions that recur, with the same answers, prove a plan that has to be only as good as chance otherwise.
        strength = max(gap / error, surplus if gap > 0 and weight > math.log(2) else 0.0)
        held_out = HeldOut(
            float(credit @ weights), float(chance @ weights), error, strength > SIGNIFICANT, len(weights)
        )
        shortfall = (self._own_agreement - held_out.agreement) / error
        return Verdict(held_out, strength, weight if surplus > SIGNIFICANT else 0.0, shortfall)

    def repeated(self, carriers: Sequence[np.ndarray]) -> np.ndarray:
        """For each item of the first side, the held-out answers with that anchor that the other study gave too."""
        first, second = (side.study.held_out.indices[0] for side in self.sides)
        anchors, votes = np.append(first, carriers[1][second]), self._forecast(carriers).votes
        return np.bincount(anchors, np.sign(votes), self.sides[0].study.items)

    def _coincidences(self, carriers: Sequence[np.ndarray], own: _Forecast) -> np.ndarray:
        """The votes if questions recurred only as their items' popularity implies, and were answered by geometry."""
        peers = self._forecast([self.sides[1 - s].peers[carriers[s]] for s in (0, 1)])
        return (peers.votes != 0) * own.log_odds

    @cached_property
    def _own_agreement(self) -> float:
        answers = [(side, side.study.held_out) for side in self.sides]
        log_odds = np.concatenate(
            [own.values * side.log_odds(side.embedding.points, own.indices) for side, own in answers]
        )
        return float((1 + np.sign(log_odds)) / 2 @ self._weights)

    @cached_property
    def _weights(self) -> np.ndarray:
        """The larger study's answers count for less, since many are about items that have no partner."""
        (first, second) = (side.study for side in self.sides)
        weights = np.repeat([1.0, (first.items / second.items) ** 3], [len(first.held_out), len(second.held_out)])
        return weights / (weights.sum() or 1.0)

    def _standard_error(self, deviations: np.ndarray) -> float:
        """Answers about one item err together. The two studies' items may be the same, so those errors add up."""
        of_items = 0.0
        for side, part in zip(self.sides, np.split(deviations, [len(self.sides[0].study.held_out)]), strict=True):
            sums = np.bincount(side.study.held_out.indices.ravel(), np.tile(part, 3))
            of_items += math.sqrt(max(sums @ sums - 3 * part @ part, 0.0))
        return math.sqrt(deviations @ deviations + of_items**2 + self._weights.max() ** 2)

    @cached_property
    def _stand_ins(self) -> _Forecast:
        """Stand-ins are brought closer where the other study's items lie closer, and by what fitting a frame gains."""
        size = min(side.embedding.dimensions for side in self.sides)
        fitted, points = (size + 1) / (2 * self.sides[0].study.items), []
        for side, other in self.sides, self.sides[::-1]:
            own, share = side.embedding.points, min(other.spacing / side.spacing, 1.0) / (1 + _SEARCH * fitted)
            points.append(own + F(share) * (own[side.neighbours] - own))
        return self._asked(self.sides, [side.neighbours for side in self.sides], points)

    def _forecast(self, carriers: Sequence[np.ndarray]) -> _Forecast:
        others = self.sides[::-1]
        return self._asked(
            others, carriers, [side.embedding.points[to] for side, to in zip(others, carriers, strict=True)]
        )

    def _asked(self, asked: Sequence[Side], carriers: Sequence[np.ndarray], points: Sequence[np.ndarray]) -> _Forecast:
        """What `asked[s]` says to side s's held-out questions, put about the items `carriers[s]` at `points[s]`."""
        jobs, signs, log_odds = [], [], []
        for side, other, to, where in zip(self.sides, asked, carriers, points, strict=True):
            answers = side.study.held_out
            questions, turned = fold_triplets(*to[answers.indices])
            jobs.append((other.study.whole, partial(_votes, questions, other.study.items)))
            signs.append(np.sign(answers.values) * turned / other.study.vote)
            log_odds.append(np.sign(answers.values) * other.log_odds(where, answers.indices))
        votes = [sign * sum(parts) for sign, parts in zip(signs, self.passes.run(jobs), strict=True)]
        return _Forecast(np.concatenate(log_odds), np.concatenate(votes))


def _recurrence(votes: np.ndarray, rivals: Sequence[np.ndarray]) -> tuple[float, float]:
    """By how many standard errors the other study repeats more answers than it does by chance, and the log ratio."""
    own, rival = np.sign(votes), max((np.sign(each) for each in rivals), key=np.sum)
    surplus = (own.sum() - max(rival.sum(), 0)) / math.sqrt(abs(own).sum() + abs(rival).sum() + 1)
    return float(surplus), max(math.log(((own > 0).sum() + 1) / ((rival > 0).sum() + 1)), 0.0)


def _votes(questions: np.ndarray, items: int, chunks: Iterable[Chunk]) -> np.ndarray:
    table = TupleTable(questions, range(3), [items] * 3)
    votes = np.zeros(len(table))
    for chunk in chunks:
        numbers = table.find(chunk.indices, range(3))
        votes[numbers[numbers >= 0]] = chunk.values[numbers >= 0]
    return votes[table.numbers]
