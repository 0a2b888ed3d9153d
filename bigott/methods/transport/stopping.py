"""When steps have done what they can."""

from collections.abc import Sequence
from typing import NamedTuple

from bigott.methods.transport.setting import Setting
from bigott.methods.transport.work import Manner
from bigott.solution import Record

MOST_FINISH_STEPS = 100
MOST_FIXED_STEPS = 1000
"""With `epsilon` or `smoothing`, as in POT."""
_FEWEST_STEPS = 4
"""From an even start, the first steps change little, however much follows."""
_CATCH_UP = 10


class Stopping(NamedTuple):
    """For mirror steps. By default they only lead the finish to the optimum."""

    exact: bool
    most_steps: int = 60
    tolerance: float = 0.01
    """The share of the progress so far, and of the sharpness, by which a step must change them to count."""
    to_the_end: bool = False
    """Whether they must reach the optimum by themselves."""
    sharp: float = 0.9
    """The sharpness at which a plan is as good as a vertex."""

    @classmethod
    def of(cls, setting: Setting, manner: Manner) -> Stopping:
        options, usual = setting.options, cls(setting.exact)
        if options.epsilon is not None:
            return usual._replace(
                most_steps=options.max_iterations or MOST_FIXED_STEPS, tolerance=1e-5, to_the_end=True
            )
        if setting.problem.unbalanced and not manner.tight:
            longer = usual._replace(most_steps=options.max_iterations or 200)
            return longer._replace(tolerance=1e-4, to_the_end=True) if setting.exact else longer
        # No finish will mend what samples leave.
        return usual._replace(sharp=0.98) if setting.lead.soft == "sampled" and not setting.finishes else usual

    def reached(self, records: Sequence[Record]) -> bool:
        """Whether the plans are sharp, or have stopped changing."""
        last = records[-1]
        if last.sharpness > self.sharp and not self.to_the_end:
            return True
        if len(records) < _FEWEST_STEPS:
            return False
        before, progress = records[-2], abs(max(record.value for record in records) - last.value)
        level = abs(last.value - before.value) <= self.tolerance * progress
        if self.to_the_end:
            return level
        steady = abs(last.sharpness - before.sharpness) <= self.tolerance * last.sharpness
        # The values of an approximate route are too noisy to go by.
        return steady and (level or not self.exact)


def hopeless(before: Record, last: Record, best: float) -> bool:
    """Whether a finish is falling too slowly to catch up with an earlier attempt."""
    return last.value - _CATCH_UP * (before.value - last.value) > best
