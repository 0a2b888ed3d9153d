"""The one budget. A method says what it would take from it, and a refusal finds the least that is enough."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from dask.utils import format_bytes, parse_bytes

from bigott.errors import BudgetError
from bigott.planning.resources import Resources

_UNLIMITED = 2**80
_ACCURACY = 1.01
"""The figure in a refusal is within this factor of the least."""


@dataclass
class Budget:
    """What is left of the host's memory, or of a GPU's."""

    name: str
    whole: int
    left: int

    @classmethod
    def all_of(cls, resources: Resources) -> tuple[Budget, Budget, Budget]:
        """Those of the host, of the driver's GPU, and of each GPU that runs passes."""
        gpu = cls("GPU memory", resources.gpu, resources.gpu)
        workers_gpu = cls(gpu.name, resources.workers_gpu, resources.workers_gpu) if resources.remote else gpu
        return cls("memory", resources.budget, resources.budget), gpu, workers_gpu

    def take(self, size: float, what: str) -> None:
        if size > self.left:
            raise ShortfallError(what, self.name, self.whole)
        self.left -= int(size)

    def part(self, count: int) -> Budget:
        return replace(self, left=self.left // count)


@dataclass
class ShortfallError(Exception):
    what: str
    """The first thing that did not fit."""
    name: str
    budget: int


def within_budget[T](fit: Callable[[Resources], T], resources: Resources, job: str) -> T:
    """What `fit` makes of the resources. If it falls short, the `BudgetError` has a figure that it was tried with."""
    try:
        return fit(resources)
    except ShortfallError as error:
        first = error
    lasting = _shortfall(fit, resources, _UNLIMITED)
    if lasting is None:
        opening = f"The memory budget of {format_bytes(resources.budget)} is too small for {job}"
        figure = _least_budget(fit, resources)
        raise BudgetError(f"{opening}: with the {first.what}, the job needs at least {figure}. Raise `memory`.")
    if lasting.name == "memory":
        raise BudgetError(f"No memory budget is enough for {job} with the {lasting.what}, as this job is run.")
    raise BudgetError(
        f"The {lasting.name} budget of {format_bytes(lasting.budget)} is too small for {job}: the {lasting.what} "
        "would not fit. Use device='cpu'."
    )


def _shortfall(fit: Callable[[Resources], Any], resources: Resources, budget: int) -> ShortfallError | None:
    try:
        fit(replace(resources, budget=budget, given=True))
    except ShortfallError as error:
        return error
    return None


def _least_budget(fit: Callable[[Resources], Any], resources: Resources) -> str:
    def written(size: float) -> str:
        return format_bytes(int(size))

    def works(size: float) -> bool:
        return _shortfall(fit, resources, parse_bytes(written(size))) is None

    low = high = float(resources.budget)
    while not works(high := 2 * high):
        low = high
    while high > _ACCURACY * low:
        middle = (low + high) / 2
        low, high = (low, middle) if works(middle) else (middle, high)
    return written(high)
