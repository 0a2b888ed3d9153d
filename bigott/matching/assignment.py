"""A partner for every source, between two clouds of points."""

import numpy as np

from bigott.matching.beliefs import Belief
from bigott.matching.chances import Chances
from bigott.matching.identities import best_pairs, likeliest


def assigned(belief: Belief) -> np.ndarray:
    """A different target for each source, so that as many as possible can be expected to be right.

    Sources whose candidates are all taken choose among the nearest targets that are left, until all have one.
    """
    source, target = belief.clouds
    partners = likeliest(Chances.ranked(belief.columns, belief.mass), len(target), seed=0)
    while len(rows := np.flatnonzero(partners < 0)):
        free = np.setdiff1d(np.arange(len(target)), partners)
        count = min(len(free), 128, max(16, 2**18 // len(rows)))
        distances, columns = target.some(free).nearest(source.points[rows], count)
        partners[rows] = np.append(free, -1)[best_pairs(columns, 0.01 + 1 / (1 + distances), len(free))]
    return partners
