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
from bigott.solvers.triplets.room import Room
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
    tensors = [_triplets(data, side) for data, side in zip((source, target), SIDES, strict=True)]
    # The smaller study goes first, since each of its items gets a partner.
    order = slice(None, None, 1 if tensors[0].shape <= tensors[1].shape else -1)
    room = Room.of(tensors[order], runtime.resources)
    with runtime.passes(tensors) as passes, progress_bar("aligning", progress, unit=" steps") as bar:
        found = Pipeline(passes, room, rng, partial(_advance, bar)).align(tensors[order])
        rows, columns = [np.arange(len(found.partners)), found.partners][order]
        plans = {"a": _plan(tensors, rows, columns, found.confidence)}
        passes.close()
        total = plain_total(tensors, room.plain, passes, fixed=plans, literal=True)
        _, value, error = total.score(total.problem.fixed, rng, _PATIENCE)
    status, (first, second) = "converged" if found.settled else "max_iterations", found.points[order]
    return Result(plans, value, error, status, found.records, held_out=found.held_out, embeddings=(first, second))


def _advance(bar: Any, stage: str) -> None:
    bar.set_postfix_str(stage, refresh=False)
    bar.update()


def _triplets(data: Any, side: str) -> Tensor:
    try:
        tensor = tensor_of(data, side) if isinstance(data, Tensor | str | os.PathLike) else from_triplets(data)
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
