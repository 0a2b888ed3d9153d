"""What users pass for tensors and terms."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from bigott.errors import ProblemError
from bigott.plans.items import Items
from bigott.problem.axes import lined_up
from bigott.problem.checks import SIDES, by_plan, items_by_plan
from bigott.problem.terms import AnyTerm, ClassPenalty, Cost, Term
from bigott.storage.opening import tensor_of
from bigott.tensors.base import Tensor
from bigott.tensors.dense import DenseTensor, as_column
from bigott.tensors.points.tensor import PointTensor


def terms_of(
    source: Any,
    target: Any,
    axes: str | None,
    loss: Any,
    features: Mapping[str, Any] | None,
    costs: Mapping[str, Any] | None,
    budget: int,
    check: Callable[[list[AnyTerm]], None],
) -> list[AnyTerm]:
    """The terms of a call, holding tensors. `source` may itself be a term or a list of terms.

    `check` sees them before anything is allocated for each item.
    """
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
    sides = items_by_plan(terms)
    tables = {name: _tables(name, pair, budget) for name, pair in by_plan(features, "features", list(sides)).items()}
    listed_costs = by_plan(costs, "costs", list(sides)).items()
    cost_terms = [_with_tensors(Cost(matrix, name, weight=None), budget) for name, matrix in listed_costs]
    check([*terms, *(Term(x, y, f"{name}:") for name, (x, y) in tables.items()), *cost_terms])
    for name, pair in tables.items():
        x, y = map(_in_order, pair, sides[name], SIDES, strict=True)
        terms.append(Term(*lined_up(x, y, f"{name}:"), f"{name}:", weight=None))
    return terms + cost_terms


def _with_tensors(term: Any, budget: int) -> Any:
    if isinstance(term, Cost):
        what = f"cost matrix of plan {term.plan!r}"
        return replace(term, matrix=tensor_of(term.matrix, what, budget, infinite=True))
    if not isinstance(term, Term):
        return term
    source, target = (
        data if isinstance(data, PointTensor) else tensor_of(data, side, budget)
        for data, side in zip((term.source, term.target), SIDES, strict=True)
    )
    source, target = lined_up(source, target, term.axes)
    return replace(term, source=source, target=target)


def _tables(name: str, pair: Any, budget: int) -> list[Tensor]:
    """For each side, a row of features for each item."""
    if not (isinstance(pair, tuple | list) and len(pair) == 2):
        raise ProblemError(f"The features of plan {name!r} must be a pair: (source features, target features).")
    tables = (tensor_of(data, f"{side}'s table of features", budget) for data, side in zip(pair, SIDES, strict=True))
    return [as_column(table) if table.order == 1 and table.size <= budget // 8 else table for table in tables]


def _in_order(table: Tensor, items: Items, side: str) -> Tensor:
    """Rows that have ids go by them."""
    rows = items.order_in(table.ids(0), f"{side}'s features")
    if rows is None:
        return table
    return DenseTensor(table.to_dense()[rows], [items.ids, *map(table.ids, range(1, table.order))])
