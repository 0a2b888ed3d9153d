"""What a route has to say of itself."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cache

import numpy as np

from bigott.errors import ProblemError
from bigott.objectives.gain import Gain
from bigott.objectives.operands import Operands
from bigott.objectives.workload import Workload
from bigott.parts import parts_in
from bigott.plans.base import Plan
from bigott.problem.posed import Comparison


class Route(ABC):
    name: str
    """What users give as `gradient`."""
    title: str
    exact = False
    close = False
    """Whether it errs so little that it takes an exact route's place wherever it is quicker."""
    last_resort = False
    """Whether any other approximate route that can be used comes first, however slow."""
    option: str | None = None
    """The keyword by which users set its size."""

    @abstractmethod
    def gain(self, operands: Operands, plans: Mapping[str, Plan], name: str, rng: np.random.Generator) -> Gain: ...

    @abstractmethod
    def time(self, load: Workload, size: int) -> float:
        """Nominal seconds for a step, or infinity if the route cannot be used."""

    def check(self, term: Comparison) -> None:
        """Raise a `ProblemError` if no memory would let the route take this term."""
        return

    def check_products(self, term: Comparison) -> None:
        """The check of a route that takes the loss as a sum of products."""
        if term.loss.products is None and not term.expandable:
            raise ProblemError(
                f"On a linear term, gradient={self.name!r} needs the square or KL loss, or tensors with few distinct "
                "values. Leave `gradient` out, or use 'sampled'."
            )

    def size(self, load: Workload) -> int:
        """The rank, or the number of samples, that it takes if none is given."""
        return 0

    def memory(self, load: Workload, size: int) -> int:
        """Bytes for its own work."""
        return 0

    def gpu_memory(self, load: Workload, size: int) -> int:
        return 0

    def traffic(self, load: Workload, size: int) -> int:
        """Bytes to and from all workers in one step on streamed tensors."""
        return 0

    def described(self, size: int) -> str:
        return self.title


@cache
def routes() -> dict[str, Route]:
    return {route.name: route for route in parts_in(__package__, Route)}
