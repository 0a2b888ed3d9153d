"""The square loss, whose gain is the product of the two values."""

import numpy as np

from bigott.losses.base import Factoring, Formula
from bigott.losses.maps import Affine


class Square(Formula):
    name = "square"

    def __call__(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return (x - y) ** 2

    def factored(self, maps: tuple[Affine, Affine], source: np.ndarray, target: np.ndarray) -> Factoring:
        return Factoring(2 * maps[0].scale * maps[1].scale, [maps])
