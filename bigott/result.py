"""What users get back: the solver's plain results and plans, with ways to save, draw and show them."""

from collections.abc import Mapping
from dataclasses import fields
from os import PathLike
from typing import Any

from bigott.display import plan_html, result_html
from bigott.plans import base, dense, sparse
from bigott.solution import Solution


class Plan(base.Plan):
    """How much mass goes from each source item to each target item."""

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """`bigott.plotting.plot_plan` of this plan."""
        from bigott.plotting import plot_plan

        return plot_plan(self, ax=ax, **options)

    def _repr_html_(self) -> str:
        return plan_html(self)


class DensePlan(Plan, dense.DensePlan):
    pass


class SparsePlan(Plan, sparse.SparsePlan):
    pass


class Result(Solution):
    """The plans that a solve found, their value, and why it ended."""

    plans: dict[str, Plan]

    @classmethod
    def of(cls, solution: Solution, inputs: tuple[str, ...] = ()) -> Result:
        return cls(**{**_fields(solution), "plans": for_users(solution.plans), "inputs": inputs})

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write a Zarr store that `bigott.open` reads back."""
        from bigott.storage.results import save_result

        save_result(self, path, overwrite=overwrite)

    def plot(self, ax: Any = None) -> Any:
        """`bigott.plotting.plot_convergence` of this result."""
        from bigott.plotting import plot_convergence

        return plot_convergence(self, ax=ax)

    def _repr_html_(self) -> str:
        return result_html(self)


def for_users(plans: Mapping[str, base.Plan]) -> dict[str, Plan]:
    return {
        name: (SparsePlan if isinstance(plan, sparse.SparsePlan) else DensePlan)(**_fields(plan))
        for name, plan in plans.items()
    }


def _fields(plain: Any) -> dict[str, Any]:
    return {field.name: getattr(plain, field.name) for field in fields(plain)}
