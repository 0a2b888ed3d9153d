"""What came of a solve."""

from __future__ import annotations

from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, NamedTuple

from bigott.plans.base import Plan

if TYPE_CHECKING:
    import pandas as pd


class Record(NamedTuple):
    """One step. While exploring, `value` is what the step's own route made of the plans that it started from."""

    attempt: int
    phase: str
    route: str
    value: float
    sharpness: float


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    plans: dict[str, Plan]
    value: float
    """The objective of `plans`, without any regulariser."""
    standard_error: float
    """0 where `value` is exact."""
    status: str
    """Why the run ended: "converged", "max_iterations" or "interrupted"."""
    records: tuple[Record, ...]
    term_weights: tuple[float, ...] = (1.0,)
    """The weight that each term had, given or chosen."""

    @property
    def history(self) -> pd.DataFrame:
        """A row for each step."""
        import pandas as pd

        return pd.DataFrame(self.records, columns=Record._fields).rename_axis("step")

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write a Zarr store that `bigott.open` reads back."""
        from bigott.storage.results import save_result

        save_result(self, path, overwrite=overwrite)

    def __repr__(self) -> str:
        error = f" +- {self.standard_error:.2g}" if self.standard_error else ""
        plans = ", ".join("{} {:,} x {:,}".format(name, *plan.shape) for name, plan in self.plans.items())
        return f"<Result: value {self.value:.6g}{error}, {self.status} after {len(self.records)} steps; plans {plans}>"
