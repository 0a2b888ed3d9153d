"""The absolute loss, which no short sum of products equals."""

import numpy as np

from bigott.losses.base import Formula


class Absolute(Formula):
    name = "absolute"

    def __call__(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return abs(x - y)
