"""A problem that has passed its checks."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from bigott.losses.expansion import MOST_PRODUCTS
from bigott.losses.fitted import Function, Loss
from bigott.plans.base import Plan
from bigott.plans.polytope import Polytope
from bigott.tensors.base import Tensor
from bigott.tensors.points.tensor import PointTensor

FEATURES = ":"


def fitted_loss(loss: str | Function, source: Tensor, target: Tensor) -> Loss:
    listed = source.summary.distinct is not None and target.summary.distinct is not None
    return Loss(loss, source.possible_values(), target.possible_values(), listed)


@dataclass(frozen=True, eq=False)
class Comparison:
    """A `Term`, checked. A feature axis is an axis whose plan is held at the identity.

    While solving, a plan's mass is its smaller side's length, so that products of many entries stay within float32.
    """

    source: Tensor
    target: Tensor
    axes: str
    loss: Loss
    polytopes: dict[str, Polytope]
    fixed: dict[str, Plan]
    weight: float | None = 1.0

    @property
    def sides(self) -> tuple[Tensor, Tensor]:
        return self.source, self.target

    @property
    def points(self) -> list[PointTensor]:
        """The sides that are coordinates."""
        return [side for side in self.sides if isinstance(side, PointTensor)]

    @cached_property
    def free(self) -> list[str]:
        """The plans to be found."""
        return [name for name in self.polytopes if name not in self.fixed]

    @property
    def linear(self) -> bool:
        return sum(map(self.axes.count, self.free)) <= 1

    @property
    def expandable(self) -> bool:
        """Whether an expansion can shorten the loss. A linear term's gain is needed only once, so it stays exact."""
        short = self.loss.products is not None and len(self.loss.products) <= MOST_PRODUCTS
        return not short and not self.linear

    @cached_property
    def blank(self) -> bool:
        """Whether a side is all 0, so that no pair gains anything."""
        return not (self.source.nnz and self.target.nnz)

    @property
    def balanced(self) -> bool:
        return all(polytope.balanced for polytope in self.polytopes.values())

    @cached_property
    def mass(self) -> float:
        """The factor by which the solver's plans inflate the objective."""
        return math.prod(self.polytopes[name].mass for name in self.axes if name != FEATURES)

    @property
    def unit(self) -> float:
        """What a gain of 1 takes off the objective."""
        return self.loss.scale / self.mass

    def between(self, source: Tensor, target: Tensor) -> Comparison:
        """The same term on other values."""
        return replace(self, source=source, target=target, loss=fitted_loss(self.loss.function, source, target))

    def weights(self, side: int) -> list[np.ndarray]:
        """The weights along each axis of the source (side 0) or the target (side 1)."""
        return [self.polytopes[name].sides[side].weights for name in self.axes]


@dataclass(frozen=True, eq=False)
class PairCosts:
    """A `Cost`, checked. Pairs that cost infinity are `barred`, and hold an ordinary value in `matrix`."""

    name: str
    matrix: np.ndarray | csr_array
    weight: float | None
    barred: csr_array | None = None


@dataclass(frozen=True, eq=False)
class Classes:
    """A `ClassPenalty`, checked. `members` has a row for each source item, and a 1 in the column of its class."""

    name: str
    members: csr_array
    weight: float


@dataclass(frozen=True, eq=False)
class Problem:
    terms: list[Comparison | PairCosts | Classes]
    polytopes: dict[str, Polytope]
    fixed: dict[str, Plan]

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return [term for term in self.terms if isinstance(term, Comparison)]

    @cached_property
    def relational(self) -> list[Comparison]:
        """The comparisons that are not linear."""
        return [term for term in self.comparisons if not term.linear]

    @cached_property
    def free(self) -> list[str]:
        return [name for name in self.polytopes if name not in self.fixed]

    @cached_property
    def linear(self) -> bool:
        """Whether the objective is linear, so that there is one optimum to find."""
        penalised = any(isinstance(term, Classes) for term in self.terms)
        return not penalised and all(term.linear for term in self.comparisons)

    @property
    def dense_costs(self) -> bool:
        return any(isinstance(term, PairCosts) and isinstance(term.matrix, np.ndarray) for term in self.terms)

    @property
    def unbalanced(self) -> bool:
        """Whether some marginal is held by a penalty rather than by a constraint."""
        return any(polytope.stiffness is not None for polytope in self.polytopes.values())

    @property
    def adaptive(self) -> bool:
        """Whether the price of some such marginal follows the fit."""
        return any(polytope.adaptive for polytope in self.polytopes.values())

    def degree(self, name: str) -> int:
        """The most axes of one tensor that share the plan."""
        return max([1, *(term.axes.count(name) for term in self.comparisons)])
