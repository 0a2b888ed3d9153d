"""Try the geometry, then the plain solver, and let held-out answers say when to stop and what to keep."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bigott.result import Record
from bigott.solvers.triplets.beliefs import Belief
from bigott.solvers.triplets.poses import first_guess
from bigott.solvers.triplets.repeats import Repeats
from bigott.solvers.triplets.verdict import Judge, Verdict

_LEAST_FIT = 3.0
"""An embedding that predicts no better than this has no shape to go by."""
_FEW_STARTS, _MANY_STARTS = 16, 256
_CLEAR = 0.3
"""With partners this likely on average, questions that the studies share would have shown."""
_MISSED_SHARE = 0.1
"""Holding out more of the answers than this may be why the plain solver finds nothing."""
_FEWEST_HELD = 100
_GEOMETRY_STEPS = 40
_FUSED_STEPS = 20
_SETTLED = 0.003


class Outcome(NamedTuple):
    belief: Belief
    verdict: Verdict
    settled: bool

    @property
    def sharpness(self) -> float:
        return float(self.belief.likeliest[1].mean())

    @property
    def merit(self) -> tuple[bool, float]:
        held_out = self.verdict.held_out
        return held_out.found, self.sharpness if held_out.found else held_out.agreement - held_out.standard_error


@dataclass
class Search:
    judge: Judge
    repeats: Repeats
    rng: np.random.Generator
    report: Callable[[str], None]
    records: list[Record] = field(default_factory=list)

    def best(self) -> Outcome:
        best = None
        for outcome in self._attempts():
            best = outcome if best is None or outcome.merit > best.merit else best
            if best.verdict.held_out.found and best.sharpness >= _CLEAR:
                break
        assert best is not None
        return best

    def _attempts(self) -> Iterator[Outcome]:
        sides = self.judge.sides
        shaped = all(side.embedding.fit > _LEAST_FIT for side in sides)
        if shaped:
            yield self._from_geometry(_FEW_STARTS)
        yield from self._from_plain()
        if shaped:
            yield self._from_geometry(_MANY_STARTS)
        if any(side.study.held_share > _MISSED_SHARE and len(side.study.held_out) > 2 * _FEWEST_HELD for side in sides):
            first, second = (replace(side, study=side.study.holding(_FEWEST_HELD)) for side in sides)
            self.judge = replace(self.judge, sides=(first, second))
            self.repeats = replace(self.repeats, studies=(first.study, second.study))
            yield from (outcome for outcome in self._from_plain() if outcome.verdict.repeat_weight)

    def _from_geometry(self, starts: int) -> Outcome:
        source, target = (side.cloud for side in self.judge.sides)
        belief = Belief.at(source, target, first_guess(source, target, starts, self.rng))
        return self._fused(self._judged(*settled(belief, self.report), "embedding", new=True))

    def _from_plain(self) -> Iterator[Outcome]:
        source, target = (side.cloud for side in self.judge.sides)
        partners = self.repeats.plain_partners(int(self.rng.integers(2**63)), [lambda _: self.report("solving")])
        plain = self._judged(Belief.at(source, target, partners), True, "plain", new=True)
        if not plain.verdict.held_out.found:
            # Too few answers for a verdict may still be enough for this solver.
            yield plain
        if plain.verdict.repeat_weight:
            yield self._fused(plain)
        else:
            yield self._fused(self._judged(*settled(plain.belief, self.report), "embedding"))

    def _fused(self, outcome: Outcome) -> Outcome:
        """Add what repeated questions say, if there are any."""
        for _ in range(_FUSED_STEPS):
            if not outcome.verdict.repeat_weight:
                break
            outcome = self._judged(*fused(outcome.belief, self.repeats, outcome.verdict.repeat_weight), "fused")
            if outcome.settled:
                break
        return outcome

    def _judged(self, belief: Belief, at_rest: bool, route: str, new: bool = False) -> Outcome:
        self.report("judging")
        outcome = Outcome(belief, self.judge(belief.carriers()), at_rest)
        attempt = self.records[-1].attempt + new if self.records else 0
        self.records.append(Record(attempt, "match", route, 1 - outcome.verdict.held_out.agreement, outcome.sharpness))
        return outcome


def settled(belief: Belief, report: Callable[[str], None]) -> tuple[Belief, bool]:
    """Go by the geometry alone. Also says whether the belief came to rest."""
    for _ in range(_GEOMETRY_STEPS):
        report("matching")
        belief, before = belief.updated(), belief
        if belief.change_from(before) < _SETTLED:
            return belief, True
    return belief, False


def fused(belief: Belief, repeats: Repeats, weight: float) -> tuple[Belief, bool]:
    """One step on the geometry and the repeated questions together, and whether nothing is left to change."""
    moved = belief.updated(partial(repeats.evidence, belief, weight))
    return moved, min(moved.change_from(belief), 1 - float(moved.likeliest[1].mean())) < _SETTLED
