"""Other ways round in which a shape lies on itself: its mirror images and half turns.

Costs of well-matched items are squared distances in some space. A symmetry keeps the main axes of that space, so it
can only reverse them, unless two are equally long.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from bigott.kernels.placement import batch_cells, like, on_host
from bigott.plans.exact import Table

_AXES, _SPARE_AXES, _PASSES = 3, 7, 3
"""Spare axes let so few passes over the costs find the main ones."""
_BAND = 2**16
"""So many costs at a time stay in the cache."""
_PROBES = 128
"""Enough items to judge an image by, and to find the others' partners from."""
_SNUG = 0.3
"""An image's points lie within this share of the spacing from the shape's own. By luck it is 0.4 on a lattice."""


def mirror_images(costs: Table, partners: np.ndarray, targets: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """For each symmetry that the paired sources seem to have, the partners that it would give some of them."""
    rows = np.flatnonzero(partners >= 0)
    if len(rows) <= _AXES + _SPARE_AXES:
        return
    points, probes = _coordinates(costs, rows, partners[rows], targets, rng), rng.permutation(len(rows))[:_PROBES]
    spacing = np.median(np.partition(_squared_distances(points[probes], points), 1)[:, 1])
    for signs in itertools.product((1, -1), repeat=_AXES):
        gaps = _squared_distances(points[probes] * signs, points)
        images, first = np.unique(gaps.argmin(1), return_index=True)
        if np.median(gaps.min(1)) < _SNUG**2 * spacing and np.mean(images == probes[first]) < 0.5:
            guess = np.full(len(partners), -1)
            guess[rows[probes[first]]] = partners[rows[images]]
            yield guess


def _coordinates(
    costs: Table, rows: np.ndarray, columns: np.ndarray, targets: int, rng: np.random.Generator
) -> np.ndarray:
    """Classical scaling of the costs among some pairs, by subspace iteration."""
    image = rng.standard_normal((len(rows), _AXES + _SPARE_AXES))
    bands = np.array_split(rows, min(len(rows), 1 + len(rows) * targets // batch_cells(costs.gpu, _BAND)))
    for _ in range(_PASSES):
        basis, spread = np.linalg.qr(image - image.mean(0))[0], np.zeros((targets, image.shape[1]))
        spread[columns] = basis - basis.mean(0)
        image = np.concatenate([on_host(band @ like(-spread, band)) for band in map(costs.band, bands)])
    image -= image.mean(0)
    variances, axes = np.linalg.eigh(basis.T @ image + image.T @ basis)
    return image @ axes[:, -_AXES:] / np.sqrt(np.maximum(variances[-_AXES:], 1e-12 * abs(variances).max() or 1.0))


def _squared_distances(some: np.ndarray, points: np.ndarray) -> np.ndarray:
    return np.maximum((some**2).sum(1)[:, None] + (points**2).sum(1) - 2 * some @ points.T, 0)
