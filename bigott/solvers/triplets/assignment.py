"""From chances to one partner for each source."""

from __future__ import annotations

import numpy as np

from bigott.kernels.simplex import Basis, maximise
from bigott.plans.ragged import from_padded
from bigott.solvers.triplets.beliefs import Belief

_LEAST = 1e-4


def assigned(belief: Belief) -> np.ndarray:
    """A different target for each source, so that as many as possible can be expected to be right.

    Sources whose candidates are all taken choose among the nearest targets that are left, until all have one.
    """
    source, target = belief.clouds
    partners, rows, free = np.full(len(source), -1), np.arange(len(source)), np.arange(len(target))
    columns, gains = belief.columns, belief.mass
    while True:
        arcs, room = from_padded(columns, gains + _LEAST, gains > _LEAST, len(free)), np.ones(len(free))
        chosen, taken, mass = maximise(arcs, Basis.empty(np.ones(len(rows)), room), room, 1e-6).pairs(len(rows))
        partners[rows[chosen[mass > 0.5]]] = free[taken[mass > 0.5]]
        rows, free = np.flatnonzero(partners < 0), np.delete(free, taken[mass > 0.5])
        if not len(rows):
            return partners
        count = min(len(free), 128, max(16, 2**18 // len(rows)))
        distances, columns = target.some(free).nearest(source.points[rows], count)
        gains = 0.01 + 1 / (1 + distances)
