"""What every tensor offers, wherever its entries live."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bigott.markup import SHOWN, card, counted, fact_table, short, size_text
from bigott.redaction import shown
from bigott.tensors.chunk import Chunk, concatenate

MAX_ORDER = 16
MAX_AXIS_LENGTH = 2**31 - 1
MAX_DISTINCT = 16
_LONGEST_STORED_IDS = 2**17
"""A store's table of ids is read whole, so a longer one is not worth reading to show five."""


@dataclass(frozen=True)
class ValueSummary:
    """The range of the kept non-zero values, and the values themselves if there are at most `MAX_DISTINCT`."""

    low: float = math.inf
    high: float = -math.inf
    distinct: tuple[float, ...] | None = ()

    @classmethod
    def of(cls, values: np.ndarray) -> ValueSummary:
        if not values.size:
            return cls()
        # Looking at the head first spares a sort of continuous data.
        distinct = np.unique(values[:1024])
        if len(distinct) <= MAX_DISTINCT:
            distinct = np.unique(values)
        few = tuple(distinct.tolist()) if len(distinct) <= MAX_DISTINCT else None
        return cls(float(values.min()), float(values.max()), few)

    def __or__(self, other: ValueSummary) -> ValueSummary:
        distinct = None
        if self.distinct is not None and other.distinct is not None:
            union = tuple(sorted({*self.distinct, *other.distinct}))
            distinct = union if len(union) <= MAX_DISTINCT else None
        return ValueSummary(min(self.low, other.low), max(self.high, other.high), distinct)


class Tensor(ABC):
    """A tensor as a sequence of chunks whose entries, taken in turn, are sorted, unique, finite and non-zero.

    An antisymmetric tensor keeps only the entries [..., j, k] with j < k, and each implies its negative at [..., k, j].
    """

    shape: tuple[int, ...]
    antisymmetric: bool = False
    in_memory: bool = False
    kind: str | None = None
    """What the entries were made from, such as "triplets"."""
    axes: str | None = None
    """The pattern that the kind implies. Axes with the same letter hold the same items."""

    @property
    def order(self) -> int:
        return len(self.shape)

    @property
    def nnz(self) -> int:
        """The number of non-zero entries, implied ones included."""
        return sum(self.chunk_sizes) * (2 if self.antisymmetric else 1)

    @property
    def size(self) -> int:
        """The number of cells, zero or not."""
        return math.prod(self.shape)

    @property
    def filled(self) -> bool:
        """Whether it has so few zeros that its entries take about the room of an array."""
        return 4 * self.nnz >= self.size

    def possible_values(self) -> np.ndarray:
        """Every value in the tensor if there are few, else the least and the greatest; implied ones included."""
        summary = self.summary
        values = np.array((summary.low, summary.high) if summary.distinct is None else summary.distinct, float)
        implied = [-values if self.antisymmetric else [], [0.0] if self.nnz < self.size else []]
        return np.unique(np.concatenate([values, *implied]))

    def to_dense(self) -> np.ndarray:
        """The tensor as one NumPy array."""
        array = np.zeros(self.shape)
        for chunk in self.with_implied(self.chunks()):
            array[tuple(chunk.indices)] = chunk.values
        return array

    def written_out(self, name: str, budget: int | None) -> Tensor:
        """A tensor that holds its entries, where this one only stands for them. `name` is for the refusal."""
        return self

    def chunks(self) -> Iterator[Chunk]:
        return map(self.chunk, range(len(self.chunk_sizes)))

    def all_entries(self) -> Chunk:
        """All entries, implied ones included."""
        return concatenate(list(self.with_implied(self.chunks())))

    def with_implied(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        """Each of the tensor's chunks, followed by the entries that it implies."""
        for chunk in chunks:
            yield from chunk.with_implied(self.antisymmetric)

    @property
    @abstractmethod
    def chunk_sizes(self) -> tuple[int, ...]:
        """The number of entries that each chunk keeps."""

    @property
    @abstractmethod
    def summary(self) -> ValueSummary: ...

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """A digest that differs between tensors with different entries."""

    @abstractmethod
    def chunk(self, number: int) -> Chunk:
        """Read one chunk. Safe to call from several threads."""

    @abstractmethod
    def ids(self, axis: int) -> np.ndarray | None:
        """The user's id for each position along an axis, or None where the positions are the ids."""

    def _repr_html_(self) -> str:
        """Its size, values and first ids. No entry of a store is read."""
        title = f"Tensor of {self.kind}" if self.kind else "Tensor"
        return card(title, size_text(self.shape), fact_table(_tensor_facts(self)))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.kind or 'entries'}, shape {self.shape}, {self.nnz:,} entries>"


def _tensor_facts(tensor: Tensor) -> Iterator[tuple[str, str]]:
    implied = " (half implied)" if tensor.antisymmetric else ""
    yield "entries", f"{tensor.nnz:,} non-zero{implied}, density {tensor.nnz / tensor.size:.2g}"
    values = [f"{value:.4g}" for value in tensor.possible_values()]
    few = tensor.summary.distinct is not None and len(values) <= SHOWN
    yield "values", ", ".join(values) if few else f"{values[0]} to {values[-1]}"
    if path := getattr(tensor, "path", None):
        yield "store", f"{short(shown(path), 60)} ({counted(len(tensor.chunk_sizes), 'chunk')})"
    if tensor.axes:
        yield "axes", tensor.axes
    names: Sequence[Any] = tensor.axes or range(tensor.order)
    for axis, name in enumerate(names):
        if names.index(name) == axis:
            yield f"axis {name}", items_text(tensor, axis)


def items_text(tensor: Tensor, axis: int) -> str:
    length = tensor.shape[axis]
    ids = tensor.ids(axis) if tensor.in_memory or length <= _LONGEST_STORED_IDS else None
    if ids is None:
        return counted(length, "item")
    return f"{counted(length, 'item')}: {', '.join(map(short, ids[:SHOWN]))}{', …' * (length > SHOWN)}"
