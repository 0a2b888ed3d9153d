"""What to minimise, checked once."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from bigott.errors import DataError, ProblemError
from bigott.losses import Function, Loss
from bigott.plans.base import Plan
from bigott.plans.given import given_plan, make_polytope
from bigott.plans.items import Items
from bigott.plans.polytope import Polytope
from bigott.plans.sparse import SparsePlan
from bigott.tensors.base import Tensor
from bigott.tensors.dense import DenseTensor

FEATURES = ":"
SIDES = "source", "target"


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise the sum of loss(source[i...], target[k...]) times the product over axes d of plan[axes[d]][i_d, k_d].

    A feature axis is an axis whose plan is held at the identity. While solving, a plan's mass is its smaller side's
    length, so that products of many entries stay within float32; `unit` converts gains back to the objective's units.
    """

    source: Tensor
    target: Tensor
    axes: str
    loss: Loss
    polytopes: dict[str, Polytope]
    fixed: dict[str, Plan] = field(default_factory=dict)

    @property
    def sides(self) -> tuple[Tensor, Tensor]:
        return self.source, self.target

    @cached_property
    def free(self) -> list[str]:
        """The plans to be found."""
        return [name for name in self.polytopes if name not in self.fixed]

    @property
    def linear(self) -> bool:
        """Whether the objective is linear, so that there is one optimum to find."""
        return sum(map(self.axes.count, self.free)) <= 1

    @cached_property
    def mass(self) -> float:
        """The factor by which the solver's plans inflate the objective."""
        return math.prod(self.polytopes[name].mass for name in self.axes if name != FEATURES)

    @property
    def unit(self) -> float:
        return self.loss.scale / self.mass

    def weights(self, side: int) -> list[np.ndarray]:
        """The weights along each axis of the source (side 0) or the target (side 1)."""
        polytopes = [self.polytopes[name] for name in self.axes]
        return [(polytope.target if side else polytope.source).weights for polytope in polytopes]


def make_problem(
    source: Tensor,
    target: Tensor,
    axes: str | None,
    loss: str | Function = "square",
    *,
    weights: Mapping[str, Any] | None = None,
    known: Mapping[str, Any] | None = None,
    forbidden: Mapping[str, Any] | None = None,
    fixed: Mapping[str, Any] | None = None,
) -> Problem:
    axes = _checked_axes(source, target, axes)
    for side, tensor in zip(SIDES, (source, target), strict=True):
        if not tensor.nnz and tensor.size > 1:
            raise DataError(f"The {side} is empty: it has shape {tensor.shape} and no entry other than 0.")
    if len(axes) == 1:
        source, target, axes = _with_one_feature(source), _with_one_feature(target), axes + FEATURES
    options = {"weights": weights, "known": known, "forbidden": forbidden, "fixed": fixed}
    weights, known, forbidden, fixed = (by_plan(value, option, axes) for option, value in options.items())
    polytopes, held = {}, {}
    for name in dict.fromkeys(axes.removesuffix(FEATURES)):
        items = [_items(tensor, side, axes, name) for side, tensor in zip(SIDES, (source, target), strict=True)]
        polytopes[name] = make_polytope(name, items[0], items[1], weights.get(name), known.get(name), forbidden.get(name))
        if name in fixed:
            if name in known or name in forbidden:
                raise ProblemError(f"Plan {name!r} is fixed, so it cannot also have known or forbidden pairs.")
            held[name] = given_plan(fixed[name], polytopes[name], own_marginals=name not in weights)
            polytopes[name] = Polytope(name, held[name].source, held[name].target)
    if FEATURES in axes:
        features = Items(np.ones(source.shape[-1]))
        polytopes[FEATURES] = Polytope(FEATURES, features, features)
        held[FEATURES] = SparsePlan(scipy.sparse.eye_array(len(features), format="csr"), features, features)
    listed = source.summary.distinct is not None and target.summary.distinct is not None
    return Problem(source, target, axes, Loss(loss, source.possible_values(), target.possible_values(), listed), polytopes, held)


def by_plan(value: Mapping[Any, Any] | None, option: str, axes: str) -> dict[str, Any]:
    """An option that has a value for some of the plans."""
    names = list(dict.fromkeys(axes.removesuffix(FEATURES)))
    if value is not None and not isinstance(value, Mapping):
        raise ProblemError(f"`{option}` must be a dict by plan, as in {option}={{{names[0]!r}: ...}}.")
    given = {str(name): item for name, item in (value or {}).items()}
    if unknown := [name for name in given if name not in names]:
        raise ProblemError(f"`{option}` names the plan {unknown[0]!r}, but the plans are {', '.join(map(repr, names))}.")
    return given


def _checked_axes(source: Tensor, target: Tensor, axes: str | None) -> str:
    if source.order != target.order:
        raise ProblemError(f"The source has shape {source.shape} and the target {target.shape}: their orders differ.")
    if axes is None:
        if source.axes is None or source.axes != target.axes:
            raise ProblemError(
                "Say which axes share a plan, with one character an axis: axes='aa' for two graphs or distance "
                "matrices, 'ab' for two tables, 'a:' for points with the same features."
            )
        axes = source.axes
    if not isinstance(axes, str) or not axes.removesuffix(FEATURES).isalnum():
        raise ProblemError(f"axes={axes!r} must be letters or digits, one for each axis, with an optional final ':'.")
    if len(axes) != source.order:
        raise ProblemError(
            f"axes={axes!r} has {len(axes)} characters, but the tensors have {source.order} axes (the source's shape "
            f"is {source.shape}). Give each axis one character; a final ':' marks an axis of features."
        )
    if FEATURES in axes and source.shape[-1] != target.shape[-1]:
        raise ProblemError(
            f"The source has {source.shape[-1]} features and the target {target.shape[-1]}. To match features too, "
            "give their axis a letter in place of ':'."
        )
    if FEATURES in axes and not _same_ids(source.ids(source.order - 1), target.ids(target.order - 1)):
        raise ProblemError(
            "Features are compared position by position, but the two sides name theirs differently or in another "
            "order. Put them in one order, or give their axis a letter in place of ':'."
        )
    return axes


def _same_ids(first: np.ndarray | None, second: np.ndarray | None) -> bool:
    return first is None or second is None or np.array_equal(first, second) or _unnamed(first) or _unnamed(second)


def _unnamed(ids: np.ndarray) -> bool:
    return ids.dtype.kind == "i" and np.array_equal(ids, np.arange(len(ids)))


def _items(tensor: Tensor, side: str, axes: str, name: str) -> Items:
    first, *others = (axis for axis, letter in enumerate(axes) if letter == name)
    for other in others:
        if tensor.shape[first] != tensor.shape[other]:
            raise ProblemError(
                f"The {side}'s axes {first} and {other} share plan {name!r} but have lengths {tensor.shape[first]} "
                f"and {tensor.shape[other]}. Give them different letters, as in axes='ab'."
            )
        if not _same_ids(tensor.ids(first), tensor.ids(other)):
            raise ProblemError(
                f"The {side}'s axes {first} and {other} share plan {name!r} but hold different ids, or the same in "
                "another order. Give them one list of ids (when ingesting, with `axes`), or different letters."
            )
    return Items(np.ones(tensor.shape[first]), tensor.ids(first))


def _with_one_feature(vector: Tensor) -> Tensor:
    return DenseTensor(vector.to_dense()[:, None], [vector.ids(0), None])
