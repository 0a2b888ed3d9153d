"""What a built-in loss has to say of itself."""

from abc import ABC, abstractmethod
from functools import cache
from typing import NamedTuple

import numpy as np

from bigott.losses.maps import Affine, ValueMap
from bigott.parts import parts_in


class Factoring(NamedTuple):
    """L(x, b) + L(a, y) - L(a, b) - L(x, y) = scale * the sum of h1(x) * h2(y) over the pairs (h1, h2)."""

    scale: float
    products: list[tuple[ValueMap, ValueMap]]


class Formula(ABC):
    """A loss that is never negative, is 0 between equal values, and does not change when both signs do."""

    name: str

    @abstractmethod
    def __call__(self, x: np.ndarray, y: np.ndarray) -> np.ndarray: ...

    def check(self, source: np.ndarray, target: np.ndarray) -> None:
        """Raise a `ProblemError` if the loss is not defined on these sorted values."""
        return

    def factored(self, maps: tuple[Affine, Affine], source: np.ndarray, target: np.ndarray) -> Factoring | None:
        """`maps` take each side's origin, a or b, to 0, and its sorted values into the range from -1 to 1."""
        return None


@cache
def formulas() -> dict[str, Formula]:
    return {formula.name: formula for formula in parts_in(__package__, Formula)}
