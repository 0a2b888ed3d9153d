"""What came of a solve, as plain values."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from bigott.plans.base import Plan

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

NOT_FOUND = "No alignment found"
_FOUND = "Alignment found"


class Record(NamedTuple):
    """One step. While exploring, `value` is what the step's own route made of the plans that it started from.

    In the phase "match" of `align_triplets`, it is the share of held-out answers that were not predicted.
    """

    attempt: int
    phase: str
    route: str
    value: float
    sharpness: float


class HeldOut(NamedTuple):
    """How well each study, carried through a plan, predicts answers of the other that the plan was not fitted to."""

    agreement: float
    """The share of the held-out answers that were predicted."""
    chance: float
    """The agreement that is to be expected without a correspondence between the items."""
    standard_error: float
    """Of the difference between `agreement` and `chance`."""
    found: bool
    """Whether the agreement is beyond coincidence."""
    answers: int = 0
    """How many answers were held out."""

    def __str__(self) -> str:
        verdict = _FOUND if self.found else NOT_FOUND
        return (
            f"{verdict}: held-out agreement {self.agreement:.1%} +- {self.standard_error:.1%}, chance {self.chance:.1%}"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    plans: Mapping[str, Plan]
    value: float
    """The objective of `plans`, without any regulariser."""
    standard_error: float
    """0 where `value` is exact. Both are NaN where Ctrl-C left no time to work them out."""
    status: str
    """Why the run ended: "converged", "max_iterations", "interrupted", or "unproven" for want of exact prices."""
    records: tuple[Record, ...]
    term_weights: tuple[float, ...] = (1.0,)
    """The weight that each term had, given or chosen."""
    held_out: HeldOut | None = None
    """From `align_triplets`: whether the alignment predicts answers that it has not seen."""
    embeddings: tuple[np.ndarray, np.ndarray] | None = None
    """From `align_triplets`: a point for each source item, and one for each target item."""
    found: bool | None = None
    """Whether the items correspond beyond chance, or None where mass was moved and no item identified."""
    inputs: tuple[str, ...] = ()
    """The stores that were aligned, which `save` never replaces. Not saved, since a URL may hold a password."""
    gap: float | None = None
    """The most by which `value` can exceed the least of all plans, as prices prove: 0 at a proved optimum.

    None where there are no such prices, as in any problem that is not linear.
    """

    def __post_init__(self) -> None:
        if self.held_out is not None:
            object.__setattr__(self, "found", self.held_out.found)
        if self.found is not None:
            # NumPy's booleans would fail `found is False`.
            object.__setattr__(self, "found", bool(self.found))

    @property
    def verdict(self) -> str | None:
        """`found` in words."""
        if self.held_out is not None:
            return str(self.held_out)
        if self.found is None:
            return None
        return _FOUND if self.found else f"{NOT_FOUND}: items were not identified beyond chance"

    @property
    def optimality(self) -> str | None:
        """`gap` in words."""
        if not self.gap:
            return None if self.gap is None else "proved optimal"
        share = f" ({100 * self.gap / abs(self.value):.2g}%)" if self.value else ""
        return f"at most {self.gap:.2g}{share} above the least"

    @property
    def history(self) -> pd.DataFrame:
        """A row for each step."""
        import pandas as pd

        return pd.DataFrame(self.records, columns=Record._fields).rename_axis("step")

    def __repr__(self) -> str:
        error = f" +- {self.standard_error:.2g}" if self.standard_error else ""
        error += f", {self.optimality}" if self.optimality else ""
        plans = ", ".join("{} {:,} x {:,}".format(name, *plan.shape) for name, plan in self.plans.items())
        plans += f". {self.verdict}" if self.verdict else ""
        return f"<Result: value {self.value:.6g}{error}, {self.status} after {len(self.records)} steps; plans {plans}>"
