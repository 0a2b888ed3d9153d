"""Functions of one value, which routes apply to the entries of one side."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np


class ValueMap(Protocol):
    """It has to be hashable, and to work on the arrays of either device."""

    def __call__(self, values: np.ndarray, /) -> np.ndarray: ...

    @property
    def parity(self) -> int:
        """The factor by which the result changes with the sign of x, or 0 if there is none."""


@dataclass(frozen=True)
class Affine:
    """(x - origin) / scale, or the same with logarithms, to the given power."""

    origin: float
    scale: float
    logarithmic: bool = False
    power: int = 1

    def __call__(self, values: np.ndarray) -> np.ndarray:
        if self.origin or not 1e-30 < self.scale < 1e30:
            values = values.astype(np.float64, copy=False)
            values = np.log(values / self.origin) if self.logarithmic else values - self.origin
        values = values if self.scale == 1 else values / self.scale
        return values if self.power == 1 else values**self.power

    @property
    def parity(self) -> int:
        return 0 if self.origin else (-1) ** self.power


@dataclass(frozen=True, eq=False)
class Lookup:
    """A function as a table: the result at the first of some sorted values that is not below the argument."""

    values: np.ndarray
    results: np.ndarray
    parity: int = 0

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(self.results, like=values)[self.positions(values)]

    def positions(self, values: np.ndarray) -> np.ndarray:
        known = np.asarray(self.values, like=values)
        return np.searchsorted(known, values.astype(known.dtype, copy=False))
