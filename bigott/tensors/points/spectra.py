"""The principal axes of a table, in a few passes over its rows, and every row's place along them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bigott.execution.passes import Passes
from bigott.kernels.products import orthonormal
from bigott.kernels.threads import in_one_thread
from bigott.tensors.points.rows import Block, Rows

F = np.float32

Prepare = Callable[[Block], Any]
"""Turns a block into the float32 values whose axes are wanted. They should lie near 0, as float32 needs."""

_WHOLE = 3
"""A table with up to this many columns for each axis that is wanted has its whole scatter worked out."""
_SPARE, _SWEEPS = 16, 2
"""A wider one is multiplied into a random basis with this many directions to spare, so many times over."""
_FAINT = 1e-7
"""An axis with less than this share of the first one's variance holds only rounding errors."""


class Spectrum(NamedTuple):
    scores: np.ndarray
    """A row for each item. The columns have mean 0 and variance 1, and are uncorrelated."""
    spreads: np.ndarray
    """The length of a step of 1 along each, the longest first."""

    @property
    def coordinates(self) -> np.ndarray:
        return self.scores * self.spreads.astype(F)


def spectrum(rows: Rows, prepare: Prepare, width: int, passes: Passes) -> Spectrum:
    """At most `width` axes, and at least one."""
    basis = None
    if rows.shape[1] > _WHOLE * width + _SPARE:
        basis = np.random.default_rng(0).standard_normal((rows.shape[1], width + _SPARE), F)
        for _ in range(_SWEEPS):
            basis = orthonormal(_moments(rows, prepare, basis, False, passes)[1])
    mean, scatter = _moments(rows, prepare, basis, True, passes)
    variances, directions = np.linalg.eigh(scatter)
    kept = np.flatnonzero(variances > _FAINT * max(variances[-1], 1e-20))[::-1][:width]
    if not len(kept):  # All rows are the same.
        return Spectrum(np.zeros((rows.shape[0], 1), F), np.ones(1))
    spreads = np.sqrt(variances[kept])
    axes = (directions[:, kept] / spreads if basis is None else basis @ (directions[:, kept] / spreads)).astype(F)
    shares = passes.run([(rows, partial(in_one_thread, partial(_projected, prepare, axes, (mean @ axes).astype(F))))])
    return Spectrum(np.concatenate([part for share in shares[0] for part in share]), spreads)


def _moments(
    rows: Rows, prepare: Prepare, basis: np.ndarray | None, within: bool, passes: Passes
) -> tuple[np.ndarray, np.ndarray]:
    """The mean row, and the covariance times the basis. `within` also takes the other side into the basis."""
    sums, products = (sum(parts) for parts in zip(*passes.run([(rows, _Sums(prepare, basis, within))])[0], strict=True))
    mean = np.asarray(sums) / rows.shape[0]
    along = mean if basis is None else mean @ basis
    return mean, products / rows.shape[0] - np.outer(along if within else mean, along)


@dataclass(frozen=True, eq=False)
class _Sums:
    prepare: Prepare
    basis: np.ndarray | None
    within: bool

    def __call__(self, blocks: Iterable[Block]) -> tuple[Any, Any]:
        sums: Any = 0.0
        products: Any = np.zeros(())
        for values in map(self.prepare, blocks):
            along = values if self.basis is None else values @ self.basis
            # Few columns take no time in float64, which resolves a cloud that is far longer than it is wide.
            along = along.astype(float) if along.shape[1] <= _SPARE else along
            product = (along if self.within else values).T @ along
            sums = sums + values.sum(0, dtype=float)
            products = products + (product if isinstance(product, np.ndarray) else product.toarray()).astype(float)
        return sums, products


def _projected(prepare: Prepare, axes: np.ndarray, centre: np.ndarray, blocks: Iterable[Block]) -> list[np.ndarray]:
    return [prepare(block) @ axes - centre for block in blocks]


def of_relations(rows: Rows, width: int, passes: Passes) -> Spectrum:
    """Coordinates from each item's distances or similarities to some or all of the items, as in classical scaling."""
    scores, spreads = spectrum(rows, partial(_about_own_mean, rows.extent or 1.0), width, passes)
    return Spectrum(scores, np.sqrt(spreads))


def _about_own_mean(unit: float, block: Block) -> np.ndarray:
    values = block.values - block.values.mean(1, float, keepdims=True).astype(block.values.dtype)
    values /= unit
    return values.astype(F, copy=False)
