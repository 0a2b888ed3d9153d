"""Try the geometry, then the plain solver, and let held-out answers say when to stop and what to keep."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from bigott.kernels.simplex import Basis, maximise
from bigott.plans.ragged import from_padded
from bigott.result import Record
from bigott.solvers.triplets.beliefs import Belief
from bigott.solvers.triplets.poses import first_guess
from bigott.solvers.triplets.repeats import Repeats
from bigott.solvers.triplets.verdict import SIGNIFICANT, Judge, Verdict

_LEAST_FIT = 3.0
"""An embedding that predicts no better than this has no shape to go by."""
_STARTS = 16, 256
_CLEAR = 0.3
"""With partners this likely on average, questions that the studies share would have shown."""
_GEOMETRY_STEPS = 20
_ROUNDS = 12
_SETTLED = 0.003


class Outcome(NamedTuple):
    belief: Belief
    verdict: Verdict
    settled: bool = True

    @property
    def sharpness(self) -> float:
        return float(self.belief.likeliest[1].mean())

    @property
    def merit(self) -> tuple[bool, float]:
        return self.verdict.held_out.found, self.verdict.held_out.agreement

    def matches(self) -> tuple[np.ndarray, np.ndarray]:
        """A different target for each source, so that most can be expected to be right; and the chance of each."""
        belief = self.belief
        partners = _assigned(belief)
        chances = (belief.mass * (belief.columns == partners[:, None])).sum(1)
        # A pair can be no surer than the alignment as a whole.
        whole = ndtr(self.verdict.strength - (SIGNIFICANT - 1))
        return partners, np.minimum(chances, 1.0) * whole


@dataclass
class Search:
    judge: Judge
    repeats: Repeats
    rng: np.random.Generator
    report: Callable[[str], None]
    records: list[Record] = field(default_factory=list)

    def best(self) -> Outcome:
        outcomes = []
        for outcome in self._attempts():
            outcomes.append(outcome)
            if outcome.verdict.held_out.found and outcome.sharpness >= _CLEAR:
                break
        return max(outcomes, key=lambda outcome: outcome.merit)

    def _attempts(self) -> Iterator[Outcome]:
        source, target = (side.cloud for side in self.judge.sides)
        shaped = all(side.embedding.fit > _LEAST_FIT for side in self.judge.sides)
        if shaped:
            yield self._improved(self._posed(_STARTS[0]), 0)
        partners = self.repeats.plain_partners(int(self.rng.integers(2**63)), [lambda _: self.report("solving")])
        plain = self._judged(Belief.at(source, target, partners), 1, "plain", True)
        if not plain.verdict.held_out.found:
            # Too few answers for a verdict may still be enough for this solver.
            yield plain
        yield self._improved(plain if plain.verdict.repeat_weight else self._settled(plain.belief, 1), 1)
        if shaped:
            yield self._improved(self._posed(_STARTS[1]), 2)

    def _posed(self, starts: int) -> Outcome:
        source, target = (side.cloud for side in self.judge.sides)
        belief = Belief.at(source, target, first_guess(source, target, starts, self.rng))
        return self._settled(belief, 2 * _STARTS.index(starts))

    def _settled(self, belief: Belief, attempt: int) -> Outcome:
        """Go by the geometry alone."""
        for _ in range(_GEOMETRY_STEPS):
            self.report("matching")
            belief, before = belief.updated(), belief
            if settled := belief.change_from(before) < _SETTLED:
                break
        return self._judged(belief, attempt, "embedding", settled)

    def _improved(self, outcome: Outcome, attempt: int) -> Outcome:
        """Add what repeated questions say, if there are any."""
        for _ in range(_ROUNDS):
            before, weight = outcome.belief, outcome.verdict.repeat_weight
            if not weight:
                break
            belief = before.updated(partial(self.repeats.evidence, before, weight))
            outcome = self._judged(belief, attempt, "fused", belief.change_from(before) < _SETTLED)
            if outcome.settled:
                break
        return outcome

    def _judged(self, belief: Belief, attempt: int, route: str, settled: bool) -> Outcome:
        self.report("judging")
        outcome = Outcome(belief, self.judge(belief.carriers()), settled)
        self.records.append(Record(attempt, "match", route, 1 - outcome.verdict.held_out.agreement, outcome.sharpness))
        return outcome


def _assigned(belief: Belief) -> np.ndarray:
    """Sources whose candidates are all taken choose among the nearest targets that are left, until all have one."""
    source, target = belief.clouds
    partners, rows, free = np.full(len(source), -1), np.arange(len(source)), np.arange(len(target))
    columns, gains = belief.columns, belief.mass
    while True:
        arcs = from_padded(columns, gains + 1e-4, gains > 1e-4, len(free))
        basis = maximise(arcs, Basis.empty(np.ones(len(rows)), np.ones(len(free))), np.ones(len(free)), 1e-6)
        chosen, taken, mass = basis.pairs(len(rows))
        partners[rows[chosen[mass > 0.5]]] = free[taken[mass > 0.5]]
        rows, free = np.flatnonzero(partners < 0), np.delete(free, taken[mass > 0.5])
        if not len(rows):
            return partners
        distances, columns = target.some(free).nearest(
            source.points[rows], min(len(free), max(16, 2**18 // len(rows)), 128)
        )
        gains = 0.01 + 1 / (1 + distances)
