"""What stays the same throughout a triplet alignment. Each part is worked out when a stage first needs it."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from bigott.engine.runtime import Runtime
from bigott.engine.state import generator, inner_seed
from bigott.matching.clues import Clues
from bigott.matching.features import Features
from bigott.methods.triplets.limits import Limits, job_of
from bigott.methods.triplets.repeats import Repeats
from bigott.methods.triplets.studies import Study
from bigott.methods.triplets.views import without_absentees
from bigott.tensors.base import Tensor

REFITTING, POSING, SOLVING, SCORING, MIRRORING = range(2, 7)
"""What random numbers are drawn for. The keys 0 and 1 are those of the two embeddings."""


class Extras(NamedTuple):
    """What the caller gave beside the answers, in the caller's order."""

    known: np.ndarray = np.empty((2, 0), np.int64)
    """The positions of the known pairs' sources, and of their targets."""
    features: Sequence[Tensor] = ()

    @property
    def identity(self) -> list[object]:
        """Empty without any, as in the checkpoints of versions that took none."""
        return [self.known] * bool(self.known.size) + [table.fingerprint for table in self.features]


class StudyPair:
    """The smaller study goes first, since each of its items gets a partner. `given` is in the caller's order."""

    def __init__(self, given: Sequence[Tensor], extras: Extras, runtime: Runtime) -> None:
        self.extras = extras
        self.given, self.passes, self.seed, self._runtime = given, runtime.passes, runtime.seed, runtime

    @cached_property
    def present(self) -> list[tuple[Tensor, np.ndarray]]:
        """In the caller's order, each tensor on the items of its answers and known pairs, and their positions."""
        return [without_absentees(*own, self.passes) for own in zip(self.given, self.extras.known, strict=True)]

    @cached_property
    def order(self) -> slice:
        """Between the caller's order and that of the search, either way."""
        (first, _), (second, _) = self.present
        return slice(None, None, 1 if first.shape <= second.shape else -1)

    @cached_property
    def tensors(self) -> list[Tensor]:
        return [tensor for tensor, _ in self.present[self.order]]

    @cached_property
    def clues(self) -> Clues:
        positions = [own for _, own in self.present]
        rows, columns = list(map(np.searchsorted, positions, self.extras.known, strict=True))[self.order]
        known = np.full(self.tensors[0].shape[0], -1, np.int32)
        known[rows] = columns
        tables = [table.to_dense()[own] for table, own in zip(self.extras.features, positions, strict=False)]
        return Clues(known, Features.of(*tables[self.order]) if tables else None)

    @cached_property
    def limits(self) -> Limits:
        return self.planned(self.tensors)

    def planned(self, tensors: Sequence[Tensor]) -> Limits:
        fit = partial(Limits.of, tensors, sum(tensor.shape[0] for tensor in self.given), self.extras.features)
        return self._runtime.plan(fit, job_of(self.given), lambda limits: limits.movable)

    @cached_property
    def studies(self) -> list[Study]:
        rng = generator(self.seed)
        return [Study.of(tensor, self.passes, self.limits.sampled, rng) for tensor in self.tensors]

    def repeats(self, studies: Sequence[Study]) -> Repeats:
        return Repeats(studies, self.limits, self.passes, inner_seed(self.seed, SOLVING), self.clues)

    def cache(self, study: Study, size: int) -> None:
        """An allowance holds only for shares that are made after it."""
        self.passes.close()
        self.passes.allow(study.whole, size)
