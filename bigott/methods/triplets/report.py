"""From the partners of the smaller study's items to a solution in the caller's order and numbers."""

from __future__ import annotations

import math
from collections.abc import Sequence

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
from bigott.plans.sparse import SparsePlan
from bigott.plans.ties import tie_orders
from bigott.solution import Solution
from bigott.tensors.base import Tensor


def plain_score(pair: StudyPair, pairing: Pairing, seconds: float) -> Score:
    """The objective of `align`, on the items that are present."""
    pair.passes.close()
    tensors = [tensor for tensor, _ in pair.present]
    problem = plain_problem(tensors, fixed={"a": _plan(tensors, *_ends(pair, pairing), pairing.chances)}, literal=True)
    objective = fixed_objective(problem, pair.limits.plain, pair.passes)
    return objective.score(problem.fixed, generator(pair.seed, SCORING), seconds)


def plan_of(pair: StudyPair, pairing: Pairing) -> Plan:
    rows, columns = (positions[own] for (_, positions), own in zip(pair.present, _ends(pair, pairing), strict=True))
    return _plan(pair.given, rows, columns, pairing.chances)


def points_of(pair: StudyPair, clouds: Sequence[Cloud]) -> tuple[np.ndarray, np.ndarray]:
    """A point for every item. Those that are in no answer lie at the centre."""
    placed = []
    for cloud, (_, positions), tensor in zip(clouds[pair.order], pair.present, pair.given, strict=True):
        placed.append(np.zeros((tensor.shape[0], cloud.points.shape[1])))
        placed[-1][positions] = cloud.points
    return placed[0], placed[1]


def guessed(pair: StudyPair) -> Solution:
    """Partners at random, each with a confidence of 0."""
    n, m = (tensor.shape[0] for tensor in pair.given)
    rows, columns = (order[: min(n, m)] for order in tie_orders(pair.seed, (n, m)))
    return Solution({"a": _plan(pair.given, rows, columns, np.zeros(len(rows)))}, math.nan, math.nan, "interrupted", ())


def _ends(pair: StudyPair, pairing: Pairing) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = [np.arange(len(pairing.partners)), pairing.partners][pair.order]
    return rows, columns


def _plan(tensors: Sequence[Tensor], rows: np.ndarray, columns: np.ndarray, chances: np.ndarray) -> Plan:
    """Equal mass on each pair. Items that are left over have none."""
    n, m = (tensor.shape[0] for tensor in tensors)
    mass = np.full(len(rows), 1 / len(rows))
    source, target = (
        Items(np.bincount(paired, mass, tensor.shape[0]), tensor.ids(0))
        for paired, tensor in zip((rows, columns), tensors, strict=True)
    )
    matrix = csr_array((mass, (rows.astype(np.int32), columns.astype(np.int32))), shape=(n, m))
    return SparsePlan(matrix, source, target, np.bincount(rows, chances, n))
