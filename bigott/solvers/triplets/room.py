"""How a triplet alignment divides its memory budget."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from dask.utils import format_bytes

from bigott.errors import BudgetError
from bigott.gradients.choice import Resources, Wishes, choose_strategies
from bigott.kernels.lanes import WIDTH
from bigott.problem.checks import make_problem
from bigott.problem.terms import Term
from bigott.solvers.triplets.studies import held_count, sample_count
from bigott.tensors.base import Tensor

_DIMENSIONS = 32, 16, WIDTH
_SAMPLED_BYTES = 48
"""For each answer in memory, with its working copies."""
_HELD_BYTES = 200
_LEAST_SAMPLED = 2**16


class Room(NamedTuple):
    dimensions: int
    """The most that an embedding may have."""
    sampled: int
    """The most answers of each study that are kept in memory."""
    cache: int
    """Bytes of each study's other chunks that may stay in memory while it is embedded."""
    plain: Resources
    """What is left for the plain objective."""

    @classmethod
    def of(cls, tensors: Sequence[Tensor], resources: Resources) -> Room:
        """Raises a `BudgetError` now if a later stage would not fit."""
        budget, items = resources.budget, sum(tensor.shape[0] for tensor in tensors)
        dimensions = next((size for size in _DIMENSIONS if items * _item_bytes(size) <= budget // 8), WIDTH)
        sampled = min(max(map(sample_count, tensors)), max(budget // (8 * _SAMPLED_BYTES), _LEAST_SAMPLED))
        own = items * _item_bytes(dimensions) + _HELD_BYTES * sum(map(held_count, tensors))
        own += _SAMPLED_BYTES * sum(min(sampled, sample_count(tensor)) for tensor in tensors)
        plain, problem = replace(resources, budget=budget - own), make_problem([Term(tensors[0], tensors[1], "aaa")])
        try:
            (strategy,) = choose_strategies(problem, plain, Wishes())
        except BudgetError as error:
            sizes = " and ".join(f"{tensor.shape[0]:,}" for tensor in tensors)
            raise BudgetError(
                f"The memory budget of {format_bytes(budget)} is too small for studies of {sizes} items: their "
                f"embeddings take {format_bytes(own)}, and too little is left for plans and chunks. Raise `memory`."
            ) from error
        return cls(dimensions, sampled, strategy.cache if strategy.form == "streamed" else plain.budget // 8, plain)


def _item_bytes(dimensions: int) -> int:
    """Several covariances in as many frames, the optimiser's vectors, and the candidates of a few beliefs."""
    return 20 * dimensions**2 + 80 * dimensions + 600
