"""From terms and options to a problem, refusing what does not fit before any long work starts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse

from bigott.errors import DataError, ProblemError
from bigott.plans.base import Plan
from bigott.plans.given import given_plan, make_polytope
from bigott.plans.items import Items
from bigott.plans.polytope import Polytope
from bigott.plans.ragged import entries_at
from bigott.plans.sparse import SparsePlan
from bigott.problem.axes import checked_axes, items_of, plan_names, same_ids
from bigott.problem.costs import cost_items, cost_matrix
from bigott.problem.posed import FEATURES, Classes, Comparison, PairCosts, Problem, fitted_loss
from bigott.problem.terms import AnyTerm, ClassPenalty, Cost, Term
from bigott.tensors.dense import as_column
from bigott.tensors.memory import ZeroTensor

SIDES = "source", "target"

Sides = dict[str, tuple[Items, Items]]


def make_problem(terms: Sequence[AnyTerm], *, literal: bool = False, seed: int = 0, **options: Any) -> Problem:
    """The terms hold tensors. The options are `fixed` and the keywords of `make_polytope`, each a dict by plan.

    Fixed plans are scaled to a mass of 1, and must keep off pairs that cost infinity, unless they are `literal`.
    """
    _check_not_blank(terms)
    terms = [_checked(term) if isinstance(term, Term) else term for term in terms]
    sides = items_by_plan(terms)
    for option in "mass", "unbalanced":
        if not isinstance(options.get(option), Mapping | None):
            options[option] = {next(iter(sides)): options[option]}
    given = {option: by_plan(value, option, list(sides)) for option, value in options.items()}
    costs = {term: _pair_costs(term, sides) for term in terms if isinstance(term, Cost)}
    polytopes, fixed_plans = {}, {}
    for name, (source, target) in sides.items():
        own = {option: values[name] for option, values in given.items() if values.get(name) is not None}
        barred = [term.barred for term in costs.values() if term.name == name and term.barred is not None]
        if (plan := own.pop("fixed", None)) is None:
            polytopes[name] = make_polytope(name, source, target, barred=barred, seed=seed, **own)
            continue
        polytope = make_polytope(name, source, target, **own)
        fixed_plans[name] = _fixed_plan(plan, polytope, own, literal)
        if not literal and any(entries_at(fixed_plans[name].matrix, *pairs.nonzero()).any() for pairs in barred):
            raise ProblemError(f"Plan {name!r} is fixed, but has mass on a pair whose cost of infinity forbids it.")
        polytopes[name] = Polytope(
            name, fixed_plans[name].source, fixed_plans[name].target, scale=polytope.mass, seed=seed
        )
    posed = [costs[term] if isinstance(term, Cost) else _posed(term, polytopes, fixed_plans) for term in terms]
    return Problem(posed, polytopes, fixed_plans)


def by_plan(value: Mapping[Any, Any] | None, option: str, names: Sequence[str]) -> dict[str, Any]:
    """An option that has a value for some of the plans."""
    if value is not None and not isinstance(value, Mapping):
        raise ProblemError(f"`{option}` must be a dict by plan, as in {option}={{{names[0]!r}: ...}}.")
    given = {str(name): item for name, item in (value or {}).items()}
    if unknown := [name for name in given if name not in names]:
        listed = ", ".join(map(repr, names))
        raise ProblemError(f"`{option}` names the plan {unknown[0]!r}, but the plans are {listed}.")
    return given


def checked_count(value: Any, name: str, least: int) -> Any:
    if value is not None and not (hasattr(value, "__index__") and value >= least):
        raise ProblemError(f"{name}={value!r} must be a whole number, {least} or more.")
    return value if value is None else int(value)


def _check_not_blank(terms: Sequence[AnyTerm]) -> None:
    """Zeros are values like any others, but relations that are all 0 and stand alone leave nothing to align by."""
    if len(terms) != 1 or not isinstance(term := terms[0], Term):
        return
    relations = len(checked_axes(term.source, term.target, term.axes).removesuffix(FEATURES)) > 1
    for side, tensor in zip(SIDES, (term.source, term.target), strict=True):
        if relations and not tensor.nnz and tensor.size > 1:
            raise DataError(f"The {side} is empty: it has shape {tensor.shape} and no entry other than 0.")


def _checked(term: Term) -> Term:
    axes = checked_axes(term.source, term.target, term.axes)
    sides = [term.source, term.target]
    if len(axes) == 1:
        sides, axes = [as_column(side) for side in sides], axes + FEATURES
    source, target = (side if side.nnz else ZeroTensor(side) for side in sides)
    return replace(term, source=source, target=target, axes=axes)


def items_by_plan(terms: Sequence[AnyTerm]) -> Sides:
    """The source and target items of each plan, on which all terms must agree. Without a `Term`, costs name them."""
    sides: Sides = {}
    for term in (term for term in terms if isinstance(term, Term)):
        axes = checked_axes(term.source, term.target, term.axes)
        for name in plan_names(axes):
            found = items_of(term.source, "source", axes, name), items_of(term.target, "target", axes, name)
            earlier = sides.get(name, found)
            sides[name] = _agreed(earlier[0], found[0], "source", name), _agreed(earlier[1], found[1], "target", name)
    for costs in [term for term in terms if isinstance(term, Cost) and not sides]:
        sides.setdefault(str(costs.plan), cost_items(costs.matrix, str(costs.plan)))
    if not sides:
        raise ProblemError("A problem needs at least one Term or Cost.")
    return sides


def _agreed(first: Items, second: Items, side: str, name: str) -> Items:
    if len(first) != len(second):
        raise ProblemError(f"Plan {name!r} has {len(first):,} {side} items in one term and {len(second):,} in another.")
    if not same_ids(first.ids, second.ids):
        raise ProblemError(f"The terms that share plan {name!r} hold different {side} ids, or in another order.")
    return second if first.ids is None else first


def _fixed_plan(plan: Any, polytope: Polytope, options: Mapping[str, Any], literal: bool) -> Plan:
    if clash := [option for option in options if option != "weights"]:
        raise ProblemError(f"Plan {polytope.name!r} is fixed, so `{clash[0]}` cannot apply to it.")
    return given_plan(plan, polytope, own_marginals="weights" not in options, own_mass=literal)


def _weight(weight: Any, what: str = "weight") -> Any:
    if weight is not None and not (isinstance(weight, Real) and 0 < float(weight) < math.inf):
        raise ProblemError(f"A term's {what} must be a positive number, not {weight!r}.")
    return weight and float(weight)


def _pair_costs(term: Cost, sides: Sides) -> PairCosts:
    (name,) = by_plan({term.plan: None}, "Cost", list(sides))
    matrix, barred = cost_matrix(term.matrix, sides[name], name)
    return PairCosts(name, matrix, _weight(term.weight), barred)


def _posed(term: AnyTerm, polytopes: dict[str, Polytope], fixed_plans: dict[str, Plan]) -> Comparison | Classes:
    if isinstance(term, Term):
        return _comparison(term, polytopes, fixed_plans)
    if not isinstance(term, ClassPenalty):
        raise ProblemError(f"A list of terms holds only Term, Cost and ClassPenalty, not {type(term).__name__}.")
    (name,) = by_plan({term.plan: None}, "ClassPenalty", list(polytopes))
    return Classes(name, polytopes[name].source.one_hot(term.labels)[0], _weight(term.strength or 0, "strength"))


def _comparison(term: Term, polytopes: dict[str, Polytope], fixed_plans: dict[str, Plan]) -> Comparison:
    source, target, axes = term.source, term.target, str(term.axes)
    own = {name: polytopes[name] for name in plan_names(axes)}
    fixed = {name: plan for name, plan in fixed_plans.items() if name in own}
    if FEATURES in axes:
        features = Items(np.ones(source.shape[-1]))
        own[FEATURES] = Polytope(FEATURES, features, features)
        fixed[FEATURES] = SparsePlan(scipy.sparse.eye_array(len(features), format="csr"), features, features)
    return Comparison(source, target, axes, fitted_loss(term.loss, source, target), own, fixed, _weight(term.weight))
