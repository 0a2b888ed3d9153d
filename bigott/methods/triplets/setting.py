"""What stays the same throughout a triplet alignment. Each part is worked out when a stage first needs it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from bigott.engine.runtime import Runtime
from bigott.engine.state import generator, inner_seed
from bigott.methods.triplets.limits import Limits, job_of
from bigott.methods.triplets.repeats import Repeats
from bigott.methods.triplets.studies import Study
from bigott.methods.triplets.views import without_absentees
from bigott.tensors.base import Tensor

REFITTING, POSING, SOLVING, SCORING = range(2, 6)
"""What random numbers are drawn for. The keys 0 and 1 are those of the two embeddings."""


class StudyPair:
    """The smaller study goes first, since each of its items gets a partner. `given` is in the caller's order."""

    def __init__(self, given: Sequence[Tensor], runtime: Runtime) -> None:
        self.given, self.passes, self.seed, self._runtime = given, runtime.passes, runtime.seed, runtime

    @cached_property
    def present(self) -> list[tuple[Tensor, np.ndarray]]:
        """In the caller's order, each tensor on the items that are in some answer, and their positions."""
        return [without_absentees(tensor, self.passes) for tensor in self.given]

    @cached_property
    def order(self) -> slice:
        """Between the caller's order and that of the search, either way."""
        (first, _), (second, _) = self.present
        return slice(None, None, 1 if first.shape <= second.shape else -1)

    @cached_property
    def tensors(self) -> list[Tensor]:
        return [tensor for tensor, _ in self.present[self.order]]

    @cached_property
    def limits(self) -> Limits:
        return self.planned(self.tensors)

    def planned(self, tensors: Sequence[Tensor]) -> Limits:
        fit = partial(Limits.of, tensors, sum(tensor.shape[0] for tensor in self.given))
        return self._runtime.plan(fit, job_of(self.given), lambda limits: limits.movable)

    @cached_property
    def studies(self) -> list[Study]:
        rng = generator(self.seed)
        return [Study.of(tensor, self.passes, self.limits.sampled, rng) for tensor in self.tensors]

    def repeats(self, studies: Sequence[Study]) -> Repeats:
        return Repeats(studies, self.limits, self.passes, inner_seed(self.seed, SOLVING))

    def cache(self, study: Study, size: int) -> None:
        """An allowance holds only for shares that are made after it."""
        self.passes.close()
        self.passes.allow(study.whole, size)
