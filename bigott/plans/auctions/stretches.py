"""Coordinates in which two clouds of points look alike, and have the same cheapest plans.

In a balanced plan only the products x.y matter. Shifting either side changes them by a term for each row or column, and
x -> M x with y -> y / M leaves them as they are, for a symmetric M. Cells and boxes work best where the map stretches
all directions alike, so M is the root of the optimal map between Gaussians fitted to the sides.
"""

from typing import NamedTuple

import numpy as np

_SAMPLE = 4096
"""Enough points to fit a Gaussian to a few percent."""
_BULK = 0.99
"""The share of the points that it is fitted to, so that outliers have no say."""
_ROUNDER = 0.01
"""This share of the mean variance is added along every axis, since a cloud may be flat."""


class Stretch(NamedTuple):
    """A side's new coordinates are (old - middle) @ matrix."""

    middle: np.ndarray
    matrix: np.ndarray

    def of(self, points: np.ndarray) -> np.ndarray:
        return (points - self.middle) @ self.matrix


class Stretches(NamedTuple):
    source: Stretch
    target: Stretch

    @classmethod
    def between(cls, source: np.ndarray, target: np.ndarray, partial: bool) -> Stretches:
        """The points are in random order. The sides of a partial plan can only move together."""
        (x_middle, x_spread), (y_middle, y_spread) = _gaussian(source[:_SAMPLE]), _gaussian(target[:_SAMPLE])
        same = np.eye(source.shape[1])
        if partial or not (x_spread.any() and y_spread.any()):
            return cls(Stretch(x_middle, same), Stretch(x_middle if partial else y_middle, same))
        x_size, y_size = np.trace(x_spread), np.trace(y_spread)
        root, inverse = _power(x_spread / x_size, 0.5), _power(x_spread / x_size, -0.5)
        monge = inverse @ _power(root @ (y_spread / y_size) @ root, 0.5) @ inverse * (y_size**0.5 / x_size**0.5)
        return cls(Stretch(x_middle, _power(monge, 0.5)), Stretch(y_middle, _power(monge, -0.5)))

    def old_costs(self, source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From the new coordinates of some pairs: their costs, and the same without the offset between the sides."""
        apart = source @ self.target.matrix - target @ self.source.matrix
        return _squares(apart + (self.source.middle - self.target.middle)), _squares(apart)

    def old_prices(self, prices: np.ndarray, target: np.ndarray) -> np.ndarray:
        """From the new prices and coordinates of targets."""
        centred = target @ self.source.matrix
        return prices + (_squares(target) - _squares(centred)) + 2 * centred @ (self.source.middle - self.target.middle)

    def old_sources(self, source: np.ndarray) -> np.ndarray:
        return source @ self.target.matrix + self.source.middle


def _gaussian(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    middle = np.median(points.astype(float), axis=0)
    distances = _squares(points - middle)
    bulk = (points - middle)[distances <= np.quantile(distances, _BULK)]
    spread = bulk.T @ bulk / len(bulk)
    return middle, spread + _ROUNDER * spread.diagonal().mean() * np.eye(len(spread))


def _power(symmetric: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(symmetric)
    return (vectors * values**exponent) @ vectors.T


def _squares(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows)
