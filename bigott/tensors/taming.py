"""Values brought within a range that float32 and a soft plan can work with, in the same order.

Beside a sentinel such as 9999, or a column of years, all other differences vanish from a gain. Tamed values lead the
search. The true ones decide.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bigott.tensors.base import Tensor, ValueSummary
from bigott.tensors.chunk import Chunk

_WILD = 128
"""Values are wild if they span this many times the width of their densest quarter. Normal ones span about 15."""
_TAME = 24
"""The span that they are brought down to, in the same unit."""
_STRAY = 5
"""So are values that span this many times the width of their middle 98%. They are brought down to half of that."""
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
        values = np.concatenate(samples, dtype=float)
        values = np.unique(np.append(abs(values), 0.0) if odd else values)
        if len(values) < 3:
            return None
        width, densest = _densest_quarter(values)
        ends = len(values) // 100
        span, middle = values[-1] - values[0], values[-1 - ends] - values[ends]
        if span <= min(_WILD * width, _STRAY * middle):
            return None
        knots = values[np.unique(np.linspace(0, len(values) - 1, _KNOTS).round().astype(int))]
        images = np.append(0.0, np.cumsum(_capped(np.diff(knots), min(_TAME * width, _STRAY / 2 * middle))))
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


def _capped(gaps: np.ndarray, total: float) -> np.ndarray:
    """The gaps, cut off at the width at which they add up to `total`."""
    rising = np.sort(gaps)
    below = np.append(0.0, np.cumsum(rising[:-1]))
    return np.minimum(gaps, ((total - below) / np.arange(len(gaps), 0, -1)).max())


def sample_of(array: np.ndarray) -> np.ndarray:
    """The extremes of an array, and cells from all over it."""
    if array.size <= _SAMPLE:
        return array.ravel()
    cells = np.random.default_rng(0).integers(array.size, size=_SAMPLE)
    return np.append(array.flat[cells], [array.min(), array.max()])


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
    near = np.append(0.0, np.cumsum(_capped(np.diff(distinct), _TAME / 4 * spread))) if len(distinct) > 1 else distinct
    return array - middles + near[places]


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
