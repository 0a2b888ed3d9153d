"""The best barycenter for given plans, in closed form (Theorem 2 of the paper), and each plan's gain at it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from bigott.losses.maps import Affine
from bigott.objectives.fibers import other_axes, unfold
from bigott.objectives.operand import Operand, Sums, contract
from bigott.plans.base import Plan
from bigott.plans.polytope import Polytope
from bigott.problem.posed import FEATURES

F = np.float32

Plans = list[dict[str, Plan]]
"""For each member, its plans by name."""


@dataclass(frozen=True, eq=False)
class Member:
    """One input of a barycenter. Its plans go from its own items, which weigh 1 on average, to the barycenter's."""

    operand: Operand
    axes: str
    polytopes: dict[str, Polytope]
    share: float = 1.0

    @property
    def mass(self) -> float:
        """The factor by which its plans inflate the objective."""
        return math.prod(self.polytopes[name].mass for name in self.axes if name != FEATURES)

    def factors(self, matrices: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        """A matrix for each axis, from one for each plan. Features stay as they are."""
        features = self.operand.tensor.shape[-1]
        return [np.eye(features, dtype=F) if name == FEATURES else matrices[name] for name in self.axes]

    def marginals(self, plans: Mapping[str, Plan]) -> list[np.ndarray]:
        """The share of the mass that each of the barycenter's items gets, along each axis."""
        shares = {name: plan.target.weights / self.polytopes[name].mass for name, plan in plans.items()}
        return [np.ones(self.operand.tensor.shape[-1]) if name == FEATURES else shares[name] for name in self.axes]

    def axes_of(self, name: str) -> list[int]:
        return [axis for axis, letter in enumerate(self.axes) if letter == name]

    def uniform_gain(self, plans: Mapping[str, Plan], name: str, losses: np.ndarray) -> np.ndarray:
        """The gain of a plan's columns if every cell of the barycenter cost `losses`, whatever it met."""
        marginals = self.marginals(plans)
        others = {axis: [marginals[other] for other in other_axes(losses.ndim, axis)] for axis in self.axes_of(name)}
        return -np.sum([unfold(losses, axis) @ outer(own).ravel() for axis, own in others.items()], axis=0)


class Fitted(NamedTuple):
    """What some plans lead to."""

    tensor: np.ndarray
    value: float
    """The objective, up to a constant that no plan changes."""
    gains: list[np.ndarray]
    """For each member, minus the gradient of one of its plans, up to a positive factor and a term for each row."""


class Fit(ABC):
    """How a barycenter follows from plans under one loss."""

    def __init__(self, members: Sequence[Member]) -> None:
        self.members, self.axes, self.names = members, members[0].axes, list(members[0].polytopes)

    @abstractmethod
    def fitted(self, plans: Plans, name: str) -> Fitted: ...

    def volumes(self, plans: Plans) -> np.ndarray:
        """The share of the mass that each cell of the barycenter gets."""
        return np.sum([m.share * outer(m.marginals(own)) for m, own in zip(self.members, plans, strict=True)], axis=0)

    @cached_property
    def span(self) -> tuple[float, float]:
        values = np.concatenate([member.operand.tensor.possible_values() for member in self.members])
        return float(values.min()), float(values.max())


class MeanFit(Fit):
    """Each cell is the mean of the values that it gets: arithmetic for the square loss, geometric for KL.

    One pass, of each tensor times the plans on all axes but one, gives both the means and that axis's gain.
    """

    def __init__(self, members: Sequence[Member], logarithmic: bool = False) -> None:
        super().__init__(members)
        low, high = self.span
        origin = float(np.clip(0.0, low, high))
        scale = math.log(high / low) if logarithmic else max(high - origin, origin - low)
        self.map = Affine(origin, scale or 1.0, logarithmic)

    def _sums(self, plans: Plans, function: Affine, axes: list[int]) -> tuple[np.ndarray, list[Sums]]:
        """What each cell gets of the mapped values, and the pass's sums along `axes` for each member."""
        pairs = zip(self.members, plans, strict=True)
        factors = [m.factors({key: plan.to_dense().astype(F) for key, plan in own.items()}) for m, own in pairs]
        jobs = [(member.operand, [function], own) for member, own in zip(self.members, factors, strict=True)]
        sums = [only for (only,) in contract(jobs, axes)]
        totals = [
            member.share / member.mass * _cell_sums(own[axes[0]], partial[axes[0]], axes[0])
            for member, own, partial in zip(self.members, factors, sums, strict=True)
        ]
        return np.sum(totals, axis=0), sums

    def fitted(self, plans: Plans, name: str) -> Fitted:
        axes = self.members[0].axes_of(name)
        totals, sums = self._sums(plans, self.map, axes)
        volumes = self.volumes(plans)
        means = totals / np.where(volumes > 0, volumes, np.inf)
        constant, slope = self._terms(means)
        unit, gains = float(abs(slope).max()) or 1.0, []
        for member, own, partial in zip(self.members, plans, sums, strict=True):
            met = sum(unfold(partial[axis], 0) @ unfold(slope / unit, axis).T.astype(F) for axis in axes)
            rest = member.mass / member.polytopes[name].mass
            gains.append(met + member.uniform_gain(own, name, constant) * (rest / unit))
        return Fitted(unmapped(self.map, means), float((volumes * constant - totals * slope).sum()), gains)

    def _terms(self, means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The f and h with loss(c, x) = f - h * map(x) + a function of x, in the map's units, where map(c) = means."""
        if not self.map.logarithmic:
            return means**2, 2 * means
        logarithms = self.map.scale * means
        return np.expm1(logarithms) * (logarithms - 1) + logarithms, self.map.scale * np.exp(logarithms)

    def mean_squares(self, plans: Plans) -> np.ndarray:
        """For each cell, the mean square of the mapped values that it gets."""
        return self._sums(plans, replace(self.map, power=2), [0])[0] / np.maximum(self.volumes(plans), 1e-300)


def unmapped(function: Affine, results: np.ndarray) -> np.ndarray:
    scaled = function.scale * results
    return function.origin * np.exp(scaled) if function.logarithmic else function.origin + scaled


def outer(vectors: Sequence[np.ndarray]) -> np.ndarray:
    return reduce(np.multiply.outer, vectors)


def _cell_sums(factor: np.ndarray, partial: np.ndarray, axis: int) -> np.ndarray:
    sums = factor.T.astype(float) @ unfold(partial, 0)
    return np.moveaxis(sums.reshape(-1, *partial.shape[1:]), 0, axis)
