"""When mirror steps have done what they can."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from bigott.result import Record
from bigott.solvers.attempts import Options

_CATCH_UP = 10


class Patience(NamedTuple):
    explore_steps: int
    finish_steps: int
    tolerance: float
    """The share of the progress so far, and of the sharpness, by which a step must change them to count."""
    to_the_end: bool
    """Whether mirror steps must reach the optimum by themselves, rather than only lead the finish to it."""
    exact: bool
    sharp: float = 0.9
    """The sharpness at which a plan is as good as a vertex."""

    @classmethod
    def of(cls, options: Options, unbalanced: bool, exact: bool, noisy: bool) -> Patience:
        """`noisy` says that gains come from samples, and that no finish will mend what they leave."""
        if options.epsilon is not None:
            return cls(options.max_iterations or 1000, 100, 1e-5, True, exact)
        if unbalanced:
            return cls(options.max_iterations or 200, 100, 1e-4 if exact else 0.01, exact, exact)
        return cls(60, 100, 0.01, False, exact, 0.98 if noisy else 0.9)

    def explored(self, records: Sequence[Record]) -> bool:
        """Whether the plans are sharp, or have stopped changing."""
        last = records[-1]
        if last.sharpness > self.sharp and not self.to_the_end:
            return True
        if len(records) < 4:
            return False
        before, progress = records[-2], abs(max(record.value for record in records) - last.value)
        level = abs(last.value - before.value) <= self.tolerance * progress
        steady = abs(last.sharpness - before.sharpness) <= self.tolerance * last.sharpness
        # The values of an approximate route are too noisy to go by.
        return level if self.to_the_end else steady and (level or not self.exact)

    def hopeless(self, before: Record, last: Record, best: float) -> bool:
        """Whether a finish is falling too slowly to catch up with an earlier attempt."""
        return last.value - _CATCH_UP * (before.value - last.value) > best
