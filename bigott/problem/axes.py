"""Patterns of axes, checked against tensors."""

import numpy as np

from bigott.errors import ProblemError
from bigott.plans.items import Items, numbered, unnamed
from bigott.problem.posed import FEATURES
from bigott.tensors.base import Tensor
from bigott.tensors.dense import DenseTensor


def plan_names(axes: str) -> list[str]:
    return list(dict.fromkeys(axes.removesuffix(FEATURES)))


def checked_axes(source: Tensor, target: Tensor, axes: str | None) -> str:
    """The pattern as given, or the one that both tensors' kind implies."""
    if source.order != target.order:
        raise ProblemError(f"The source has shape {source.shape} and the target {target.shape}: their orders differ.")
    if "points" in (source.kind, target.kind):
        axes = "aa" if axes is None else axes
        if not (isinstance(axes, str) and len(axes) == 2 and axes[0] == axes[1]):
            raise ProblemError(
                f"Points stand for their distances, which take axes='aa' and not {axes!r}. To compare coordinates "
                "in one space, give the arrays themselves with axes='a:'."
            )
    if axes is None:
        if source.axes is None or source.axes != target.axes:
            raise ProblemError(
                "Say which axes share a plan, with one character an axis: axes='aa' for two graphs or distance "
                "matrices, 'ab' for two tables, 'a:' for points with the same features. For points in two different "
                "spaces, use bigott.Points."
            )
        axes = source.axes
    if not isinstance(axes, str) or not axes.removesuffix(FEATURES).isalnum():
        raise ProblemError(f"axes={axes!r} must be letters or digits, one for each axis, with an optional final ':'.")
    if len(axes) != source.order:
        raise ProblemError(
            f"axes={axes!r} has {len(axes)} characters, but the tensors have {source.order} axes (the source's shape "
            f"is {source.shape}). Give each axis one character; a final ':' marks an axis of features."
        )
    if FEATURES in axes:
        _check_features(source, target)
    return axes


def _check_features(source: Tensor, target: Tensor) -> None:
    if source.shape[-1] != target.shape[-1]:
        raise ProblemError(
            f"The source has {source.shape[-1]} features and the target {target.shape[-1]}. To match points of two "
            "different spaces by their distances, use bigott.Points."
        )
    if not same_ids(source.ids(source.order - 1), target.ids(target.order - 1)):
        raise ProblemError(
            "Features are compared position by position, but the two sides name theirs differently or in another "
            "order. Put them in one order, or give their axis a letter in place of ':'."
        )


def same_ids(first: np.ndarray | None, second: np.ndarray | None) -> bool:
    """Whether two id tables of one length can stand for the same items in the same order."""
    if first is second:
        return True
    if unnamed(first) or unnamed(second):
        return not (_shuffled(first) or _shuffled(second))
    return np.array_equal(np.asarray(first, str), np.asarray(second, str))


def _shuffled(ids: np.ndarray | None) -> bool:
    return ids is not None and numbered(ids) and not unnamed(ids.astype(int))


def lined_up(source: Tensor, target: Tensor, axes: str | None) -> tuple[Tensor, Tensor]:
    """Frames whose columns are in the order of their rows, or in that of the source's features, as `axes` needs."""
    if not isinstance(axes, str) or not len(axes) == source.order == target.order == 2:
        return source, target
    if axes[1] == FEATURES:
        return source, _columns_like(target, source, 1)
    return (
        (_columns_like(source, source, 0), _columns_like(target, target, 0)) if axes[0] == axes[1] else (source, target)
    )


def _columns_like(frame: Tensor, model: Tensor, axis: int) -> Tensor:
    """The frame as it is, unless its columns have the ids of one of the model's axes, in another order."""
    if not isinstance(frame, DenseTensor) or frame.shape[1] != model.shape[axis]:
        return frame
    ids, items = frame.ids(1), Items(np.ones(frame.shape[1]), model.ids(axis))
    if ids is None or same_ids(items.ids, ids):
        return frame
    try:
        order = items.among(ids, "columns")
    except ProblemError:
        return frame  # Ids that differ are refused by the checks, which know the term.
    return DenseTensor(frame.to_dense().take(order, 1), [frame.ids(0), ids[order]])


def items_of(tensor: Tensor, side: str, axes: str, name: str) -> Items:
    """The items on the axes that share a plan. `side` names the tensor in errors."""
    first, *others = (axis for axis, letter in enumerate(axes) if letter == name)
    for other in others:
        if tensor.shape[first] != tensor.shape[other]:
            raise ProblemError(
                f"The {side}'s axes {first} and {other} share plan {name!r} but have lengths {tensor.shape[first]} "
                f"and {tensor.shape[other]}. Give them different letters, as in axes='ab'; or if its rows are "
                "coordinates, use bigott.Points."
            )
        if not same_ids(tensor.ids(first), tensor.ids(other)):
            raise ProblemError(
                f"The {side}'s axes {first} and {other} share plan {name!r} but hold different ids, or the same in "
                "another order. Give them one list of ids (when ingesting, with `axes`), or different letters."
            )
    return Items(np.broadcast_to(1.0, tensor.shape[first]), tensor.ids(first))
