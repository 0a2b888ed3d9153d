"""Align two triplet studies, whether or not they asked the same questions."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from bigott.api.explanation import Explanation
from bigott.api.inputs import terms_of
from bigott.engine.runtime import Runtime
from bigott.errors import DataError, ProblemError
from bigott.methods.transport.setting import Options, Setting
from bigott.methods.triplets.limits import at_most_present, check_numbering
from bigott.methods.triplets.method import TripletAlignment
from bigott.methods.triplets.setting import Extras, StudyPair
from bigott.planning.outline import outline
from bigott.planning.resources import Resources
from bigott.plans.polytope import Polytope
from bigott.problem.checks import SIDES, make_problem
from bigott.problem.terms import Term
from bigott.reading.triplets import from_triplets
from bigott.result import Result
from bigott.storage.opening import tensor_of
from bigott.tensors.base import Tensor


def align_triplets(
    source: Any,
    target: Any,
    *,
    known: Mapping[str, Any] | None = None,
    features: Mapping[str, Any] | None = None,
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
    known
        As in `align`: {"a": rows of (source id, target id)}. They are kept, and settle which way round the studies lie.
    features
        As in `align`: {"a": (source's table, target's table)}. They count as far as they predict the likely pairs.
    memory, client, device, checkpoint, progress
        As in `align`.
    """
    runtime = Runtime(
        [*_stores(source, target), features],
        seed,
        memory=memory,
        client=client,
        device=device,
        checkpoint=checkpoint,
        progress=progress,
    )
    solution = runtime.solve(lambda: TripletAlignment(_pair(source, target, known, features, runtime)))
    return Result.of(solution, runtime.inputs)


def explain_triplets(
    source: Any, target: Any, *, known: Any = None, features: Any = None, seed: int | None = 0, **running: Any
) -> Explanation:
    """The stages of `align_triplets` with the same arguments, and the layout of its plain solve."""
    runtime = Runtime([*_stores(source, target), features], seed, **running)
    pair = _pair(source, target, known, features, runtime)
    first, second = at_most_present(pair.given, pair.extras.known.shape[1])
    limits = pair.planned([first, second])
    setting = Setting(outline([Term(first, second, "aaa")]), limits.strategies, runtime.passes, Options())
    return Explanation.of(TripletAlignment(pair), setting, runtime, runtime.resources.budget - limits.plain.budget)


def _stores(*sides: Any) -> list[Any]:
    """Rows of ids are no paths."""
    return [side for side in sides if isinstance(side, Tensor | str | os.PathLike)]


def _pair(source: Any, target: Any, known: Any, features: Any, runtime: Runtime) -> StudyPair:
    tensors = [
        _triplets(data, side, runtime.resources.budget) for data, side in zip((source, target), SIDES, strict=True)
    ]
    check_numbering(tensors, (), runtime.resources)
    plain = known is None and features is None
    return StudyPair(tensors, Extras() if plain else _extras(tensors, known, features, runtime.resources), runtime)


def _extras(tensors: list[Tensor], known: Any, features: Any, resources: Resources) -> Extras:
    """They are read and checked as parts of the problem that `align` would have."""

    def check(terms: list[Any]) -> None:
        check_numbering(tensors, [side for term in terms[1:] for side in (term.source, term.target)], resources)

    terms = terms_of(tensors[0], tensors[1], "aaa", "square", features, None, resources.budget, check)
    problem = make_problem(terms, known=known)
    return Extras(
        _one_to_one(problem.polytopes["a"]), [side for term in problem.comparisons[1:] for side in term.sides]
    )


def _one_to_one(polytope: Polytope) -> np.ndarray:
    if polytope.known is None:
        return Extras().known
    pairs = np.array(polytope.known.nonzero(), np.int64)
    for side, items, positions in zip(SIDES, polytope.sides, pairs, strict=True):
        if len(repeated := np.flatnonzero(np.bincount(positions) > 1)):
            raise ProblemError(
                f"The {side} item {items.names(repeated)[0]} is in several known pairs, but align_triplets gives each "
                "item one partner. Keep one of them, or use align."
            )
    return pairs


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
