"""The Kullback-Leibler loss, whose gain is x times the logarithm of y."""

import numpy as np

from bigott.errors import ProblemError
from bigott.losses.base import Factoring, Formula
from bigott.losses.maps import Affine


class KullbackLeibler(Formula):
    name = "kl"

    def __call__(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return x * np.log(np.where(x > 0, x, y) / y) - x + y

    def factored(self, maps: tuple[Affine, Affine], source: np.ndarray, target: np.ndarray) -> Factoring:
        logarithm = Affine(target[0], float(np.log(target[-1] / target[0])) or 1.0, logarithmic=True)
        return Factoring(maps[0].scale * logarithm.scale, [(maps[0], logarithm)])

    def check(self, source: np.ndarray, target: np.ndarray) -> None:
        if source[0] < 0:
            raise ProblemError(f"The KL loss needs a source without negative values, but it holds {source[0]:g}.")
        if target[0] <= 0:
            held = (
                "zeros (a sparse tensor's missing entries count)"
                if target[0] == 0
                else f"the negative value {target[0]:g}"
            )
            raise ProblemError(
                f"The KL loss needs a positive target, but it holds {held}. Add a constant to it, or use loss='square'."
            )
