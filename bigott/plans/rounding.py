"""Plans that lie exactly in their set: the cheapest one, or one close to a plan that nearly does."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from bigott.errors import ProblemError
from bigott.plans.base import Plan
from bigott.plans.dense import DensePlan
from bigott.plans.exact import ExactCosts
from bigott.plans.items import Items
from bigott.plans.polytope import DUST, Polytope, remainder
from bigott.plans.ragged import entries_at, from_entries, row_numbers, with_values
from bigott.plans.sparse import SparsePlan
from bigott.plans.ties import Entries, paired_around
from bigott.plans.transport import InfeasibleError, Scope, cheapest_flow


def cheapest_plan(polytope: Polytope, costs: ExactCosts, scope: Scope | None = None) -> Plan:
    """The cheapest balanced or partial plan."""
    return bounded_plan(polytope, costs, scope or Scope())[0]


def bounded_plan(polytope: Polytope, costs: ExactCosts, scope: Scope) -> tuple[Plan, float]:
    """The plan that a search of this scope ends at, and the most by which it can cost more than the cheapest."""
    if polytope.forbidden is not None:
        costs += ExactCosts(costs.shape, entries=polytope.forbidden * np.inf)
    moved = None if polytope.share is None else polytope.moved
    try:
        flow, gap = cheapest_flow(costs, polytope.free, moved, polytope.seed, scope)
    except InfeasibleError as error:
        raise _no_plan(polytope, *error.args) from None
    return plan_of_flow(polytope, flow), gap


def plan_of_flow(polytope: Polytope, flow: Entries) -> Plan:
    """The plan with this free part."""
    (n, m), (rows, columns, mass) = polytope.shape, _without_dust(polytope, flow)
    if polytope.share is not None:
        polytope = polytope.at(np.bincount(rows, mass, n), np.bincount(columns, mass, m))
    return polytope.plan(from_entries(rows, columns, mass, polytope.shape))


def _no_plan(polytope: Polytope, side: int, position: int) -> ProblemError:
    item = polytope.sides[side].names(np.array([position]))[0]
    if polytope.share is not None:
        return ProblemError(
            f"No plan {polytope.name!r} moves mass={polytope.share} and avoids the forbidden pairs. Lower `mass`."
        )
    cause = f"target item {item} cannot get" if side else f"source item {item} has nowhere to send"
    return ProblemError(
        f"No plan {polytope.name!r} has the given weights and avoids the forbidden pairs: {cause} all of its mass. "
        "With `mass`, items may go without a partner."
    )


def check_feasible(polytope: Polytope) -> None:
    """Refuse forbidden pairs that leave no plan."""
    if polytope.share is not None and min(map(np.sum, polytope.free)) < polytope.moved - DUST * polytope.mass:
        raise _no_plan(polytope, 0, 0)
    if polytope.stiffness is None:
        any_plan(polytope)
        return
    for side, (weights, open_items) in enumerate(zip(polytope.free, polytope.pairable, strict=True)):
        stranded = (weights > 0) & ~open_items
        if polytope.moved > DUST * polytope.mass and (stranded.any() or not weights.any()):
            raise _no_plan(polytope, side, int(stranded.argmax()))


def any_plan(polytope: Polytope) -> Plan:
    """Some plan in a balanced or partial set. It is an error if there is none."""
    nothing = np.empty(0, int), np.empty(0, int), np.empty(0)
    if polytope.balanced:
        return completed(polytope, nothing)
    p, q = (weights * (polytope.moved / max(weights.sum(), 1e-300)) for weights in polytope.free)
    return completed(polytope, nothing, polytope.at(p, q))


def completed(polytope: Polytope, entries: Entries, marginals: Polytope | None = None) -> Plan:
    """A sparse plan in the set, from entries of a free part that fall short of it.

    A partial plan gets the `marginals` that were chosen for it, unless forbidden pairs rule those out.
    """
    entries, marginals = _without_dust(polytope, entries), marginals or polytope
    sums = (np.bincount(side, entries[2], length) for side, length in zip(entries, polytope.shape, strict=False))
    p, q = map(remainder, marginals.free, sums, strict=True)
    rest = _without_dust(polytope, paired_around(p, q, polytope.forbidden, polytope.seed))
    rows, columns, mass = (np.concatenate(parts) for parts in zip(entries, rest, strict=True))
    if polytope.forbidden is None or not entries_at(polytope.forbidden, rows, columns).any():
        return marginals.plan(from_entries(rows, columns, mass, polytope.shape))
    kept = from_entries(*entries[:2], np.full(len(entries[0]), -1.0), polytope.shape)
    return cheapest_plan(polytope, ExactCosts(polytope.shape, entries=kept), Scope((rows, columns)))


def rounded(polytope: Polytope, plan: Plan) -> Plan:
    """A plan exactly in the set, close to one that is nearly in it."""
    plan = plan.placed(gpu=False)
    marginals = polytope.around(plan)
    polytope = polytope if polytope.stiffness is None else marginals
    if polytope.known is not None or polytope.forbidden is not None or isinstance(plan, SparsePlan):
        free = polytope.free_part(plan.to_sparse())
        rows, columns, mass = row_numbers(free), free.indices, free.data
        for side, weights in zip((rows, columns), marginals.free, strict=True):
            mass = mass * _shrink(weights, np.bincount(side, mass, len(weights)))[side]
        if polytope.forbidden is not None and isinstance(plan, DensePlan):
            return _topped_up(polytope, with_values(free, mass))
        return completed(polytope, (rows, columns, mass), marginals)
    p, q = marginals.free
    matrix = plan.matrix * _shrink(p, plan.matrix.sum(1, dtype=float))[:, None].astype(np.float32)
    matrix *= _shrink(q, matrix.sum(0, dtype=float)).astype(np.float32)
    p, q = remainder(p, matrix.sum(1, dtype=float)), remainder(q, matrix.sum(0, dtype=float))
    rows, columns, mass = paired_around(p, q, None, polytope.seed)
    matrix[rows, columns] += mass
    return marginals.plan(matrix)


def _topped_up(polytope: Polytope, free: csr_array) -> Plan:
    """Complete a soft plan around the forbidden pairs, giving up as little of it as leaves room for that."""
    for kept in 0.9999, 0.999, 0.99, 0.9, 0.5:
        p, q = (weights - kept * free.sum(1 - side) for side, weights in enumerate(polytope.free))
        share = polytope.share and polytope.moved - kept * free.sum()
        room = replace(polytope, source=Items(p), target=Items(q), known=None, share=share, scale=1.0)
        with suppress(ProblemError):
            whole = kept * free + any_plan(room).matrix
            return (polytope if polytope.balanced else polytope.at(whole.sum(1), whole.sum(0))).plan(whole)
    return any_plan(polytope)


def _without_dust(polytope: Polytope, entries: Entries) -> Entries:
    rows, columns, mass = entries
    kept = mass > DUST * np.minimum(polytope.source.weights[rows], polytope.target.weights[columns])
    return rows[kept], columns[kept], mass[kept]


def _shrink(weights: np.ndarray, sums: np.ndarray) -> np.ndarray:
    return np.minimum(weights / np.maximum(sums, 1e-300), 1.0)
