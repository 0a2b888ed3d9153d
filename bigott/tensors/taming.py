"""Values brought within a range that float32 and a soft plan can work with, in the same order.

Beside a sentinel such as 9999, or a column of years, all other differences vanish from a gain. Tamed values lead the
search. The true ones decide.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bigott.tensors.base import Tensor, ValueSummary
from bigott.tensors.chunk import Chunk
from bigott.tensors.dense import over_runs

_WILD = 128
"""Values are wild if they span this many times the width of their densest quarter. Normal ones span about 15."""
_TAME = 24
"""The span that they are brought down to, in the same unit."""
_NARROW = 6
"""The same for the entries of a sparse tensor, where a few large ones outweigh a whole row, and for offsets."""
_STRAY, _REINED = 5, 1.5
"""So are values that span 5 times the width of their middle 98%. They are brought down to 1.5 times that."""
_SAMPLE = 2**13
_KNOTS = 2**10
_FIBERS = 33
"""A sample of fibers has this many, of this many cells."""


@dataclass(frozen=True, eq=False)
class Squash:
    """An increasing, piecewise linear map, which narrows the widest gaps between values and leaves the others."""

    knots: np.ndarray
    images: np.ndarray
    odd: bool
    """Whether it acts on sizes and keeps signs, so that zeros and mirrored entries stay what they are."""

    @classmethod
    def fitted(cls, samples: Sequence[np.ndarray], odd: bool) -> Squash | None:
        """None if the values are not wild. The samples have to include the extremes."""
        sample = np.concatenate(samples, dtype=float)
        ranked = np.sort(np.append(abs(sample), 0.0) if odd else sample)
        values = ranked[np.append(True, np.diff(ranked) > 0)]
        if len(values) < 3:
            return None
        # Counts repeat their few small values, and most of the distinct ones lie in the tail.
        sizes = abs(ranked - (0.0 if odd else ranked[len(ranked) // 2]))
        width, densest = _densest_quarter(values)
        width, ends = min(width, float(np.median(sizes[sizes > 0]))), len(values) // 100
        middle = values[-1 - ends] - values[ends]
        if values[-1] - values[0] <= min(_WILD * width, _STRAY * middle):
            return None
        knots, counts = np.unique(np.quantile(ranked, np.linspace(0, 1, _KNOTS), method="nearest"), return_counts=True)
        counts[0] += odd * _KNOTS  # For the zeros that are not listed.
        span = min((_NARROW if odd else _TAME) * width, _REINED * middle)
        images = _closed_up(knots, counts[1:] + counts[:-1], span)
        still = 0 if odd else np.searchsorted(knots, densest)
        return cls(knots, images - images[still] + knots[still], odd)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        if self.odd:
            return np.copysign(np.interp(abs(values), self.knots, self.images), values)
        return np.interp(values, self.knots, self.images)


def _densest_quarter(values: np.ndarray) -> tuple[float, float]:
    """The width of the narrowest run of a quarter of some sorted, distinct values, and where it starts."""
    length = max(len(values) // 4, min(8, (len(values) - 1) // 2))  # Among few values, some are close by chance.
    widths = values[length:] - values[:-length]
    return float(widths.min()), float(values[widths.argmin()])


def _closed_up(values: np.ndarray, shares: np.ndarray, span: float) -> np.ndarray:
    """Sorted values moved to start at 0 and end within `span`. Each gap is cut off at one multiple of its share."""
    gaps = np.diff(values)
    order = np.argsort(gaps / shares)
    below, above = np.append(0.0, np.cumsum(gaps[order]))[:-1], np.cumsum(shares[order][::-1])[::-1]
    return np.append(0.0, np.cumsum(np.minimum(gaps, shares * ((span - below) / above).max(initial=0))))


def sample_of(array: np.ndarray) -> np.ndarray:
    """The extremes of an array, and cells from all over it."""
    if array.size <= _SAMPLE:
        return array.ravel()
    cells = np.random.default_rng(0).integers(array.size, size=_SAMPLE)
    extremes = np.array(over_runs(lambda run: (run.min(), run.max()), array.ravel("K")))
    return np.append(array.flat[cells], [extremes.min(), extremes.max()])


def sample_of_entries(tensor: Tensor) -> np.ndarray:
    """The same for a tensor, from its summary and from at most three of its chunks."""
    count = len(tensor.chunk_sizes)
    numbers = sorted({0, count // 2, count - 1}) if tensor.summary.distinct is None else []
    return np.concatenate([tensor.possible_values(), *(sample_of(tensor.chunk(at).values) for at in numbers)])


def without_offsets(array: np.ndarray, axis: int) -> np.ndarray:
    """The array itself, unless its fibers along an axis lie far apart. They are then moved close, in the same order."""
    fibers = np.moveaxis(array, axis, 0)
    if len(fibers) < 3:
        return array
    some = np.sort(fibers[:: -(-len(fibers) // _FIBERS)].reshape(-1, fibers[0].size).T)
    middles = some[:, some.shape[1] // 2]
    deviations = abs(some[:: -(-len(some) // _FIBERS)].T - middles[:: -(-len(some) // _FIBERS)])
    if not deviations.any() or np.ptp(middles) <= _WILD * (spread := np.median(deviations[deviations > 0])):
        return array
    middles = np.median(array.astype(float, copy=False), axis, keepdims=True)
    distinct, places = np.unique(middles, return_inverse=True)
    return array - middles + _closed_up(distinct, np.ones(len(distinct) - 1), _NARROW * spread)[places]


class SquashedTensor(Tensor):
    """Another tensor's entries through an odd `Squash`, as they are read."""

    def __init__(self, tensor: Tensor, squash: Squash) -> None:
        self._tensor, self._squash = tensor, squash
        self.shape, self.antisymmetric, self.in_memory = tensor.shape, tensor.antisymmetric, tensor.in_memory

    @property
    def chunk_sizes(self) -> tuple[int, ...]:
        return self._tensor.chunk_sizes

    @cached_property
    def summary(self) -> ValueSummary:
        given = self._tensor.summary
        low, high, *distinct = self._squash(np.array([given.low, given.high, *(given.distinct or ())])).tolist()
        return ValueSummary(low, high, None if given.distinct is None else tuple(distinct))

    @property
    def fingerprint(self) -> str:
        return f"squashed {self._tensor.fingerprint}"

    def chunk(self, number: int) -> Chunk:
        chunk = self._tensor.chunk(number)
        return Chunk(chunk.indices, self._squash(chunk.values))

    def ids(self, axis: int) -> np.ndarray | None:
        return self._tensor.ids(axis)
