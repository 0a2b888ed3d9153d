"""How a triplet alignment divides its memory budget."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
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
_SAMPLED_BYTES = 32
"""For each answer in memory, with a working copy."""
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
    def of(cls, tensors: Sequence[Tensor], resources: Resources, numbered: int = 0) -> Room:
        """Raises a `BudgetError` now if a later stage would not fit. `numbered` also counts the items in no answer."""
        budget, items = resources.budget, sum(tensor.shape[0] for tensor in tensors)
        absent = max(numbered - items, 0)
        taken = {size: items * _item_bytes(size) + absent * _number_bytes(size) for size in _DIMENSIONS}
        dimensions = next((size for size in _DIMENSIONS if taken[size] <= budget // 8), WIDTH)
        fixed = taken[dimensions] + _HELD_BYTES * sum(map(held_count, tensors))
        problem = make_problem([Term(tensors[0], tensors[1], "aaa")])
        for share in 1 / 8, 1 / 32, 0:
            sampled = max(int(share * budget / _SAMPLED_BYTES), _LEAST_SAMPLED)
            own = fixed + _SAMPLED_BYTES * sum(min(sampled, sample_count(tensor)) for tensor in tensors)
            plain = replace(resources, budget=budget - own)
            with suppress(BudgetError):
                (strategy,) = choose_strategies(problem, plain, Wishes())
                cache = strategy.cache if strategy.form == "streamed" else plain.budget // 8
                return cls(dimensions, sampled, cache, plain)
        raise BudgetError(
            f"The memory budget of {format_bytes(budget)} is too small for studies of {tensors[0].shape[0]:,} and "
            f"{tensors[1].shape[0]:,} items: their embeddings take {format_bytes(own)}, and too little is left for "
            "plans and chunks. Raise `memory`."
        )


def check_numbering(tensors: Sequence[Tensor], resources: Resources) -> None:
    """Refuse, from the shapes alone, studies whose result would not fit. It has a row for every item number."""
    first, second = (tensor.shape[0] for tensor in tensors)
    needed = (first + second) * (_number_bytes(WIDTH) + resources.workers)
    if needed > resources.budget:
        raise BudgetError(
            f"The memory budget of {format_bytes(resources.budget)} is too small for studies of {first:,} and "
            f"{second:,} items, whose result takes {format_bytes(needed)}. Raise `memory`. Integers in triplets are "
            "positions: pass a DataFrame if they are labels."
        )


def _number_bytes(dimensions: int) -> int:
    """An item's point, weight, confidence and row of the plan, which it has even if it is in no answer."""
    return 8 * dimensions + 32


def _item_bytes(dimensions: int) -> int:
    """A covariance in several frames and the candidates of a few beliefs, which is more than the optimiser takes."""
    return 20 * dimensions**2 + 400
