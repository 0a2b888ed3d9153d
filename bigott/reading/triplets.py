"""Triplets in memory, in each of cblearn's formats."""

from functools import partial
from typing import Any

import numpy as np

from bigott.errors import DataError
from bigott.execution.memory import memory_budget
from bigott.plans.items import Items
from bigott.reading.options import Options
from bigott.reading.responses import Responses
from bigott.tensors.base import MAX_AXIS_LENGTH, Tensor
from bigott.tensors.convert import check_expansion
from bigott.tensors.memory import SparseTensor
from bigott.tensors.sorting import canonical, fold_triplets


def _refuse(rows: np.ndarray, faulty: np.ndarray, fault: str) -> None:
    if faulty.any():
        row = int(np.argwhere(faulty)[0, 0])
        raise DataError(f"Triplet row {row}: {rows[row].tolist()} {fault}.")


def _votes(responses: Any, count: int, coding: str | None) -> np.ndarray:
    """Votes for the second column less votes for the third."""
    responses = np.asarray(responses)
    if responses.shape not in ((count,), (count, 2)) or responses.dtype.kind not in "biuf":
        raise DataError(
            f"The responses must be numbers or booleans of shape ({count},), or votes of shape ({count}, 2). "
            f"They are {responses.dtype} of shape {responses.shape}."
        )
    refuse = partial(_refuse, responses)
    refuse(~np.isfinite(responses), "is not a finite response")
    if responses.ndim == 2:
        refuse(responses < 0, "holds a negative number of votes")
        return responses[:, 0].astype(np.float64) - responses[:, 1]
    reader = Responses(coding)
    votes = reader.votes(responses, refuse)
    reader.check()
    return votes.astype(np.float64)


def _from_sparse(tensor: Any) -> tuple[np.ndarray, np.ndarray, int]:
    """Rows, votes and the number of items in a sparse array of shape (n, n, n) or (n, n * n)."""
    size = tensor.shape[0]
    if tuple(tensor.shape) not in ((size, size, size), (size, size * size)) or getattr(tensor, "fill_value", 0) != 0:
        raise DataError(f"Sparse triplets must have the shape (n, n, n) or (n, n * n) and the fill value 0: {tensor!r}")
    entries = tensor.asformat("coo")
    anchor, *options = entries.coords
    return (
        np.stack([anchor, *(options if len(options) == 2 else np.divmod(options[0], size))], axis=1),
        entries.data,
        size,
    )


def _length(rows: np.ndarray, items: int | None) -> int:
    """The number of items, once every position is known to be one."""
    if rows.dtype.kind == "f":
        _refuse(rows, ~np.isfinite(rows) | (np.floor(rows) != rows), "is not three whole numbers")
    if items is not None and not 0 < items <= MAX_AXIS_LENGTH:
        raise DataError(f"items={items} is not a number of items from 1 to {MAX_AXIS_LENGTH:,}.")
    limit, highest = items or MAX_AXIS_LENGTH, int(rows.max())
    if rows.min() < 0 or highest >= limit:
        advice = "Integers are positions here; pass a DataFrame if they are labels"
        _refuse(rows, (rows < 0) | (rows >= limit), f"is not within 0 to {limit - 1:,}. {advice}")
    return items or highest + 1


def _from_labels(rows: Any, votes: np.ndarray | None, coding: str | None) -> Tensor:
    import pandas as pd

    from bigott.reading.files import ingest

    frame = pd.DataFrame(rows)
    if votes is not None:
        frame = frame.assign(response=votes)
    return ingest(frame, kind="triplets", coding=coding if votes is None else "signed", progress=False)


def from_triplets(
    rows: Any,
    responses: Any = None,
    *,
    items: int | None = None,
    coding: str | None = None,
    memory: int | str | None = None,
) -> Tensor:
    """The tensor with +1 at [i, j, k] and -1 at [i, k, j] for each answer that j is closer to i than k is.

    >>> from_triplets([[0, 1, 2], [2, 1, 0]])
    <SparseTensor triplets, shape (3, 3, 3), 4 entries>

    Parameters
    ----------
    rows
        (m, 3) of anchor, closer and farther. Integers are positions; text, and anything in a DataFrame, are labels.
        Also a pair of rows and responses, or a sparse array of signed votes of shape (n, n, n) or (n, n * n).
    responses
        Booleans, where False swaps closer and farther; signed votes, where 0 is undecided; or (m, 2) votes for each.
    items
        The number of items, where the last ones may be in no triplet.
    coding
        "boolean" or "signed", for numeric responses that could be either, such as only 0 and 1.
    memory
        The budget, such as "2GB", for rows that are not in memory yet, such as a Dask array's.
    """
    Options(coding=coding)
    budget = memory_budget(memory)
    if isinstance(rows, tuple) and len(rows) == 2 and np.ndim(rows[0]) == 2 and responses is None:
        rows, responses = rows
    if hasattr(rows, "asformat") and responses is None:
        (rows, responses, size), coding = _from_sparse(rows), coding or "signed"
        items = items or size
    check_expansion(rows, "array of triplets", budget)
    check_expansion(responses, "array of responses", budget)
    framed = hasattr(rows, "columns")
    try:
        rows = rows if framed else np.asarray(rows)
    except ValueError as error:
        raise DataError("Triplets must have the shape (m, 3), but the rows differ in length.") from error
    if not (framed and responses is None) and (rows.ndim != 2 or rows.shape[1] != 3 or not len(rows)):
        raise DataError(f"Triplets must have the shape (m, 3), with at least one row, not {rows.shape}.")
    if coding and not framed and np.ndim(responses) != 1:
        raise DataError("coding says how to read one response for each row, and there are none such. Leave it out.")
    votes = None if responses is None else _votes(responses, len(rows), coding)
    if framed and votes is not None and hasattr(responses, "iloc") and not responses.index.equals(rows.index):
        order = Items(np.ones(len(rows)), rows.index.to_numpy()).order_in(responses.index.to_numpy(), "responses")
        votes = votes if order is None else votes[order]
    if not framed and rows.dtype == object and all(isinstance(cell, int | np.integer) for cell in rows.flat):
        rows = rows.astype(np.float64)
    if not framed and rows.dtype.kind in "iuf":
        return _from_positions(rows, votes, _length(rows, items))
    if items is not None:
        raise DataError("items= counts positions, but these triplets hold labels. Leave it out.")
    return _from_labels(rows, votes, coding)


def _from_positions(rows: np.ndarray, votes: np.ndarray | None, length: int) -> Tensor:
    indices, signs = fold_triplets(*np.ascontiguousarray(rows.T, dtype=np.int32))
    entries = canonical(indices, signs if votes is None else signs * votes, (length,) * 3)
    if not len(entries):
        raise DataError("The triplets leave an empty tensor: all are ties or self-comparisons, or cancel out.")
    return SparseTensor(entries, (length,) * 3, antisymmetric=True, kind="triplets", axes="aaa")
