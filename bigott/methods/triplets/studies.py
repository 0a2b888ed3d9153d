"""One study's answers, divided into those to fit and those to judge by."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bigott.execution.passes import Passes
from bigott.methods.triplets.views import Subset
from bigott.tensors.base import Tensor
from bigott.tensors.chunk import Chunk, concatenate
from bigott.tensors.memory import SparseTensor

_HELD_SHARE = 0.15
_HELD_ENOUGH = 15_000
"""Beyond this many held-out answers, or three for each item, more would not change a choice."""
_SAMPLE_ENOUGH = 2**19
_SAMPLE_PER_ITEM = 80


@dataclass(frozen=True, eq=False)
class Study:
    """`sample` is in memory, and is all of `training` unless that is large."""

    whole: Tensor
    held_numbers: np.ndarray
    held_out: Chunk
    training: Tensor
    sample: Tensor
    vote: float
    """The mean size of an entry, which counts as one answer."""

    @property
    def items(self) -> int:
        return self.whole.shape[0]

    @property
    def held_share(self) -> float:
        return len(self.held_out) / sum(self.whole.chunk_sizes)

    @property
    def thinly_sampled(self) -> bool:
        """Whether the budget left the sample too small to show what the other answers may."""
        return 2 * sum(self.sample.chunk_sizes) < sample_count(self.whole)

    @cached_property
    def counts(self) -> np.ndarray:
        """How many answers of the sample each item is in."""
        parts = (np.bincount(chunk.indices.ravel(), minlength=self.items) for chunk in self.sample.chunks())
        return sum(parts, np.zeros(self.items))

    @classmethod
    def of(cls, whole: Tensor, passes: Passes, most_sampled: int, rng: np.random.Generator) -> Study:
        count, held = sum(whole.chunk_sizes), held_count(whole)
        numbers, sampled = _spaced(count, held, rng), min(most_sampled, sample_count(whole))
        training: Tensor = Subset(whole, numbers, others=True)
        drawn = training if count - held <= sampled else Subset(training, _spaced(count - held, sampled, rng))
        held_out, entries = _gathered([Subset(whole, numbers), drawn], passes)
        sample, vote = SparseTensor(entries, whole.shape, antisymmetric=True), abs(entries.values).mean(dtype=float)
        return cls(whole, numbers, held_out, sample if drawn is training else training, sample, float(vote))

    def holding(self, count: int) -> Study:
        """The same study with no more than `count` of its held-out answers still held out."""
        kept = np.linspace(0, len(self.held_out), min(count, len(self.held_out)), endpoint=False).astype(int)
        numbers = self.held_numbers[kept]
        training = Subset(self.whole, numbers, others=True) if count else self.whole
        return replace(self, held_numbers=numbers, held_out=self.held_out[kept], training=training)


def held_count(tensor: Tensor) -> int:
    return min(int(_HELD_SHARE * sum(tensor.chunk_sizes)), max(_HELD_ENOUGH, 3 * tensor.shape[0]))


def sample_count(tensor: Tensor) -> int:
    """How many answers are enough to find an embedding's shape."""
    return min(sum(tensor.chunk_sizes), max(_SAMPLE_ENOUGH, _SAMPLE_PER_ITEM * tensor.shape[0]))


def _spaced(count: int, wanted: int, rng: np.random.Generator) -> np.ndarray:
    """One number at random from each of `wanted` equal parts of range(count)."""
    edges = (np.arange(wanted + 1) * (count / max(wanted, 1))).astype(np.int64)
    return rng.integers(edges[:-1], np.maximum(edges[1:], edges[:-1] + 1))


def _gathered(tensors: Sequence[Tensor], passes: Passes) -> list[Chunk]:
    shares = passes.run([(tensor, list) for tensor in tensors])
    return [concatenate([chunk for share in parts for chunk in share]) for parts in shares]
