"""From ratings to the tensor of which items each user prefers."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from dask.utils import format_bytes

from bigott.errors import BudgetError, DataError, ProblemError
from bigott.execution.memory import memory_budget
from bigott.plans.items import Items
from bigott.storage.opening import tensor_of
from bigott.tensors.base import Tensor
from bigott.tensors.chunk import Chunk, concatenate
from bigott.tensors.memory import SparseTensor

_COLUMNS = "user", "item", "rating"
_ENTRY_BYTES = 32
"""An entry's three indices and its value, twice while they are joined."""
_ITEM_BYTES = 48
"""A user's or an item's weight, place, score and id."""


def preference_tensor(
    ratings: Any,
    users: Sequence[Any] | None = None,
    items: Sequence[Any] | None = None,
    *,
    percentile: float = 33,
    memory: int | str | None = None,
) -> Tensor:
    """The tensor with +1 at [u, j, k] where user u rates item j above item k, -1 where below, and 0 for a tie.

    >>> preference_tensor([("ann", "tea", 5), ("ann", "rum", 1)], items=["tea", "rum"]).to_dense()[0]
    array([[ 0.,  1.],
           [-1.,  0.]])

    Parameters
    ----------
    ratings
        A DataFrame or list with columns named user, item and rating, or else with those as its first three; repeats
        are averaged. Or a matrix of users by items, as a sparse array, a tensor or the path of a store, where 0 means
        unrated.
    users, items
        The ids to keep, in order. The default is all.
    percentile
        Unrated items take this percentile of all the user's ratings, also of those of items that are not kept.
    """
    if not (isinstance(percentile, Real) and 0 <= float(percentile) <= 100):
        raise ProblemError(f"percentile={percentile!r} must be a number from 0 to 100.")
    budget = memory_budget(memory)
    (rows, columns), values, known = _table(ratings, budget)
    kept = [_kept(*each) for each in zip(known, (users, items), ("users", "items"), strict=True)]
    place = np.full(len(known[1]), -1)
    place[kept[1]] = np.arange(len(kept[1]))
    order = np.argsort(rows, kind="stable")
    bounds, pieces, size = np.searchsorted(rows[order], np.arange(len(known[0]) + 1)), [], 0
    for number, user in enumerate(kept[0]):
        own = order[bounds[user] : bounds[user + 1]]
        scores = np.full(len(kept[1]) + 1, np.percentile(values[own], percentile) if len(own) else 0.0)
        default, scores[place[columns[own]]] = scores[0], values[own]
        apart = np.flatnonzero(scores[:-1] != default)
        _check_fits(size + _ENTRY_BYTES * len(apart) * len(scores), budget)
        pieces.append(_preferences(number, scores[:-1], apart))
        size += _ENTRY_BYTES * len(pieces[-1])
    ids = [side.names(at) for side, at in zip(known, kept, strict=True)]
    shape, entries = (len(ids[0]), len(ids[1]), len(ids[1])), concatenate(pieces)
    if not len(entries):
        raise DataError("No user prefers any of these items to another, so the tensor would be empty.")
    return SparseTensor(entries, shape, ids=[*ids, ids[1]], antisymmetric=True, kind="preferences", axes="abb")


def _table(ratings: Any, budget: int) -> tuple[np.ndarray, np.ndarray, list[Items]]:
    """The positions and the value of each rating, and the users and the items that positions stand for."""
    if isinstance(ratings, pd.DataFrame | list | tuple | np.ndarray):
        return _from_rows(pd.DataFrame(ratings))
    matrix = tensor_of(ratings, "matrix of ratings", budget)
    if matrix.order != 2 or not matrix.nnz:
        raise DataError(f"A matrix of ratings has two axes and some entries, unlike {matrix!r}.")
    _check_fits(_ENTRY_BYTES * matrix.nnz + _ITEM_BYTES * sum(matrix.shape), budget)
    entries = matrix.all_entries()
    return entries.indices, entries.values, [Items(np.ones(matrix.shape[axis]), matrix.ids(axis)) for axis in (0, 1)]


def _from_rows(frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, list[Items]]:
    if frame.shape[1] < 3 or frame.empty:
        raise DataError(f"Ratings must be rows of user, item and rating, not a table of shape {frame.shape}.")
    names = [str(label).strip().lower() for label in frame.columns]
    if set(_COLUMNS) <= set(names):
        frame = frame.iloc[:, [names.index(name) for name in _COLUMNS]]
    values = pd.to_numeric(frame.iloc[:, 2], errors="coerce").to_numpy(float, na_value=np.nan)
    if (faulty := ~np.isfinite(values) | frame.iloc[:, :2].isna().any(axis=1).to_numpy()).any():
        row = int(faulty.argmax())
        raise DataError(
            f"Ratings row {row}: {frame.iloc[row, :3].tolist()} is not a user, an item and a finite number."
        )
    codes, ids = zip(*(pd.factorize(frame.iloc[:, column], sort=True) for column in (0, 1)), strict=True)
    cells, at = np.unique(np.stack(codes), axis=1, return_inverse=True)
    means = np.bincount(at.ravel(), values) / np.bincount(at.ravel())
    return cells, means, [Items(np.ones(len(own)), np.asarray(own)) for own in ids]


def _kept(known: Items, wanted: Sequence[Any] | None, what: str) -> np.ndarray:
    at = np.arange(len(known)) if wanted is None else known.positions(wanted, f"{what} to keep")
    if not len(at) or len(np.unique(at)) < len(at):
        raise ProblemError(f"The {what} to keep must be one or more ids, with none twice.")
    return at


def _preferences(user: int, scores: np.ndarray, apart: np.ndarray) -> Chunk:
    """One user's entries with j < k. In each, one of the two items is `apart` from the default score."""
    at, others = np.nonzero(scores[apart, None] != scores)
    pairs = np.unique(np.minimum(apart[at], others) * len(scores) + np.maximum(apart[at], others))
    first, second = np.divmod(pairs, len(scores))
    signs = np.sign(scores[first] - scores[second]).astype(np.float32)
    return Chunk(np.stack([np.full(len(pairs), user), first, second]).astype(np.int32), signs)


def _check_fits(size: int, budget: int) -> None:
    if size > budget:
        raise BudgetError(
            f"The preferences need more than the memory budget of {format_bytes(budget)}. Raise `memory`, or keep "
            "fewer `users` or `items`."
        )
