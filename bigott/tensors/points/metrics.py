"""How each metric makes distances, and coordinates that factor them, from a table of points."""

import math
from abc import ABC, abstractmethod
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from bigott.errors import DataError
from bigott.execution.passes import Passes
from bigott.kernels.neighbours import FEW_COLUMNS
from bigott.kernels.threads import matmul
from bigott.tensors.points.geodesics import (
    HOOKS,
    LANDMARK_CELLS,
    LANDMARKS,
    MOST_NODES,
    NEIGHBOURS,
    ROUGH_NEIGHBOURS,
    Geodesics,
    ToLandmarks,
)
from bigott.tensors.points.rows import BLOCK_CELLS, Block, Rows
from bigott.tensors.points.spectra import Spectrum, of_relations, spectrum

F = np.float32

WIDTH = 256
"""The most axes that are kept of a table. Embeddings of words match no better with more."""
_SURFACE_WIDTH = 32
"""Geodesics' later axes are finer than the detours that a sample's paths make."""
_BULK, _REACH = 0.9, 3.0
"""The bulk is this share of the points. No normal cloud has points beyond so many times its radius."""
_CANCELLED = 1e-4
"""A squared distance below this share of its points' squared lengths is worked out again, by differences."""


class Metric(ABC):
    name: str
    width = WIDTH
    affordable = 1024
    """From how many points it can give distances in about a second."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows

    @property
    def rough(self) -> bool:
        """Whether the lesser axes of its spectrum hold mostly the accidents of the sample."""
        return False

    @property
    def longest(self) -> float:
        """About the greatest distance that there could be. It reads no more than a block."""
        return self.rows.extent * math.sqrt(self.rows.shape[1])

    @property
    def memory(self) -> int:
        """Bytes for the rows that `between` is asked for."""
        n = self.rows.shape[0]
        return 32 * min(n, 2 * self.affordable) * -(-sum(self.rows.chunk_sizes) // n)

    @abstractmethod
    def between(self, rows: np.ndarray, columns: np.ndarray, passes: Passes) -> np.ndarray:
        """The distances between some points and some others, in float64."""

    @abstractmethod
    def spectrum(self, passes: Passes) -> Spectrum: ...


class Euclidean(Metric):
    name = "euclidean"

    def between(self, rows: np.ndarray, columns: np.ndarray, passes: Passes) -> np.ndarray:
        both = self.rows.taken(np.concatenate([rows, columns]), passes)
        return np.sqrt(_squared(both[: len(rows)], both[len(rows) :]))

    def spectrum(self, passes: Passes, reach: float = _REACH) -> Spectrum:
        """Points beyond `reach` times the radius of the bulk are drawn in, or each would take an axis for itself."""
        n, width = self.rows.shape
        count = max(self.affordable, BLOCK_CELLS // width)
        some = self.rows.taken(np.sort(np.random.default_rng(0).permutation(n)[:count]), passes)
        origin = np.median(some, 0) if isinstance(some, np.ndarray) else None
        radii = np.sqrt(_squared_lengths(some if origin is None else some - origin))
        unit = float(np.quantile(radii[radii > 0], _BULK)) if radii.any() else 1.0
        scores, spreads = spectrum(self.rows, partial(_drawn_in, origin, unit, reach), WIDTH, passes)
        return Spectrum(scores, spreads * unit)


class Cosine(Metric):
    name, longest = "cosine", 2.0

    def between(self, rows: np.ndarray, columns: np.ndarray, passes: Passes) -> np.ndarray:
        points = np.concatenate([rows, columns])
        both = _unit(self.rows.taken(points, passes), points)
        return _squared(both[: len(rows)], both[len(rows) :]) / 2

    def spectrum(self, passes: Passes) -> Spectrum:
        first = _directions(None, self.rows.chunk(0))
        origin = first.mean(0) if isinstance(first, np.ndarray) else None
        return spectrum(self.rows, partial(_directions, origin), WIDTH, passes)


class Geodesic(Metric):
    name, width, affordable = "geodesic", _SURFACE_WIDTH, 128
    _known: Geodesics | None = None

    @property
    def memory(self) -> int:
        """Bytes for the points while neighbours are sought, their hooks, and the nodes' edges and distances."""
        n, width = self.rows.shape
        nodes = min(n, MOST_NODES)
        to_landmarks = min(max(nodes * LANDMARKS, LANDMARK_CELLS), nodes**2)
        return n * (16 * min(width, WIDTH) + 32 * HOOKS) + 64 * ROUGH_NEIGHBOURS * nodes + 16 * to_landmarks

    @property
    def rough(self) -> bool:
        """In many columns, as in two assays of cells, the sides' lengths differ far more than their hops do."""
        return self.rows.shape[1] > FEW_COLUMNS

    def _geodesics(self, passes: Passes) -> Geodesics:
        if self._known is None and not self.rough:
            points = self.rows.taken(np.arange(self.rows.shape[0]), passes)
            self._known = Geodesics.of(points if isinstance(points, np.ndarray) else points.toarray(), 1.0, NEIGHBOURS)
        elif self._known is None:
            scores, spreads = Euclidean(self.rows).spectrum(passes, math.inf)
            self._known = Geodesics.of(Spectrum(scores, spreads / spreads[0]).coordinates, spreads[0], ROUGH_NEIGHBOURS)
        return self._known

    def between(self, rows: np.ndarray, columns: np.ndarray, passes: Passes) -> np.ndarray:
        return self._geodesics(passes).between(rows, columns)

    def spectrum(self, passes: Passes) -> Spectrum:
        own = self._geodesics(passes)
        return of_relations(ToLandmarks(own.evened() if self.rough else own), self.width, passes)


METRICS: dict[str, type[Metric]] = {metric.name: metric for metric in (Euclidean, Cosine, Geodesic)}


def _drawn_in(origin: np.ndarray | None, unit: float, reach: float, block: Block) -> Any:
    """A sparse block has no origin, and keeps its zeros."""
    values = block.values if origin is None else block.values - origin
    beyond = np.maximum(np.sqrt(_squared_lengths(values)) / (unit * reach), 1.0)
    return _times(values, (2 - 1 / beyond) / (beyond * unit)).astype(F)


def _directions(origin: np.ndarray | None, block: Block) -> Any:
    values = _unit(block.values, block.start + np.arange(block.values.shape[0]))
    return (values if origin is None else values - origin).astype(F, copy=False)


def _times(values: Any, factors: np.ndarray) -> Any:
    scaled = values * factors.astype(values.dtype)[:, None]
    return scaled if isinstance(values, np.ndarray) else csr_array(scaled)


def _squared_lengths(values: Any) -> np.ndarray:
    if isinstance(values, np.ndarray):
        return np.einsum("ij,ij->i", values, values, dtype=float)
    return values.astype(float).power(2).sum(1)


def _unit(values: Any, points: np.ndarray) -> Any:
    lengths = np.sqrt(_squared_lengths(values))
    if not lengths.all():
        raise DataError(
            f"Point {points[lengths.argmin()]} is all 0, so it has no direction and no cosine. Leave it out, or use "
            "metric='euclidean'."
        )
    return _times(values, 1 / lengths)


def _squared(x: Any, y: Any) -> np.ndarray:
    dense = isinstance(x, np.ndarray)
    if dense:
        middle = np.median(x[:1024], 0)
        x, y = x - middle, y - middle
    own = _squared_lengths(x)[:, None]
    squares = matmul(-2 * x, y.T) if dense else -2 * (x @ y.T).toarray()
    squares += own
    squares += _squared_lengths(y)
    close = np.nonzero(squares < _CANCELLED * own)
    for start in range(0, len(close[0]), len(squares)):
        i, k = (side[start : start + len(squares)] for side in close)
        squares[i, k] = _squared_lengths(x[i] - y[k])
    return squares
