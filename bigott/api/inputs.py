"""What users pass for tensors and terms."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bigott.errors import ProblemError
from bigott.plans.items import Items
from bigott.problem.axes import unnamed
from bigott.problem.checks import SIDES, by_plan, items_by_plan
from bigott.problem.terms import AnyTerm, ClassPenalty, Cost, Term
from bigott.tensors.base import Tensor
from bigott.tensors.convert import as_tensor
from bigott.tensors.dense import DenseTensor


def tensor_of(data: Any, name: str, budget: int | None = None) -> Tensor:
    """A tensor from an array of any supported library, or from the path or URL of a store."""
    if not isinstance(data, str | os.PathLike):
        return as_tensor(data, name, budget)
    from bigott.storage.tensors import open_tensor

    return open_tensor(data)


def save(data: Any, store: str | os.PathLike[str], *, overwrite: bool = False) -> Tensor:
    """Write a tensor, or any array that `align` takes, to a Zarr store. Returns the stored tensor."""
    from bigott.storage.tensors import save_tensor

    return save_tensor(tensor_of(data, "array"), store, overwrite=overwrite)


def terms_of(
    source: Any,
    target: Any,
    axes: str | None,
    loss: Any,
    features: Mapping[str, Any] | None,
    costs: Mapping[str, Any] | None,
    budget: int,
) -> list[AnyTerm]:
    """The terms of a call, holding tensors. `source` may itself be a term or a list of terms."""
    listed = source if isinstance(source, list | tuple) else [source]
    if any(isinstance(term, Term | Cost | ClassPenalty) for term in listed):
        if target is not None or axes is not None or loss != "square":
            raise ProblemError(
                "With a list of terms, each Term has its own target, axes and loss. Leave them out here."
            )
    elif target is None:
        raise ProblemError("Give a source and a target, or a list of terms.")
    else:
        listed = [Term(source, target, axes, loss=loss)]
    terms = [_with_tensors(term, budget) if isinstance(term, Term) else term for term in listed]
    sides = items_by_plan(terms)
    for name, pair in by_plan(features, "features", list(sides)).items():
        if not (isinstance(pair, tuple | list) and len(pair) == 2):
            raise ProblemError(f"The features of plan {name!r} must be a pair: (source features, target features).")
        x, y = (_features(*each, budget) for each in zip(pair, sides[name], SIDES, strict=True))
        terms.append(Term(x, y, f"{name}:", weight=None))
    return terms + [Cost(matrix, name, weight=None) for name, matrix in by_plan(costs, "costs", list(sides)).items()]


def _with_tensors(term: Term, budget: int) -> Term:
    return replace(
        term, source=tensor_of(term.source, "source", budget), target=tensor_of(term.target, "target", budget)
    )


def _features(data: Any, items: Items, side: str, budget: int) -> Tensor:
    """A row of features for each item. Rows that have ids go by them."""
    table = tensor_of(data, f"{side}'s table of features", budget)
    if table.order == 1:
        table = DenseTensor(table.to_dense()[:, None], [table.ids(0), None])
    ids = table.ids(0)
    if ids is None or (unnamed(ids) and len(ids) == len(items) and not _numbered(items)):
        return table
    rows = items.among(ids, f"{side}'s features")
    if np.array_equal(rows, np.arange(len(ids))):
        return table
    return DenseTensor(table.to_dense()[rows], [items.ids, *map(table.ids, range(1, table.order))])


def _numbered(items: Items) -> bool:
    """Whether the items' ids are the numbers from 0 in some order, so that a default index names them too."""
    return items.ids is not None and set(map(str, items.ids)) == set(map(str, range(len(items))))
