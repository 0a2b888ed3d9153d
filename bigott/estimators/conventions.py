"""What scikit-learn's parameters mean to the methods."""

import warnings
from typing import Any

import numpy as np

from bigott.engine.runtime import RUNNING, Runtime
from bigott.errors import ConvergenceWarning, ProblemError
from bigott.methods.barycenter.footprint import job_of, lay_out
from bigott.methods.barycenter.members import FREE, Inputs, polytope_to
from bigott.problem.axes import items_of
from bigott.problem.checks import checked_count
from bigott.tensors.base import Tensor

_WARNINGS = {
    "max_iterations": "The fit was still improving at the last step allowed.",
    "interrupted": "The fit was interrupted, so its labels are only those that it had reached.",
}


def runtime_of(estimator: Any, *inputs: Any) -> Runtime:
    seed = estimator.random_state
    if not isinstance(seed, np.random.Generator | np.random.RandomState):
        checked_count(seed, "random_state", 0)
    return Runtime(inputs, seed, **{name: getattr(estimator, name) for name in RUNNING})


def to_cluster(runtime: Runtime, tensor: Tensor, axes: str, sizes: dict[str, int], reserved: int = 0) -> Inputs:
    """The tensor as the one input of a barycenter whose proportions are free."""
    layout = runtime.plan(
        lambda resources: lay_out([tensor], axes, sizes, resources, reserved),
        job_of([tensor], axes, sizes),
        lambda layout: layout.step_time,
    )
    polytopes = {name: polytope_to(tensor, axes, name, size, FREE) for name, size in sizes.items()}
    return Inputs.of([tensor], axes, [polytopes], layout, runtime.passes, seed=runtime.seed)


def ids_of(tensor: Tensor, axes: str) -> list[np.ndarray]:
    """For each plan, the ids of the tensor's items."""
    sides = (items_of(tensor, "input", axes, name) for name in dict.fromkeys(axes))
    return [items.names(np.arange(len(items))) for items in sides]


def checked_clusters(count: Any, length: int, items: str) -> int:
    if count is None or checked_count(count, "n_clusters", 1) > length:
        raise ProblemError(
            f"n_clusters={count!r} must be a number from 1 to {length:,}, which is how many {items} there are."
        )
    return int(count)


def reported(status: str) -> str:
    """`fit_predict` returns only labels, so a status that they cannot show is also a warning."""
    if status in _WARNINGS:
        warnings.warn(_WARNINGS[status], ConvergenceWarning, stacklevel=3)
    return status
