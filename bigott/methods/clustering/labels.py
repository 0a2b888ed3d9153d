"""Between labels and the plans that they stand for."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bigott.methods.barycenter.corners import labelled
from bigott.methods.barycenter.fits import MeanFit, Member, Plans
from bigott.plans.base import Plan
from bigott.plans.items import Items
from bigott.plans.polytope import Polytope


class Clusters(NamedTuple):
    labels: list[np.ndarray]
    """For each plan, the cluster of each item."""
    means: np.ndarray
    status: str


def labels_of(plan: Plan) -> np.ndarray:
    return plan.to_dense().argmax(1)


def resized(polytope: Polytope, count: int) -> Polytope:
    """The plans to another number of clusters, whose proportions are free."""
    return replace(polytope, target=Items(np.full(count, polytope.mass / count)), stiffness=(np.inf, 0.0))


def plans_of(member: Member, labels: Sequence[np.ndarray], count: int | None = None) -> Plans:
    """Plans to `count` clusters, or to as many as each one's labels name."""
    named = zip(member.polytopes.items(), labels, strict=True)
    return [{name: labelled(resized(polytope, count or own.max() + 1), own) for (name, polytope), own in named}]


def fit_for(fit: MeanFit, plans: Plans) -> MeanFit:
    """The same fit, with as many clusters as these plans have."""
    (member,), (own,) = fit.members, plans
    polytopes = {name: resized(polytope, own[name].shape[1]) for name, polytope in member.polytopes.items()}
    return MeanFit([replace(member, polytopes=polytopes)])
