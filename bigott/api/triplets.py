"""Align two triplet studies, whether or not they asked the same questions."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from bigott.api.inputs import tensor_of
from bigott.api.running import Runtime, checked_count
from bigott.errors import DataError
from bigott.execution.progress import progress_bar
from bigott.plans.base import Plan
from bigott.plans.items import Items
from bigott.plans.sparse import SparsePlan
from bigott.problem.checks import SIDES
from bigott.reading.triplets import from_triplets
from bigott.result import Result
from bigott.solvers.triplets.pipeline import Pipeline
from bigott.solvers.triplets.repeats import plain_total
from bigott.solvers.triplets.room import Room, check_numbering
from bigott.solvers.triplets.views import without_absentees
from bigott.storage.overlap import paths_in
from bigott.tensors.base import Tensor

_PATIENCE = 30.0
"""Nominal seconds that the exact value may take."""


def align_triplets(
    source: Any,
    target: Any,
    *,
    seed: int | None = 0,
    memory: int | str | None = None,
    client: Any = None,
    progress: bool | None = None,
) -> Result:
    """Match the items of two triplet studies by the geometry of their answers, and by any questions that both asked.

    Plan "a" gives each item of the smaller study one partner, with a confidence. `result.held_out` says whether an
    alignment was found at all, `result.embeddings` has each study's points, and `result.value` is the objective that
    `align` minimises.

    Parameters
    ----------
    source, target
        Triplet tensors, paths of their stores, or anything that `from_triplets` takes, such as (m, 3) rows.
    memory, client
        The budget, such as "2GB"; a `dask.distributed.Client`.
    """
    rng = np.random.default_rng(checked_count(seed, "seed", 0))
    runtime = Runtime.of(memory, client)
    tensors = [
        _triplets(data, side, runtime.resources.budget) for data, side in zip((source, target), SIDES, strict=True)
    ]
    check_numbering(tensors, runtime.resources)
    with runtime.passes(tensors) as passes, progress_bar("aligning", progress, unit=" steps") as bar:
        studies, positions = zip(*(without_absentees(tensor, passes) for tensor in tensors), strict=True)
        # The smaller study goes first, since each of its items gets a partner.
        order = slice(None, None, 1 if studies[0].shape <= studies[1].shape else -1)
        room = Room.of(studies[order], runtime.resources, sum(tensor.shape[0] for tensor in tensors))
        found = Pipeline(passes, room, rng, partial(_advance, bar)).align(studies[order])
        rows, columns = [np.arange(len(found.partners)), found.partners][order]
        passes.close()
        fixed = {"a": _plan(studies, rows, columns, found.confidence)}
        total = plain_total(studies, room.plain, passes, fixed=fixed, literal=True)
        _, value, error = total.score(total.problem.fixed, rng, _PATIENCE)
    plans = {"a": _plan(tensors, positions[0][rows], positions[1][columns], found.confidence)}
    first, second = map(_placed, found.points[order], positions, tensors)
    status = "converged" if found.settled else "max_iterations"
    return Result(
        plans,
        value,
        error,
        status,
        found.records,
        held_out=found.held_out,
        embeddings=(first, second),
        inputs=paths_in(tensors),
    )


def _placed(points: np.ndarray, positions: np.ndarray, tensor: Tensor) -> np.ndarray:
    """A point for every item. Those that are in no answer lie at the centre."""
    placed = np.zeros((tensor.shape[0], points.shape[1]))
    placed[positions] = points
    return placed


def _advance(bar: Any, stage: str) -> None:
    bar.set_postfix_str(stage, refresh=False)
    bar.update()


def _triplets(data: Any, side: str, budget: int) -> Tensor:
    try:
        made = isinstance(data, Tensor | str | os.PathLike)
        tensor = tensor_of(data, side) if made else from_triplets(data, memory=budget)
    except DataError as error:
        raise DataError(f"In the {side}: {error}") from error
    if not (tensor.antisymmetric and tensor.order == 3 and len(set(tensor.shape)) == 1):
        raise DataError(
            f"The {side} holds {tensor.kind or 'entries'} of shape {tensor.shape}, not triplets. Make it with "
            "from_triplets or with ingest(kind='triplets'), or use align."
        )
    return tensor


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
