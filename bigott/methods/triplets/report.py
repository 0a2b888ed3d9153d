"""From the partners of the smaller study's items to a solution in the caller's order and numbers."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from bigott.engine.state import generator
from bigott.matching.clouds import Cloud
from bigott.methods.transport.posing import fixed_objective
from bigott.methods.triplets.repeats import plain_problem
from bigott.methods.triplets.setting import SCORING, StudyPair
from bigott.methods.triplets.work import Pairing
from bigott.objectives.objective import Score
from bigott.plans.base import Plan
from bigott.plans.items import Items
from bigott.plans.ragged import from_rows
from bigott.plans.sparse import SparsePlan
from bigott.plans.ties import tie_orders
from bigott.solution import Solution
from bigott.tensors.base import Tensor


def plain_score(pair: StudyPair, partners: np.ndarray, seconds: float) -> Score:
    """The objective of `align`, on the items that are present."""
    pair.passes.close()
    tensors = [tensor for tensor, _ in pair.present]
    plan = _plan(tensors, *[np.arange(len(partners)), partners][pair.order])
    problem = plain_problem(tensors, fixed={"a": plan}, literal=True)
    objective = fixed_objective(problem, pair.limits.plain, pair.passes)
    return objective.score(problem.fixed, generator(pair.seed, SCORING), seconds)


def plan_of(pair: StudyPair, pairing: Pairing) -> Plan:
    partners, (columns, chances) = pairing
    listed = columns >= 0
    rows, targets = _numbered(pair, np.nonzero(listed)[0], columns[listed])
    order = np.lexsort((-chances[listed], rows))
    shape = pair.given[0].shape[0], pair.given[1].shape[0]
    candidates = from_rows(rows[order], targets[order], chances[listed][order].astype(float), shape)
    ends = _numbered(pair, np.arange(len(partners)), partners)
    return replace(_published(pair, *ends, pairing.candidates.at(partners)), candidates=candidates)


def points_of(pair: StudyPair, clouds: Sequence[Cloud]) -> tuple[np.ndarray, np.ndarray]:
    """A point for every item. Those that are in no answer lie at the centre."""
    placed = []
    for cloud, (_, positions), tensor in zip(clouds[pair.order], pair.present, pair.given, strict=True):
        placed.append(np.zeros((tensor.shape[0], cloud.points.shape[1])))
        placed[-1][positions] = cloud.points
    return placed[0], placed[1]


def guessed(pair: StudyPair) -> Solution:
    """Beside any known pairs, partners at random, each with a confidence of 0."""
    (n, m), known = (tensor.shape[0] for tensor in pair.given), pair.extras.known
    rows, columns = (
        np.append(own, order[~np.isin(order, own)])[: min(n, m)]
        for own, order in zip(known, tie_orders(pair.seed, (n, m)), strict=True)
    )
    plan = _published(pair, rows, columns, 1.0 * np.isin(rows, known[0]))
    return Solution({"a": plan}, math.nan, math.nan, "interrupted", ())


def _published(pair: StudyPair, rows: np.ndarray, columns: np.ndarray, chances: np.ndarray) -> Plan:
    plan, (sources, targets) = _plan(pair.given, rows, columns), pair.extras.known
    n = len(plan.source)
    known = _by_source(sources, targets, n) if len(sources) else None
    return replace(plan, confidence=np.bincount(rows, chances, n), known=known, partners=_by_source(rows, columns, n))


def _by_source(rows: np.ndarray, columns: np.ndarray, sources: int) -> np.ndarray:
    targets = np.full(sources, -1, np.int32)
    targets[rows] = columns
    return targets


def _numbered(pair: StudyPair, smaller: np.ndarray, larger: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From pairs of the items that are present to the caller's sources and targets."""
    (_, sources), (_, targets) = pair.present
    rows, columns = [smaller, larger][pair.order]
    return sources[rows], targets[columns]


def _plan(tensors: Sequence[Tensor], rows: np.ndarray, columns: np.ndarray) -> Plan:
    """Equal mass on each pair. Items that are left over have none."""
    n, m = (tensor.shape[0] for tensor in tensors)
    mass = np.full(len(rows), 1 / len(rows))
    source, target = (
        Items(np.bincount(paired, mass, tensor.shape[0]), tensor.ids(0))
        for paired, tensor in zip((rows, columns), tensors, strict=True)
    )
    matrix = csr_array((mass, (rows.astype(np.int32), columns.astype(np.int32))), shape=(n, m))
    return SparsePlan(matrix, source, target)
