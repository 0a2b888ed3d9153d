"""Weights, pairs and plans as users give them, checked."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse import csr_array

from bigott.errors import ProblemError
from bigott.plans.base import Plan
from bigott.plans.dense import DensePlan
from bigott.plans.items import Items
from bigott.plans.labelled import is_labelled, labelled_plan, listed_pairs
from bigott.plans.polytope import Polytope
from bigott.plans.rounding import check_feasible
from bigott.plans.sparse import SparsePlan

_LEAST_STIFFNESS = 0.01
"""The price of `unbalanced=True` where the fit is perfect."""


def make_polytope(
    name: str,
    source: Items,
    target: Items,
    *,
    weights: Any = None,
    known: Any = None,
    forbidden: Any = None,
    mass: Any = None,
    unbalanced: Any = None,
    barred: Sequence[csr_array] = (),
    seed: int = 0,
) -> Polytope:
    """`barred` holds more forbidden pairs, as matrices."""
    if weights is not None and not (isinstance(weights, tuple | list) and len(weights) == 2):
        raise ProblemError(f"The weights of plan {name!r} must be a pair: (source weights, target weights).")
    sides = []
    for side, items, given in zip(("source", "target"), (source, target), weights or (None, None), strict=True):
        # In a partial plan all items weigh the same by default, so that it can be one-to-one at any sizes.
        total = len(items) if mass is not None and weights is None else min(len(source), len(target))
        sides.append(_weighted(items, given, total, f"{side} weights of plan {name!r}"))
    share, stiffness = _share(mass, name), _stiffness(unbalanced, name)
    polytope = Polytope(
        name, sides[0], sides[1], share=share, stiffness=stiffness, adaptive=unbalanced is True, seed=seed
    )
    if polytope.share is not None and polytope.stiffness is not None:
        raise ProblemError(f"Plan {name!r} can be partial (`mass`) or `unbalanced`, but not both.")
    listed = [pairs for pairs in (_pairs(forbidden, polytope, "forbidden"), *barred) if pairs is not None]
    polytope = replace(polytope, forbidden=reduce(csr_array.maximum, listed) if listed else None)
    polytope = replace(polytope, known=_known_mass(_pairs(known, polytope, "known"), polytope))
    if polytope.known is not None and polytope.known.sum() > (polytope.share or 1) * polytope.mass * (1 + 1e-9):
        raise ProblemError(f"The known pairs of plan {name!r} hold more than mass={mass}.")
    if listed:
        check_feasible(polytope)
    return polytope


def _share(mass: Any, name: str) -> float | None:
    if mass is not None and not (isinstance(mass, Real) and 0 < float(mass) <= 1):
        raise ProblemError(f"The mass of plan {name!r} must be above 0 and at most 1, not {mass!r}.")
    return None if mass is None else float(mass)


def _stiffness(given: Any, name: str) -> tuple[float, float] | None:
    if given is None or given is False:
        return None
    pair = given if isinstance(given, tuple | list) else [_LEAST_STIFFNESS if given is True else given] * 2
    if len(pair) != 2 or not all(isinstance(price, Real) and float(price) >= 0 for price in pair):
        raise ProblemError(
            f"`unbalanced` for plan {name!r} must be True, a number from 0 up, or a pair: not {given!r}."
        )
    return None if min(pair) == np.inf else (float(pair[0]), float(pair[1]))


def _weighted(items: Items, given: Any, mass: int, what: str) -> Items:
    try:
        weights = items.weights if given is None else items.arrange(given, what, missing=np.nan).astype(float)
    except ProblemError:
        raise
    except (TypeError, ValueError) as error:
        raise ProblemError(f"The {what} must be numbers: {error}") from error
    bad = np.flatnonzero(~np.isfinite(weights) | (weights < 0))
    if len(bad):
        fault = "negative" if weights[bad[0]] < 0 else "missing or not finite"
        raise ProblemError(f"The {what} are {fault} for item {items.names(bad)[0]}: {weights[bad[0]]}.")
    if not weights.any():
        raise ProblemError(f"The {what} are all 0.")
    weights = weights / weights.max()
    return replace(items, weights=weights * (mass / weights.sum()))


def _pairs(pairs: Any, polytope: Polytope, kind: str) -> csr_array | None:
    if pairs is None:
        return None
    at = listed_pairs(pairs, polytope, f"{kind} pairs of plan {polytope.name!r}")
    return csr_array((np.ones(len(at[0]), bool), at), shape=polytope.shape).astype(float) if len(at[0]) else None


def _known_mass(pairs: csr_array | None, polytope: Polytope) -> csr_array | None:
    """Each known pair gets all that the lighter of its items has, shared equally if that item is in several."""
    if pairs is None:
        return None
    source, target, forbidden = polytope.source, polytope.target, polytope.forbidden
    if forbidden is not None and len((clash := pairs.multiply(forbidden).nonzero())[0]):
        pair = f"({source.names(clash[0])[0]}, {target.names(clash[1])[0]})"
        raise ProblemError(f"The pair {pair} of plan {polytope.name!r} is both known and forbidden.")
    rows, columns = pairs.nonzero()
    mass = np.minimum(source.weights[rows] / pairs.sum(1)[rows], target.weights[columns] / pairs.sum(0)[columns])
    return csr_array((mass[mass > 0], (rows[mass > 0], columns[mass > 0])), shape=pairs.shape)


def given_plan(given: Any, polytope: Polytope, own_marginals: bool, own_mass: bool = False) -> Plan:
    """A plan in the polytope's units, from a plan, a matrix, a matching or the word "same".

    With `own_marginals` its row and column sums become its weights. Otherwise they must equal the polytope's.
    Its mass becomes 1 unless `own_mass` is set.
    """
    matrix = _given_matrix(given, polytope)
    values = matrix if isinstance(matrix, np.ndarray) else matrix.data
    if not np.isfinite(values).all() or (values < 0).any() or not values.any():
        raise ProblemError(f"Plan {polytope.name!r} must be finite and not negative, with some mass.")
    matrix = matrix * float(polytope.mass / (1.0 if own_mass else values.sum(dtype=float)))
    sides = []
    for items, sums in (polytope.source, matrix.sum(1, dtype=float)), (polytope.target, matrix.sum(0, dtype=float)):
        if not own_marginals and abs(sums - items.weights).sum() > 1e-5 * polytope.mass:
            raise ProblemError(f"The row and column sums of plan {polytope.name!r} differ from the weights given.")
        sides.append(replace(items, weights=sums))
    return (DensePlan if isinstance(matrix, np.ndarray) else SparsePlan)(matrix, sides[0], sides[1])


def _given_matrix(given: Any, polytope: Polytope) -> np.ndarray | csr_array:
    (n, m), name = polytope.shape, polytope.name
    if isinstance(given, str):
        given = _same_items(given, polytope)
    elif is_labelled(given):
        given = labelled_plan(given, polytope)
    matrix = _renumbered(given, polytope) if isinstance(given, Plan) else given
    if not scipy.sparse.issparse(matrix):
        matrix = np.asarray(matrix)
        if matrix.shape == (n,) and matrix.dtype.kind in "iu":
            if matrix.min() < -1 or matrix.max() >= m:
                raise ProblemError(f"The matching for plan {name!r} must hold positions below {m}, or -1 for none.")
            rows = np.flatnonzero(matrix >= 0)
            matrix = csr_array((polytope.source.weights[rows] / polytope.mass, (rows, matrix[rows])), shape=(n, m))
    if matrix.shape != (n, m) or matrix.dtype.kind not in "biuf":
        raise ProblemError(
            f"Plan {name!r} must be a {n} x {m} matrix of numbers or {n} target positions, "
            f"not {matrix.dtype} of shape {matrix.shape}."
        )
    if isinstance(matrix, np.ndarray) and np.count_nonzero(matrix) > 4 * (n + m):
        return np.ascontiguousarray(matrix, np.float32 if matrix.dtype == np.float32 else np.float64)
    matrix = csr_array(matrix, dtype=float, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def _same_items(word: str, polytope: Polytope) -> np.ndarray:
    if word != "same":
        raise ProblemError(f"Plan {polytope.name!r} is given as {word!r}. The only such word is 'same'.")
    n, m = polytope.shape
    if n != m:
        raise ProblemError(f"Plan {polytope.name!r} cannot be 'same': the source has {n} items and the target {m}.")
    return polytope.target.positions(polytope.source.names(np.arange(n)), f"source items of plan {polytope.name!r}")


def _renumbered(plan: Plan, polytope: Polytope) -> np.ndarray | csr_array:
    """A plan from another run follows its ids, which may lie at other positions here."""
    matrix = plan.matrix
    for axis, (old, new) in enumerate(((plan.source, polytope.source), (plan.target, polytope.target))):
        if old.ids is not None and new.ids is not None and not np.array_equal(old.ids, new.ids):
            at = new.positions(old.ids, f"items of plan {polytope.name!r}")
            move = csr_array((np.ones(len(old)), (at, np.arange(len(old)))), shape=(len(new), len(old)))
            matrix = matrix @ move.T if axis else move @ matrix
    return matrix
