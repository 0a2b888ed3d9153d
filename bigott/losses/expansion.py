"""A few products that stand in for any loss's gain on the values that two tensors hold.

Each value counts as its nearest knot, and the knots are values of the data, so codes stay codes. The table of gains
between knots is cut down to its leading singular vectors. Where those leave much out, as between codes, the rest is not
dropped but sketched: for a matrix S of r columns of random signs, (rest @ S) @ S.T / r is the rest on average.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bigott.losses.fitted import Loss
from bigott.losses.maps import Lookup

MOST_PRODUCTS = 8
_TOLERANCE = 0.05
"""The error that products may leave, as a share of the part of the gain that depends on both values."""
_KNOTS = 512
_LEAST_SKETCHED = 0.25
"""Below this share, dropping the rest errs less than the noise of a sketch would."""
_LEADING = 2
"""How many singular vectors are kept beside a sketch."""
_MISFIT = 0.5
"""Knots do not stand for the values between them if that errs by this share of the gain's variance."""
_CHECKS = 2**15


class Expansion(NamedTuple):
    """gain(x, y) is about the sum of source[n](x) * target[n](y)."""

    source: list[Lookup]
    target: list[Lookup]
    sketched: bool
    """Whether it is right only on average, which leads soft plans well but cannot tell the best vertex."""


class _Bins(NamedTuple):
    knots: np.ndarray
    ends: np.ndarray
    """The greatest value that counts as each knot."""
    shares: np.ndarray

    @classmethod
    def of(cls, sample: np.ndarray, shared: np.ndarray, origin: np.ndarray) -> _Bins:
        """A side's own values if they are few. Else the `shared` knots, at which equal values stay equal."""
        own = np.unique(sample)
        knots = np.union1d(own if len(own) <= _KNOTS else shared.clip(own[0], own[-1]), origin)
        ends = np.append(knots[:-1] + np.diff(knots) / 2, np.inf)
        return cls(knots, ends, np.bincount(np.searchsorted(ends, sample), minlength=len(knots)) / len(sample))

    def lookups(self, factor: np.ndarray) -> list[Lookup]:
        return [Lookup(self.ends, np.ascontiguousarray(column, np.float32)) for column in factor.T]


def expand(loss: Loss, samples: Sequence[np.ndarray]) -> Expansion | None:
    """From a sample of each side's values, with its extremes. None if the loss jumps between too many values."""
    rng, knots = np.random.default_rng(0), _knots(np.concatenate(samples, dtype=float))
    source, target = (_Bins.of(sample, knots, origin) for sample, origin in zip(samples, loss.origin, strict=True))
    table = loss.gain(source.knots[:, None], target.knots)
    x, y = (rng.choice(sample, _CHECKS) for sample in samples)
    gains, binned = loss.gain(x, y), table[np.searchsorted(source.ends, x), np.searchsorted(target.ends, y)]
    if np.mean((binned - gains) ** 2) > _MISFIT * gains.var() + 1e-12:
        return None
    left, right, sketched = _factors(table, source.shares, target.shares, rng)
    # Rounding must not give a gain to the zeros of a sparse tensor.
    left[source.knots == loss.origin[0]] = right[target.knots == loss.origin[1]] = 0
    return Expansion(source.lookups(left), target.lookups(right), sketched)


def _knots(sample: np.ndarray) -> np.ndarray:
    """Some values by rank and some by size, so that neither a crowd nor a tail goes without."""
    values = np.unique(sample)
    by_rank = np.linspace(0, len(values) - 1, _KNOTS // 2).astype(int)
    by_size = np.searchsorted(values, np.linspace(values[0], values[-1], _KNOTS // 8))
    return values[np.union1d(by_rank, by_size)]


def _factors(
    table: np.ndarray, p: np.ndarray, q: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, bool]:
    """left @ right.T is about the table, whose rows and columns have shares p and q; and whether it is a sketch."""
    roots = np.sqrt(p)[:, None], np.sqrt(q)[:, None]
    weighted = roots[0] * table * roots[1].T
    u, strengths, v = _leading(weighted, rng)
    errors = _errors(table, p, q, strengths)
    sketched = bool(errors[-1] > _LEAST_SKETCHED)
    count = _LEADING if sketched else 1 + int(np.count_nonzero(errors[:-1] > _TOLERANCE))
    sizes = np.sqrt(np.maximum(strengths[:count], 1e-30))
    left, right = table @ (roots[1] * v[:, :count]) / sizes, table.T @ (roots[0] * u[:, :count]) / sizes
    if not sketched:
        return left, right, False
    signs = rng.choice([-1.0, 1.0], (len(q), MOST_PRODUCTS - count))
    rest = (table - left @ right.T) @ signs / signs.shape[1]
    return np.hstack([left, rest]), np.hstack([right, signs]), True


def _errors(table: np.ndarray, p: np.ndarray, q: np.ndarray, strengths: np.ndarray) -> np.ndarray:
    """What one singular vector, two, and so on leave out. What depends on one value alone is no measure for that."""
    whole = p @ table**2 @ q
    joint = whole - p @ (table @ q) ** 2 - q @ (p @ table) ** 2 + (p @ table @ q) ** 2
    return np.sqrt(np.maximum(whole - np.cumsum(strengths**2), 0) / max(joint, 1e-9 * whole, 1e-300))


def _leading(matrix: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first singular vectors and values, by a randomised range finder. A whole SVD could outlast the solve."""
    basis = np.linalg.qr(matrix @ rng.standard_normal((matrix.shape[1], 3 * MOST_PRODUCTS)))[0]
    u, strengths, v = np.linalg.svd(basis.T @ matrix, full_matrices=False)
    return basis @ u[:, :MOST_PRODUCTS], strengths[:MOST_PRODUCTS], v[:MOST_PRODUCTS].T
