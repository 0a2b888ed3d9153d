"""The stage "copy": where the target is the source renumbered, that renumbering is the optimum, and ends the solve.

Mirror steps cannot be relied on for it. On grids, trees and regular graphs, regions settle on different symmetries.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from bigott.engine.state import State, Step
from bigott.kernels.isomorphism import Effort, isomorphism
from bigott.kernels.partition import mixed
from bigott.methods.transport import judging
from bigott.methods.transport.colouring import (
    Colours,
    Held,
    given_colours,
    listing,
    refined,
    stable_classes,
)
from bigott.methods.transport.setting import Setting
from bigott.methods.transport.work import Work
from bigott.objectives.footprint import Footprint, plan_bytes
from bigott.objectives.operand import Operand
from bigott.objectives.strategy import Form
from bigott.objectives.summands import TensorSummand
from bigott.plans.base import Plan
from bigott.plans.polytope import Polytope
from bigott.plans.sparse import SparsePlan
from bigott.plans.ties import tie_generator
from bigott.problem.posed import Comparison, Problem
from bigott.solution import Record
from bigott.tensors.base import Tensor
from bigott.tensors.dense import DenseTensor

COPY = "copy"

_SWEEPS = 128
"""A search that settles nothing ends after so many passes over every item's entries. Sparse graphs take 2 to 10."""
_EARNED_SWEEPS = 2048
"""It earns these by the share of items that it settles, since each of many parts that look alike is tried with all."""
_LEAST_VISITS = 2**25
"""Small graphs may take this many, since strongly regular ones need several pins before a wrong one shows."""
_LARGE_CLASS, _SEARCHES_AGAIN = 8, 2
"""If so many items could trade places, two more searches would agree with the first one time in 64."""
_FORBIDDEN_BYTES = 16
"""A forbidden pair's code, and its sorted copy."""


def may_be_copy(setting: Setting) -> bool:
    """Whether a copy would be the answer that was asked for, and the sides could be one. It reads no entries."""
    problem, options = setting.problem, setting.options
    usual = options.finish and options.informed and options.epsilon is None and not options.given
    whole = all(polytope.share is None for polytope in problem.polytopes.values())
    plain = len(problem.comparisons) == len(problem.terms) and not problem.linear
    suited = usual and whole and _all_held(setting) and plain
    return suited and all(_alike(term) and _likes_copies(term) for term in problem.comparisons)


def _alike(term: Comparison) -> bool:
    source, target = term.sides
    same_size = source.shape == target.shape and source.nnz == target.nnz
    return same_size and np.array_equal(source.possible_values(), target.possible_values())


def _likes_copies(term: Comparison) -> bool:
    """Whether no two values cost less than equal ones. For a user's loss, that shows only where they are few."""
    if term.loss.built_in or term.source.summary.distinct is None:
        return term.loss.built_in
    values = term.source.possible_values()
    losses = term.loss(values[:, None], values)
    return bool(losses.diagonal().max() <= losses.min())


def try_copy(setting: Setting, state: State[Work]) -> Step[Work]:
    """Without a copy it leaves no record, so the attempts draw the numbers that they would without this stage."""
    partners = _copy(setting)
    if partners is None:
        return Step(state.work)
    plans = {name: _plan(setting.problem.polytopes[name], own) for name, own in partners.items()}
    found = judging.contender(setting, state, {**setting.problem.fixed, **plans})
    record = Record(state.attempt, COPY, "refinement", found.score.loss, 1.0)
    return Step(replace(state.work, copied=True, any_settled=True), record=record, contender=found, abandon=True)


def copy_classes(setting: Setting, partners: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """By free plan, the classes of the source's items and of the target's within which copies differ, as two rows.

    Every copy pairs items of one colour. But a regular graph has one colour whatever its symmetries, so a large class
    is split into its pairs if other searches pair it in the same way.
    """
    given = given_colours(setting.problem)
    classes = (given and stable_classes(_held(setting), given, setting.problem.free, _room(setting))) or {}
    rigid = {name: np.bincount(own[0]) >= _LARGE_CLASS for name, own in classes.items()}
    for turn in range(1, 1 + _SEARCHES_AGAIN):
        other = _copy(setting, turn) if any(own.any() for own in rigid.values()) else None
        for name, own in rigid.items():
            own[classes[name][0, slice(None) if other is None else other[name] != partners[name]]] = False
    for name, own in classes.items():
        rows = np.flatnonzero(rigid[name][own[0]])
        own[0, rows] = own[1, partners[name][rows]] = own.max() + 1 + np.arange(len(rows))
    return classes


def _copy(setting: Setting, turn: int = 0) -> dict[str, np.ndarray] | None:
    """Each source item's partner, for each free plan."""
    if (given := given_colours(setting.problem)) is None:
        return None
    terms = _held(setting)
    if not all(_alike(own.term) for own in terms):  # The range of points' distances shows only now.
        return None
    partners = _searched(setting, terms, given, turn)
    return partners if partners and _confirmed(terms, given, partners) else None


def _all_held(setting: Setting) -> bool:
    return all(strategy.form in (Form.ARRAYS, Form.ENTRIES) for strategy in setting.strategies)


def _held(setting: Setting) -> list[Held]:
    summands = (own for own in setting.objective.summands if isinstance(own, TensorSummand))
    return [Held(own.term, [_in_memory(side) for side in own.operands.sides]) for own in summands]


def _in_memory(operand: Operand) -> Tensor:
    return operand.tensor if operand.tensor.in_memory else DenseTensor(operand.array)


def _searched(setting: Setting, terms: Sequence[Held], given: Colours, turn: int) -> dict[str, np.ndarray] | None:
    problem = setting.problem
    barred = sum(own.forbidden.nnz for own in problem.polytopes.values() if own.forbidden is not None)
    if (listed := listing(terms, given, problem.free, _room(setting) - _FORBIDDEN_BYTES * barred)) is None:
        return None
    count = len(listed.colours) // 2
    sweep = listed.entries.members.size + 2 * count
    effort = Effort(max(_LEAST_VISITS, _SWEEPS * sweep), _EARNED_SWEEPS * sweep // count)
    seed = int(tie_generator(setting.options.seed).integers(2**62, size=turn + 1)[turn])
    partners = isomorphism(listed.entries, listed.colours, _forbidden(problem, listed.places, count), seed, effort)
    if partners is None:
        return None
    return {name: partners[place] - place.start for name, place in listed.places.items()}


def _room(setting: Setting) -> int:
    """The bytes of the plans, the routes and the arrays' working copies, none of which exist yet."""
    on_host = setting.lead.dense_plans and not setting.lead.gpu
    room = plan_bytes(setting.problem, on_host) + max(strategy.spare for strategy in setting.strategies)
    for term, strategy in zip(setting.problem.comparisons, setting.strategies, strict=True):
        if strategy.form is Form.ARRAYS:
            footprint, arrays = Footprint(term, workers=1), 8 * (term.source.size + term.target.size)
            room += max(0, footprint.arrays() - arrays - footprint.chunks_in_use())
    return room


def _forbidden(problem: Problem, places: Mapping[str, slice], count: int) -> np.ndarray:
    codes = [np.empty(0, np.int64)]
    for name, place in places.items():
        if (pairs := problem.polytopes[name].forbidden) is not None:
            rows, columns = pairs.nonzero()
            codes.append((rows.astype(np.int64) + place.start) * count + columns + place.start)
    return np.sort(np.concatenate(codes))


def _confirmed(terms: Sequence[Held], given: Colours, partners: Mapping[str, np.ndarray]) -> bool:
    """Whether partners have the same entries, once each pair has a colour of its own."""
    pairs = {name: mixed(np.array([own, np.arange(len(own))], np.uint64)) for name, own in partners.items()}
    sums = refined(terms, {**given, **pairs})
    return all(np.array_equal(sums[name][0], sums[name][1][own]) for name, own in partners.items())


def _plan(polytope: Polytope, partners: np.ndarray) -> Plan:
    matrix = csr_array((polytope.source.weights, (np.arange(len(partners)), partners)), shape=polytope.shape)
    return SparsePlan(matrix, *polytope.sides)
