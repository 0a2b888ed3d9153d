"""From terms and options to a problem, refusing what does not fit before any long work starts."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse

from bigott.errors import DataError, ProblemError
from bigott.losses import Loss
from bigott.plans.base import Plan
from bigott.plans.given import given_plan, make_polytope
from bigott.plans.items import Items
from bigott.plans.polytope import Polytope
from bigott.plans.sparse import SparsePlan
from bigott.problem.axes import checked_axes, items_of, plan_names, same_ids, unnamed
from bigott.problem.posed import FEATURES, Classes, Comparison, PairCosts, Problem
from bigott.problem.terms import AnyTerm, ClassPenalty, Cost, Term
from bigott.tensors.convert import as_tensor
from bigott.tensors.dense import DenseTensor

SIDES = "source", "target"

Sides = dict[str, tuple[Items, Items]]


def make_problem(terms: Sequence[AnyTerm], *, literal: bool = False, **options: Any) -> Problem:
    """The terms hold tensors. The options are `fixed` and the keywords of `make_polytope`, each a dict by plan.

    Fixed plans are scaled to a mass of 1 unless they are `literal`.
    """
    terms = [_checked(term) if isinstance(term, Term) else term for term in terms]
    sides = items_by_plan(terms)
    for option in "mass", "unbalanced":
        if not isinstance(options.get(option), Mapping | None):
            options[option] = {next(iter(sides)): options[option]}
    given = {option: by_plan(value, option, list(sides)) for option, value in options.items()}
    polytopes, held = {}, {}
    for name, (source, target) in sides.items():
        own = {option: values[name] for option, values in given.items() if values.get(name) is not None}
        plan = own.pop("fixed", None)
        polytopes[name] = make_polytope(name, source, target, **own)
        if plan is not None:
            held[name] = _held(plan, polytopes[name], own, literal)
            polytopes[name] = Polytope(name, held[name].source, held[name].target, scale=polytopes[name].mass)
    return Problem([_posed(term, polytopes, held) for term in terms], polytopes, held)


def by_plan(value: Mapping[Any, Any] | None, option: str, names: Sequence[str]) -> dict[str, Any]:
    """An option that has a value for some of the plans."""
    if value is not None and not isinstance(value, Mapping):
        raise ProblemError(f"`{option}` must be a dict by plan, as in {option}={{{names[0]!r}: ...}}.")
    given = {str(name): item for name, item in (value or {}).items()}
    if unknown := [name for name in given if name not in names]:
        listed = ", ".join(map(repr, names))
        raise ProblemError(f"`{option}` names the plan {unknown[0]!r}, but the plans are {listed}.")
    return given


def _checked(term: Term) -> Term:
    axes = checked_axes(term.source, term.target, term.axes)
    for side, tensor in zip(SIDES, (term.source, term.target), strict=True):
        if not tensor.nnz and tensor.size > 1:
            raise DataError(f"The {side} is empty: it has shape {tensor.shape} and no entry other than 0.")
    if len(axes) > 1:
        return replace(term, axes=axes)
    source, target = (DenseTensor(side.to_dense()[:, None], [side.ids(0), None]) for side in (term.source, term.target))
    return replace(term, source=source, target=target, axes=axes + FEATURES)


def items_by_plan(terms: Sequence[AnyTerm]) -> Sides:
    """The source and target items of each plan, on which all terms must agree."""
    sides: Sides = {}
    for term in (term for term in terms if isinstance(term, Term)):
        axes = checked_axes(term.source, term.target, term.axes)
        for name in plan_names(axes):
            found = items_of(term.source, "source", axes, name), items_of(term.target, "target", axes, name)
            earlier = sides.get(name, found)
            sides[name] = _agreed(earlier[0], found[0], "source", name), _agreed(earlier[1], found[1], "target", name)
    if not sides:
        raise ProblemError("A problem needs at least one Term, which compares two tensors.")
    return sides


def _agreed(first: Items, second: Items, side: str, name: str) -> Items:
    if len(first) != len(second):
        raise ProblemError(f"Plan {name!r} has {len(first):,} {side} items in one term and {len(second):,} in another.")
    if not same_ids(first.ids, second.ids):
        raise ProblemError(f"The terms that share plan {name!r} hold different {side} ids, or in another order.")
    return second if first.ids is None else first


def _held(plan: Any, polytope: Polytope, options: Mapping[str, Any], literal: bool) -> Plan:
    if clash := [option for option in options if option != "weights"]:
        raise ProblemError(f"Plan {polytope.name!r} is fixed, so `{clash[0]}` cannot apply to it.")
    return given_plan(plan, polytope, own_marginals="weights" not in options, own_mass=literal)


def _weight(weight: Any, what: str = "weight") -> Any:
    if weight is not None and not (isinstance(weight, Real) and 0 < float(weight) < math.inf):
        raise ProblemError(f"A term's {what} must be a positive number, not {weight!r}.")
    return weight and float(weight)


def _posed(term: AnyTerm, polytopes: dict[str, Polytope], held: dict[str, Plan]) -> Comparison | PairCosts | Classes:
    if isinstance(term, Term):
        return _comparison(term, polytopes, held)
    if not isinstance(term, Cost | ClassPenalty):
        raise ProblemError(f"A list of terms holds only Term, Cost and ClassPenalty, not {type(term).__name__}.")
    (name,) = by_plan({term.plan: None}, type(term).__name__, list(polytopes))
    if isinstance(term, Cost):
        return PairCosts(name, _cost_matrix(term.matrix, polytopes[name]), _weight(term.weight))
    return Classes(name, polytopes[name].source.one_hot(term.labels)[0], _weight(term.strength or 0, "strength"))


def _comparison(term: Term, polytopes: dict[str, Polytope], held: dict[str, Plan]) -> Comparison:
    source, target, axes = term.source, term.target, str(term.axes)
    own = {name: polytopes[name] for name in plan_names(axes)}
    fixed = {name: plan for name, plan in held.items() if name in own}
    if FEATURES in axes:
        features = Items(np.ones(source.shape[-1]))
        own[FEATURES] = Polytope(FEATURES, features, features)
        fixed[FEATURES] = SparsePlan(scipy.sparse.eye_array(len(features), format="csr"), features, features)
    listed = source.summary.distinct is not None and target.summary.distinct is not None
    loss = Loss(term.loss, source.possible_values(), target.possible_values(), listed)
    return Comparison(source, target, axes, loss, own, fixed, _weight(term.weight))


def _cost_matrix(matrix: Any, polytope: Polytope) -> np.ndarray:
    what = f"cost matrix of plan {polytope.name!r}"
    tensor = as_tensor(matrix, what)
    if tensor.shape != polytope.shape:
        raise ProblemError(f"The {what} must have shape {polytope.shape}, not {tensor.shape}.")
    array = tensor.to_dense()
    for axis, items in enumerate(polytope.sides):
        labels = tensor.ids(axis)
        if labels is not None and not unnamed(labels):
            array = array.take(items.among(labels, f"labels of the {what}"), axis)
    return array
