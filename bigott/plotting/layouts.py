"""Two clouds of points, of any dimensions, laid side by side in a plane."""

from typing import Any

import numpy as np

from bigott.errors import ProblemError
from bigott.execution.passes import Passes
from bigott.plans.items import Items
from bigott.tensors.convert import as_tensor
from bigott.tensors.dense import DenseTensor
from bigott.tensors.points.tensor import PointTensor

_GAP = 0.3
_AXES = 8
"""Of `Points`, so many principal axes are kept, among which the target is turned."""


def points_of(data: Any, items: Items, side: str) -> np.ndarray:
    """A centred row for each item. The rows of a DataFrame go by id where the items have ids."""
    if isinstance(data, PointTensor):
        data = DenseTensor(data.measure.spectrum(Passes()).coordinates[:, :_AXES], [data.ids(0), None])
    table = as_tensor(data, f"{side}'s array of points")
    ids = None if items.ids is None else table.ids(0)
    if table.order > 2 or (ids is None and table.shape[0] != len(items)):
        raise ProblemError(
            f"The {side}'s points have shape {table.shape}. They need one row for each of its {len(items):,} items."
        )
    points = table.to_dense().reshape(table.shape[0], -1).astype(float)
    points = points if ids is None else points[items.among(ids, f"{side}'s points")]
    return points - points.mean(axis=0)


def side_by_side(
    source: np.ndarray, target: np.ndarray, matching: np.ndarray, turn: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Both clouds in a plane, each within a unit square, with the target to the right."""
    left = _flattened(source)
    right = _turned(target, left, matching) if turn and (matching >= 0).any() else _flattened(target)
    left, right = (cloud / (np.ptp(cloud, axis=0).max() or 1) for cloud in (left, right))
    return left, right + np.array([left[:, 0].max() - right[:, 0].min() + _GAP, 0])


def _flattened(points: np.ndarray) -> np.ndarray:
    """The points as they are if they fit in a plane, and else their two principal components."""
    if points.shape[1] > 2:
        points = points @ np.linalg.svd(points, full_matrices=False)[2][:2].T
    return np.pad(points, ((0, 0), (0, 2 - points.shape[1])))


def _turned(target: np.ndarray, left: np.ndarray, matching: np.ndarray) -> np.ndarray:
    """The target from the angle at which it looks most like `left`. It is rotated or mirrored, but never bent."""
    matched = matching >= 0
    partners = target[matching[matched]]
    u, _, vt = np.linalg.svd((partners - partners.mean(axis=0)).T @ left[matched], full_matrices=False)
    return target @ u @ vt
