"""The inputs of a barycenter with their polytopes, and what every method on them needs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from bigott.engine.method import HURRY
from bigott.engine.state import generator
from bigott.errors import DataError, ProblemError
from bigott.execution.passes import Passes
from bigott.losses.fitted import Function, Loss
from bigott.methods.barycenter.fits import MeanFit, Member, Plans
from bigott.methods.barycenter.footprint import Layout
from bigott.methods.barycenter.search import SearchFit
from bigott.methods.barycenter.starts import coordinates
from bigott.objectives.conditioning import tamed_alike
from bigott.objectives.operand import Operand
from bigott.objectives.workload import LOOKUP, SCATTER
from bigott.plans.given import make_polytope
from bigott.plans.items import Items
from bigott.plans.polytope import Polytope
from bigott.problem.axes import items_of
from bigott.tensors.base import Tensor

FREE = "free"


def polytope_to(
    tensor: Tensor, axes: str, name: str, size: int, proportions: Any = None, weights: Any = None, seed: int = 0
) -> Polytope:
    """The plans from a tensor's items to `size` others, which have these proportions, equal ones, or `FREE` ones."""
    free = isinstance(proportions, str)
    if free and proportions != FREE:
        raise ProblemError(f"The proportions of plan {name!r} must be numbers or {FREE!r}, not {proportions!r}.")
    items = items_of(tensor, "input", axes, name)
    try:
        posed = make_polytope(name, items, Items(np.ones(size)), weights=(weights, None if free else proportions))
    except ProblemError as error:
        raise ProblemError(str(error).replace("target weights", "proportions").replace("source w", "w")) from None
    source, target = (side.scaled(len(items) / posed.mass) for side in posed.sides)
    return replace(posed, source=source, target=target, seed=seed, stiffness=(math.inf, 0.0) if free else None)


class Inputs:
    def __init__(self, members: list[Member], layout: Layout, loss: str | Function, seed: int) -> None:
        self.members, self.layout, self.seed = members, layout, seed
        self.tensors = [member.operand.given for member in members]
        self.loss = shared_loss(loss, self.tensors)
        self._points: dict[int, dict[str, np.ndarray]] = {}

    @classmethod
    def of(
        cls,
        tensors: Sequence[Tensor],
        axes: str,
        polytopes: Sequence[Mapping[str, Polytope]],
        layout: Layout,
        passes: Passes,
        *,
        seed: int,
        shares: Sequence[float] = (1.0,),
        loss: str | Function = "square",
    ) -> Inputs:
        if empty := [tensor.shape for tensor in tensors if not tensor.nnz]:
            raise DataError(f"An input is empty: it has shape {empty[0]} and no entry other than 0.")
        members = []
        for tensor, form, own, share in zip(tensors, layout.forms, polytopes, shares, strict=True):
            passes.allow(tensor, layout.cache, layout.resident)
            members.append(Member(Operand(tensor, form, passes, layout.gpu), axes, dict(own), share))
        return cls(members, layout, loss, seed)

    @cached_property
    def tame(self) -> list[Member]:
        """The members on values that float32 can work with: the same list, unless some are wild."""
        operands = [member.operand for member in self.members]
        tensors, tamed = tamed_alike(operands, self.members[0].axes, self.loss), []
        if tensors == self.tensors:
            return self.members
        for member, operand, tensor in zip(self.members, operands, tensors, strict=True):
            operand.passes.hand_over(operand.given, tensor)
            tamed.append(replace(member, operand=Operand(tensor, operand.form, operand.passes, self.layout.gpu)))
        return tamed

    @cached_property
    def means(self) -> MeanFit:
        return MeanFit(self.tame, logarithmic=self.loss.name == "kl")

    @cached_property
    def exact(self) -> SearchFit:
        """On the true values, in float64."""
        return SearchFit(self.members, self.loss, width=self.means.span[1] - self.means.span[0])

    def points(self, number: int = 0) -> dict[str, np.ndarray]:
        """By plan, coordinates for the items of one member."""
        if number not in self._points:
            self._points[number] = coordinates(self.tame[number], self.means.map, generator(self.seed, number))
        return self._points[number]

    def hurried_means(self, plans: Plans, kept: np.ndarray | None) -> np.ndarray:
        """After Ctrl-C, the mean of each cell's true values, or NaN. `kept` is the last barycenter of the search."""
        if kept is not None and self.tame is self.members:
            return kept
        fit = MeanFit(self.members, logarithmic=self.loss.name == "kl")
        if self.layout.step_time * LOOKUP / SCATTER > HURRY:  # At worst, an entry costs a look-up.
            return np.full(fit.volumes(plans).shape, np.nan)
        return fit.fitted(plans, fit.names[0]).tensor

    def hurried_value(self, plans: Plans, tensor: np.ndarray) -> float:
        """After Ctrl-C, the objective, or NaN."""
        pairs = 0.0
        for member, own in zip(self.members, plans, strict=True):
            ways = (own[name].to_sparse().nnz / own[name].shape[0] for name in member.axes if name in own)
            pairs += member.operand.given.nnz * math.prod(ways)
        quick = 2 * LOOKUP * pairs <= HURRY and np.isfinite(tensor).all()
        return SearchFit(self.members, self.loss).value(plans, tensor) if quick else math.nan

    def constants(self) -> list[Any]:
        return [part for member in self.members for own in member.polytopes.values() for part in own.shared_parts]


def shared_loss(loss: str | Function, tensors: Sequence[Tensor]) -> Loss:
    """The loss between any two of the tensors' values."""
    values = np.unique(np.concatenate([tensor.possible_values() for tensor in tensors]))
    if isinstance(loss, str) and loss.lower() == "kl" and values[0] <= 0:
        raise ProblemError(
            f"A KL barycenter is a geometric mean, which needs positive inputs, but they hold {values[0]:g}. Add a "
            "constant to them, or use loss='square'."
        )
    return Loss(loss, values, values, listed=False)
