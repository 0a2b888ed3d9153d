"""What a triplet alignment takes from the budget, and the sizes that follow from it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from bigott.kernels.lanes import WIDTH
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
    def of(cls, tensors: Sequence[Tensor], numbered: int, resources: Resources) -> Limits:
        """`numbered` also counts the items that are in no answer."""
        items, host = sum(tensor.shape[0] for tensor in tensors), Budget.all_of(resources)[0]
        taken = {size: items * _item_bytes(size) + (numbered - items) * _number_bytes(size) for size in _DIMENSIONS}
        dimensions = next((size for size in _DIMENSIONS if taken[size] <= resources.budget // 8), WIDTH)
        host.take(taken[dimensions] + numbered * resources.workers, "embeddings")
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


def at_most_present(tensors: Sequence[Tensor]) -> list[Tensor]:
    """Outlines with as many items as the answers could name."""
    return [TensorOutline((min(own.shape[0], 3 * sum(own.chunk_sizes)),) * 3, own) for own in tensors]


def check_numbering(tensors: Sequence[Tensor], resources: Resources) -> None:
    """Refuse, before a pass finds the items that are present, studies whose result would not fit."""
    numbered = sum(tensor.shape[0] for tensor in tensors)
    if numbered * (_number_bytes(WIDTH) + resources.workers) > resources.budget:
        within_budget(lambda own: Limits.of(at_most_present(tensors), numbered, own), resources, job_of(tensors))


def _number_bytes(dimensions: int) -> int:
    """An item's point, weight, confidence and row of the plan, which it has even if it is in no answer."""
    return 8 * dimensions + 32


def _item_bytes(dimensions: int) -> int:
    """A covariance in several frames and the candidates of a few beliefs, which is more than the optimiser takes."""
    return 20 * dimensions**2 + 400
