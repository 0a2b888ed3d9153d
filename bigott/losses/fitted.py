"""A loss on the values of two tensors, and the part of it that depends on which values meet."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from bigott.errors import ProblemError
from bigott.kernels.placement import like, on_host
from bigott.losses.base import Formula, formulas
from bigott.losses.maps import Affine, Lookup, ValueMap

Function = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Apart:
    """`Loss.apart` for one side, in the units of the gain."""

    loss: Loss
    side: int

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return self.loss.apart(values, self.side) / self.loss.scale

    @property
    def parity(self) -> int:
        return int(self.loss.built_in and not any(self.loss.origin))


class Loss:
    """A loss L, fitted to the values of two tensors.

    With an origin (a, b), L(x, y) = L(x, b) + L(a, y) - L(a, b) - scale * gain(x, y). The first three terms are the
    same for all plans with given marginals. The gain vanishes where x = a or y = b. A side's origin is its value
    nearest to 0, so only the stored entries of sparse tensors have any gain, and a large offset costs no precision.

    `products` lists pairs (h1, h2) with gain(x, y) = sum of h1(x) * h2(y), or is None if no short list exists.
    """

    def __init__(
        self, loss: str | Function, source: np.ndarray, target: np.ndarray, listed: bool, near: Sequence[float] = (0, 0)
    ) -> None:
        """`source` and `target` are sorted values that span each side's range; all of its values if `listed`."""
        self.name = "function" if callable(loss) else str(loss).lower()
        formula = None if callable(loss) else _formula(self.name)
        self._function: Any = formula or loss
        if formula:
            formula.check(source, target)
        self.maps, self._values = (_standard(source, near[0]), _standard(target, near[1])), (source, target, listed)
        self.origin = tuple(np.array([standard.origin]) for standard in self.maps)
        self.apart_maps = Apart(self, 0), Apart(self, 1)
        self.products: list[tuple[ValueMap, ValueMap]] | None = None
        grid = [
            values if listed else np.union1d(values, np.linspace(values[0], values[-1], 8))
            for values in (source, target)
        ]
        self.scale = 1.0
        table = self.gain(*np.meshgrid(*grid, indexing="ij"))
        factoring = formula and formula.factored(self.maps, source, target)
        if factoring:
            self.scale, self.products = factoring
        else:
            self.scale = float(abs(table).max()) or 1.0
            self.products = _expand(table / self.scale, source, target) if listed else None

    def about(self, near: Sequence[float]) -> Loss:
        """The same loss with another origin, for tensors that are held with their zeros."""
        return Loss(self.function, *self._values, near)

    def with_products(self, products: list[tuple[ValueMap, ValueMap]]) -> Loss:
        """The same loss, except that routes take these products for its gain."""
        other = copy(self)
        other.products = products
        return other

    @property
    def function(self) -> str | Function:
        """The loss as it was given."""
        return self.name if self.built_in else self._function

    @property
    def built_in(self) -> bool:
        """Built-in losses are never negative, and do not change when both signs do."""
        return self.name != "function"

    def __call__(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        x, y = x.astype(np.float64, copy=False), y.astype(np.float64, copy=False)
        try:
            with np.errstate(all="ignore"):
                result = self._function(x, y) if self.built_in else self._on_host(x, y)
        except (TypeError, ValueError) as error:
            raise ProblemError(f"The loss must work element by element on two NumPy arrays, but: {error}") from error
        if np.shape(result) != np.broadcast_shapes(x.shape, y.shape):
            raise ProblemError(f"The loss must return one value for each pair, but returned shape {np.shape(result)}.")
        if not np.isfinite(result).all():
            at = np.argmin(np.isfinite(result))
            first, second = (side.flat[at] for side in np.broadcast_arrays(x, y))
            raise ProblemError(f"The {self.name} loss is {result.flat[at]} between the values {first} and {second}.")
        return result.astype(np.float64, copy=False)

    def _on_host(self, x: np.ndarray, y: np.ndarray) -> Any:
        """A user's function is written for NumPy's arrays."""
        return like(self._function(*np.broadcast_arrays(on_host(x), on_host(y))), x)

    def apart(self, values: np.ndarray, side: int) -> np.ndarray:
        """What each value of the source (side 0) or target (side 1) adds to L(a, b), whatever it meets."""
        a, b = (np.asarray(origin, like=values) for origin in self.origin)
        return (self(a, values) if side else self(values, b)) - self(a, b)

    def gain(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return (self.apart(x, 0) + self.apart(y, 1) + self(*self.origin) - self(x, y)) / self.scale


def _formula(name: str) -> Formula:
    if name not in formulas():
        raise ProblemError(
            f"Unknown loss {name!r}. Use {', '.join(map(repr, formulas()))} or a function of two arrays."
        )
    return formulas()[name]


def _standard(values: np.ndarray, near: float) -> Affine:
    origin = float(np.clip(near, values[0], values[-1]))
    return Affine(origin, float(abs(values - origin).max()) or 1.0)


def _expand(table: np.ndarray, source: np.ndarray, target: np.ndarray) -> list[tuple[ValueMap, ValueMap]]:
    left, strengths, right = np.linalg.svd(table, full_matrices=False)
    count = max(1, int(np.count_nonzero(strengths > 1e-12)))
    return [(Lookup(source, left[:, n] * strengths[n]), Lookup(target, right[n])) for n in range(count)]
