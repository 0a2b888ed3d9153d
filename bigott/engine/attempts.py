"""The one policy for how many attempts a solve makes."""

import math
from typing import NamedTuple

_SECONDS = 0.02
"""Restarts are for problems that take moments: one step of every attempt may take this many nominal seconds in all."""


def affordable(step_time: float) -> float:
    """How many attempts there is time for."""
    return _SECONDS // step_time if step_time else math.inf


class Offer(NamedTuple):
    """The attempts that a method has. They end early once it says that its best is enough."""

    needed: int = 1
    """Those without which it could miss what its data plainly show."""
    offered: int = 1
    step_time: float = math.inf
    restarts: int | None = None
    """How many attempts follow the first, if the caller said."""

    @property
    def total(self) -> int:
        if self.restarts is not None:
            return 1 + self.restarts
        return max(self.needed, int(min(self.offered, affordable(self.step_time))))
