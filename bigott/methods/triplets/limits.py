"""What a triplet alignment takes from the budget, and the sizes that follow from it."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from bigott.kernels.lanes import WIDTH
from bigott.matching.features import CELL_BYTES, PROPOSED
from bigott.matching.rivals import MOST_RIVALS, RIVAL_BYTES
from bigott.methods.transport.posing import movable_time, plan_transport
from bigott.methods.triplets.studies import held_count, sample_count
from bigott.objectives.strategy import Form, Strategy
from bigott.planning.budget import Budget, ShortfallError, within_budget
from bigott.planning.outline import TensorOutline, outline
from bigott.planning.resources import Resources
from bigott.problem.terms import Term
from bigott.tensors.base import Tensor

_DIMENSIONS = 32, 16, WIDTH
_SAMPLED_BYTES = 32
"""For each answer in memory, with a working copy."""
_HELD_BYTES = 200
_RIVAL_BYTES = MOST_RIVALS * RIVAL_BYTES
"""For each item of the smaller study. Mixing and publishing its candidates takes about as much."""
_PROPOSAL_BYTES = 40 * PROPOSED
"""For each item with features: more candidates in a few beliefs."""
_LEAST_SAMPLED = 2**16
_SAMPLE_SHARES = 1 / 8, 1 / 32, 0
"""Of the budget, for each study's sample: the first that leaves the plain objective enough."""


class Limits(NamedTuple):
    dimensions: int
    """The most that an embedding may have."""
    sampled: int
    """The most answers of each study that are kept in memory."""
    cache: int
    """Bytes of each study's other chunks that may stay in memory while it is embedded."""
    plain: Resources
    """What is left for the plain objective."""
    strategies: list[Strategy]
    """How that is laid out for the whole studies."""
    movable: float
    """The nominal seconds of its step that a GPU could take over."""

    @classmethod
    def of(cls, tensors: Sequence[Tensor], numbered: int, features: Sequence[Tensor], resources: Resources) -> Limits:
        """`numbered` also counts the items that are in no answer."""
        items, host = sum(tensor.shape[0] for tensor in tensors), Budget.all_of(resources)[0]
        taken = {size: items * _item_bytes(size) + (numbered - items) * _number_bytes(size) for size in _DIMENSIONS}
        dimensions = next((size for size in _DIMENSIONS if taken[size] <= resources.budget // 8), WIDTH)
        host.take(taken[dimensions] + numbered * resources.workers, "embeddings")
        host.take(_RIVAL_BYTES * min(tensor.shape[0] for tensor in tensors), "rival poses")
        host.take(sum(CELL_BYTES * table.size + _PROPOSAL_BYTES * table.shape[0] for table in features), "features")
        host.take(_HELD_BYTES * sum(map(held_count, tensors)), "held-out answers")
        *larger, least = (max(int(own * host.whole / _SAMPLED_BYTES), _LEAST_SAMPLED) for own in _SAMPLE_SHARES)
        for sampled in larger:
            with suppress(ShortfallError):
                return cls._with(tensors, dimensions, sampled, host.part(1), resources)
        return cls._with(tensors, dimensions, least, host, resources)

    @classmethod
    def _with(
        cls, tensors: Sequence[Tensor], dimensions: int, sampled: int, host: Budget, resources: Resources
    ) -> Limits:
        host.take(_SAMPLED_BYTES * sum(min(sampled, sample_count(tensor)) for tensor in tensors), "samples")
        problem, plain = outline([Term(tensors[0], tensors[1], "aaa")]), resources.with_budget(host.left)
        strategies = plan_transport(problem, plain)
        cache = strategies[0].cache if strategies[0].form is Form.STREAMED else host.left // 8
        return cls(dimensions, sampled, cache, plain, strategies, movable_time(problem, strategies))


def job_of(tensors: Sequence[Tensor]) -> str:
    """How a refusal names it."""
    first, second = (tensor.shape[0] for tensor in tensors)
    job = f"studies of {first:,} and {second:,} items"
    mostly_absent = first + second > 3 * sum(tensor.nnz for tensor in tensors)
    return f"{job} (integers are positions, unless in a DataFrame)" if mostly_absent else job


def at_most_present(tensors: Sequence[Tensor], known: int = 0) -> list[Tensor]:
    """Outlines with as many items as the answers and so many known pairs could name."""
    return [TensorOutline((min(own.shape[0], 3 * sum(own.chunk_sizes) + known),) * 3, own) for own in tensors]


def check_numbering(tensors: Sequence[Tensor], features: Sequence[Tensor], resources: Resources) -> None:
    """Refuse, before a pass finds the items that are present, studies whose result or features would not fit."""
    numbered = sum(tensor.shape[0] for tensor in tensors)
    cells = sum(table.size for table in features)
    if numbered * (_number_bytes(WIDTH) + resources.workers) + CELL_BYTES * cells > resources.budget:
        within_budget(partial(Limits.of, at_most_present(tensors), numbered, features), resources, job_of(tensors))


def _number_bytes(dimensions: int) -> int:
    """An item's point, weight, partner, confidence, and rows of the plan and candidates, even if it is in no answer."""
    return 8 * dimensions + 44


def _item_bytes(dimensions: int) -> int:
    """A covariance in several frames and the candidates of a few beliefs, which is more than the optimiser takes."""
    return 20 * dimensions**2 + 400
