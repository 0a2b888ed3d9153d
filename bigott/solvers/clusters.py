"""Clusters as the plans of a small barycenter of one tensor."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from bigott.plans.base import Plan
from bigott.plans.items import Items
from bigott.solvers.barycenter_corners import labelled
from bigott.solvers.barycenter_fits import MeanFit, Plans


def labels_of(plan: Plan) -> np.ndarray:
    return plan.to_dense().argmax(1)


def with_sizes(fit: MeanFit, sizes: Mapping[str, int]) -> MeanFit:
    """The same fit, with other numbers of clusters for some plans, whose proportions are then free."""
    (member,) = fit.members
    polytopes = dict(member.polytopes)
    for name, size in sizes.items():
        target = Items(np.full(size, polytopes[name].mass / size))
        polytopes[name] = replace(polytopes[name], target=target, stiffness=(np.inf, 0.0))
    return MeanFit([replace(member, polytopes=polytopes)])


def from_labels(fit: MeanFit, labels: Sequence[np.ndarray]) -> tuple[MeanFit, Plans]:
    """A fit with as many clusters as each plan's labels name, and the plans that they stand for."""
    named = dict(zip(fit.names, labels, strict=True))
    fit = with_sizes(fit, {name: int(own.max()) + 1 for name, own in named.items()})
    return fit, [{name: labelled(fit.members[0].polytopes[name], own) for name, own in named.items()}]
