"""A run of COO entries: the unit that is stored, cached and handed to kernels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

CHUNK_ENTRIES = 2**20


@dataclass(frozen=True)
class Chunk:
    """`indices` is C-contiguous int32 of shape (order, entries); `values` is float32 or float64."""

    indices: np.ndarray
    values: np.ndarray

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, selection: slice | np.ndarray) -> Chunk:
        return Chunk(self.indices[:, selection].copy(order="C"), self.values[selection])

    @property
    def nbytes(self) -> int:
        return self.indices.nbytes + self.values.nbytes

    def mirrored(self) -> Chunk:
        """The entries that these imply in an antisymmetric tensor."""
        *leading, second_last, last = (self.indices[axis] for axis in range(len(self.indices)))
        return Chunk(np.stack([*leading, last, second_last]), -self.values)

    def with_implied(self, antisymmetric: bool) -> Iterator[Chunk]:
        """These entries, followed by any that they imply."""
        yield self
        if antisymmetric:
            yield self.mirrored()


def concatenate(chunks: Sequence[Chunk]) -> Chunk:
    if len(chunks) == 1:
        return chunks[0]
    indices = np.concatenate([chunk.indices for chunk in chunks], axis=1)
    return Chunk(indices, np.concatenate([chunk.values for chunk in chunks]))


def compact(values: np.ndarray) -> np.ndarray:
    """The values as float32 if that loses nothing, and else as float64."""
    with np.errstate(over="ignore"):
        narrow = values.astype(np.float32, copy=False)
    return narrow if np.array_equal(narrow, values) else values.astype(np.float64, copy=False)
