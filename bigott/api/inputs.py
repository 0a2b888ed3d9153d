"""What users pass for tensors and terms."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bigott.errors import ProblemError
from bigott.gradients.choice import check_lengths
from bigott.plans.items import Items
from bigott.problem.axes import lined_up
from bigott.problem.checks import SIDES, by_plan, items_by_plan
from bigott.problem.terms import AnyTerm, ClassPenalty, Cost, Term
from bigott.tensors.base import Tensor
from bigott.tensors.convert import as_tensor
from bigott.tensors.dense import DenseTensor


def tensor_of(data: Any, name: str, budget: int | None = None, infinite: bool = False) -> Tensor:
    """A tensor from an array of any supported library, or from the path or URL of a store."""
    if not isinstance(data, str | os.PathLike):
        return as_tensor(data, name, budget, infinite)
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
    fixed: Any = None,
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
    terms = [_with_tensors(term, budget) for term in listed]
    check_lengths(terms, fixed if isinstance(fixed, Mapping) else {}, budget)
    sides = items_by_plan(terms)
    for name, pair in by_plan(features, "features", list(sides)).items():
        if not (isinstance(pair, tuple | list) and len(pair) == 2):
            raise ProblemError(f"The features of plan {name!r} must be a pair: (source features, target features).")
        x, y = (_features(*each, budget) for each in zip(pair, sides[name], SIDES, strict=True))
        terms.append(Term(*lined_up(x, y, f"{name}:"), f"{name}:", weight=None))
    for name, matrix in by_plan(costs, "costs", list(sides)).items():
        terms.append(_with_tensors(Cost(matrix, name, weight=None), budget))
    check_lengths(terms, fixed if isinstance(fixed, Mapping) else {}, budget)
    return terms


def _with_tensors(term: Any, budget: int) -> Any:
    if isinstance(term, Cost):
        what = f"cost matrix of plan {term.plan!r}"
        return replace(term, matrix=tensor_of(term.matrix, what, budget, infinite=True))
    if not isinstance(term, Term):
        return term
    source, target = tensor_of(term.source, "source", budget), tensor_of(term.target, "target", budget)
    source, target = lined_up(source, target, term.axes)
    return replace(term, source=source, target=target)


def _features(data: Any, items: Items, side: str, budget: int) -> Tensor:
    """A row of features for each item. Rows that have ids go by them."""
    table = tensor_of(data, f"{side}'s table of features", budget)
    if table.order == 1 and table.size <= budget // 8:
        table = DenseTensor(table.to_dense()[:, None], [table.ids(0), None])
    rows = items.order_in(table.ids(0), f"{side}'s features")
    if rows is None:
        return table
    return DenseTensor(table.to_dense()[rows], [items.ids, *map(table.ids, range(1, table.order))])
