"""Align two triplet studies, whether or not they asked the same questions."""

from __future__ import annotations

import os
from typing import Any

from bigott.api.explanation import Explanation
from bigott.engine.runtime import Runtime
from bigott.errors import DataError
from bigott.methods.transport.setting import Options, Setting
from bigott.methods.triplets.limits import at_most_present, check_numbering
from bigott.methods.triplets.method import TripletAlignment
from bigott.methods.triplets.setting import StudyPair
from bigott.planning.outline import outline
from bigott.problem.checks import SIDES
from bigott.problem.terms import Term
from bigott.reading.triplets import from_triplets
from bigott.result import Result
from bigott.storage.opening import tensor_of
from bigott.tensors.base import Tensor


def align_triplets(
    source: Any,
    target: Any,
    *,
    seed: int | None = 0,
    memory: int | str | None = None,
    client: Any = None,
    device: str = "auto",
    checkpoint: str | os.PathLike[str] | None = None,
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
    memory, client, device, checkpoint, progress
        As in `align`.
    """
    runtime = Runtime(
        _stores(source, target),
        seed,
        memory=memory,
        client=client,
        device=device,
        checkpoint=checkpoint,
        progress=progress,
    )
    return Result.of(runtime.solve(lambda: TripletAlignment(_pair(source, target, runtime))), runtime.inputs)


def explain_triplets(source: Any, target: Any, *, seed: int | None = 0, **running: Any) -> Explanation:
    """The stages of `align_triplets` with the same arguments, and the layout of its plain solve."""
    runtime = Runtime(_stores(source, target), seed, **running)
    pair = _pair(source, target, runtime)
    first, second = at_most_present(pair.given)
    limits = pair.planned([first, second])
    setting = Setting(outline([Term(first, second, "aaa")]), limits.strategies, runtime.passes, Options())
    return Explanation.of(TripletAlignment(pair), setting, runtime, runtime.resources.budget - limits.plain.budget)


def _stores(*sides: Any) -> list[Any]:
    """Rows of ids are no paths."""
    return [side for side in sides if isinstance(side, Tensor | str | os.PathLike)]


def _pair(source: Any, target: Any, runtime: Runtime) -> StudyPair:
    tensors = [
        _triplets(data, side, runtime.resources.budget) for data, side in zip((source, target), SIDES, strict=True)
    ]
    check_numbering(tensors, runtime.resources)
    return StudyPair(tensors, runtime)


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
