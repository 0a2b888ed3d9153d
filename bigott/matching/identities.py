"""From chances to one partner for each source, and to chances that items which look the same share."""

import numpy as np
from scipy.sparse import csr_array

from bigott.kernels.simplex import Basis, maximise
from bigott.matching.chances import Chances
from bigott.plans.polytope import Polytope
from bigott.plans.ragged import entries_at, from_padded
from bigott.plans.ties import tie_generator, tie_orders

_LEAST = 1e-4
"""A lesser chance is not worth an arc."""
_SAFE = 2 / 3
"""A likelier pair outweighs any two that it excludes, so it needs no search."""


def best_pairs(columns: np.ndarray, gains: np.ndarray, targets: int, seed: int = 0) -> np.ndarray:
    """A different target or -1 for each source, from among its `columns`, for the greatest sum of gains."""
    arcs, room = from_padded(columns, gains + _LEAST, gains > _LEAST, targets), np.ones(targets)
    basis = maximise(arcs, Basis.empty(np.ones(len(columns)), room), room, tie_orders(seed, arcs.shape), 1e-6)
    return basis.partners(len(columns))


def likeliest(chances: Chances, targets: int, seed: int) -> np.ndarray:
    """The matching in which most pairs can be expected to be right. Sources whose candidates are taken get -1."""
    partners = np.where(chances.chances[:, 0] > _SAFE, chances.columns[:, 0], -1).astype(int)
    # Chances that a loose tolerance left too high, or known pairs, can claim a target twice.
    partners[np.bincount(partners + 1, minlength=targets + 1)[partners + 1] > 1] = -1
    free = np.ones(targets + 1, bool)
    free[partners], free[-1] = False, False
    rows = np.flatnonzero(partners < 0)
    if len(rows) and free.any():
        columns, places = chances.columns[rows], np.cumsum(free) - 1
        found = best_pairs(places[columns], chances.chances[rows] * free[columns], int(free.sum()), seed)
        partners[rows] = np.append(np.flatnonzero(free), -1)[found]
    return partners


def filled_up(partners: np.ndarray, polytope: Polytope) -> np.ndarray:
    """Items that are left over on both sides are paired at random, where that is allowed."""
    sources, targets = (side.weights > 0 for side in polytope.sides)
    targets[partners[partners >= 0]] = False
    rng = tie_generator(polytope.seed)
    rows, columns = rng.permutation(np.flatnonzero(sources & (partners < 0))), rng.permutation(np.flatnonzero(targets))
    rows, columns, partners = rows[: len(columns)], columns[: len(rows)], partners.copy()
    allowed = slice(None) if polytope.forbidden is None else entries_at(polytope.forbidden, rows, columns) == 0
    partners[rows[allowed]] = columns[allowed]
    return partners


def shared(chances: Chances, source_classes: np.ndarray, target_classes: np.ndarray) -> Chances:
    """Each pair gets the mean chance of the pairs between its two classes."""
    sizes, listed = (np.bincount(source_classes), np.bincount(target_classes)), chances.columns >= 0
    pairs = sizes[0][source_classes, None] * sizes[1][target_classes[chances.columns]]
    rows, places = np.nonzero(listed & (pairs > 1))
    if not len(rows):
        return chances
    classes = source_classes[rows], target_classes[chances.columns[rows, places]]
    totals = csr_array((chances.chances[rows, places].astype(float), classes), shape=tuple(map(len, sizes)))
    means = chances.chances.copy()
    means[rows, places] = totals[classes] / pairs[rows, places]
    return Chances.ranked(chances.columns, means)
