"""From chances to one partner for each source."""

from __future__ import annotations

import numpy as np

from bigott.kernels.simplex import Basis, maximise
from bigott.matching.beliefs import Belief
from bigott.plans.ragged import from_padded
from bigott.plans.ties import tie_orders

_LEAST = 1e-4
_SAFE = 2 / 3
"""A likelier pair outweighs any two that it excludes, so it needs no search."""


def assigned(belief: Belief) -> np.ndarray:
    """A different target for each source, so that as many as possible can be expected to be right.

    Sources whose candidates are all taken choose among the nearest targets that are left, until all have one.
    """
    (source, target), (likeliest, chances) = belief.clouds, belief.likeliest
    partners = np.where(chances > _SAFE, likeliest, -1)
    places = np.zeros(len(target), np.int32)
    rows, free = _unmatched(partners, len(target))
    places[free] = np.arange(len(free))
    columns, gains = places[belief.columns[rows]], belief.mass[rows] * np.isin(belief.columns[rows], free)
    while len(rows):
        arcs, room = from_padded(columns, gains + _LEAST, gains > _LEAST, len(free)), np.ones(len(free))
        basis = maximise(arcs, Basis.empty(np.ones(len(rows)), room), room, tie_orders(0, arcs.shape), 1e-6)
        chosen, taken, mass = basis.pairs(len(rows))
        partners[rows[chosen[mass > 0.5]]] = free[taken[mass > 0.5]]
        rows, free = _unmatched(partners, len(target))
        if len(rows):
            count = min(len(free), 128, max(16, 2**18 // len(rows)))
            distances, columns = target.some(free).nearest(source.points[rows], count)
            gains = 0.01 + 1 / (1 + distances)
    return partners


def _unmatched(partners: np.ndarray, targets: int) -> tuple[np.ndarray, np.ndarray]:
    return np.flatnonzero(partners < 0), np.setdiff1d(np.arange(targets), partners)
