"""Pairs and plans that come as pandas objects or dicts, read by their labels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from bigott.errors import ProblemError
from bigott.plans.items import is_table
from bigott.plans.polytope import Polytope
from bigott.tensors.convert import as_tensor, is_instance

_ENDS = "source", "target"


def is_labelled(given: Any) -> bool:
    return isinstance(given, Mapping) or is_table(given)


def listed_pairs(pairs: Any, polytope: Polytope, what: str) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the sources and of the targets, from rows of ids, or from a dict or Series by source."""
    if is_instance(pairs, "pandas", "DataFrame"):
        pairs = pairs.iloc[:, _ends(pairs, what)].astype(object).to_numpy()
    elif is_labelled(pairs):
        pairs = _partners(pairs, polytope)
    table = np.array(pairs if isinstance(pairs, np.ndarray) else list(pairs), dtype=object)
    table = table if table.size else table.reshape(0, 2)
    if table.ndim != 2 or table.shape[1] != 2:
        raise ProblemError(f"The {what} must be rows of (source, target), not an array of shape {table.shape}.")
    return polytope.source.positions(table[:, 0], what), polytope.target.positions(table[:, 1], what)


def _named(frame: Any, name: str) -> list[int]:
    return [at for at, label in enumerate(frame.columns) if str(label).strip().lower() == name]


def _ends(frame: Any, what: str) -> list[int]:
    """The columns named source and target. One that is not named is the first of the others."""
    named = [_named(frame, end) for end in _ENDS]
    others = iter(at for at in range(frame.shape[1]) if at not in named[0] + named[1])
    if frame.shape[1] < 2 or any(len(found) > 1 for found in named):
        raise ProblemError(f"The {what} need one column of sources and one of targets, not {list(frame.columns)}.")
    return [found[0] if found else next(others) for found in named]


def _partners(by_source: Any, polytope: Polytope) -> list[tuple[Any, Any]]:
    """A missing value means no partner, and so does -1 unless it is an id."""
    import pandas as pd

    if not isinstance(by_source, Mapping) and by_source.hasnans:
        by_source = by_source.convert_dtypes()  # A gap makes whole numbers floats.
    ids = polytope.target.ids
    none = None if ids is not None and "-1" in map(str, ids) else "-1"
    return [
        (source, target) for source, target in by_source.items() if pd.isna(target) is not True and str(target) != none
    ]


def labelled_plan(given: Any, polytope: Polytope) -> np.ndarray | csr_array:
    """A plan's matrix, from a matrix with labels, from a table like that of `matches()`, or from targets by source."""
    what = f"labels of plan {polytope.name!r}"
    framed = is_instance(given, "pandas", "DataFrame")
    if framed and not all(_named(given, end) for end in _ENDS):
        if given.shape != polytope.shape:
            raise ProblemError(
                f"A DataFrame for plan {polytope.name!r} must have shape {polytope.shape}, or columns named source and "
                f"target. This one has shape {given.shape}."
            )
        table = as_tensor(given, f"plan {polytope.name!r}")
        matrix = table.to_dense()
        for axis, items in enumerate(polytope.sides):
            order = items.order_in(table.ids(axis), what)
            matrix = matrix if order is None else matrix.take(order, axis)
        return matrix
    rows, columns = listed_pairs(given, polytope, what)
    if framed and (weight := _named(given, "weight")):
        mass = as_tensor(given.iloc[:, weight[0]], f"weights of plan {polytope.name!r}").to_dense()
    else:
        mass = polytope.source.weights[rows] / polytope.mass / np.bincount(rows)[rows]
    return csr_array((mass, (rows, columns)), shape=polytope.shape)
