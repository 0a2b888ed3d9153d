"""Sources that have no partner, in many dimensions.

There, a stranger costs little more than a true pair, and takes a spare target with every sign of certainty. But a true
partner stands out from the source's other candidates, and the best of those shows how far a stranger's does.
"""

import numpy as np
from scipy.special import softmax

from bigott.matching.odds import Odds

_FEWEST = 100
_STEPS = 30
_APART = 2.5
"""Two groups whose means are fewer standard deviations apart could as well be one group with a tail."""
_QUANTILES = 0.5, 0.75, 0.9, 0.97
_LEAST_TAKEN = 0.5
"""Strangers that have a region to themselves still take this share of each other's cheapest targets."""
_MOST = 0.85
"""No source is surer than this to be a stranger, since true pairs too can have a cheaper rival."""


def partnered(odds: Odds, prices: np.ndarray) -> np.ndarray:
    """For each source, the chance that it is no stranger. It is 1 unless the leads fall into two clear groups.

    `prices` mark hubs down, in the units of the first term.
    """
    listed, chances = odds.pairs, np.ones(odds.pairs.shape[0])
    rows = np.flatnonzero((listed.columns >= 0).all(1) & (odds.chances.sum(1) > 0.5))
    if len(rows) < _FEWEST or listed.columns.shape[1] < 4:
        return chances
    costs = np.tensordot(odds.weights, listed.values[:, rows], 1) + odds.weights[0] * prices[listed.columns[rows]]
    chosen = odds.chances[rows].argmax(1)[:, None] == np.arange(costs.shape[1])
    others = np.sort(costs[~chosen].reshape(len(rows), -1))
    leads, by_luck = others.mean(1) - costs[chosen], others[:, 1:].mean(1) - others[:, 0]
    shares, means, spreads = _two_groups(leads, leads > by_luck.mean())
    if means[0] > by_luck.mean() or means[1] - means[0] < _APART * np.sqrt(np.mean(spreads**2)):
        return chances
    low, free = shares[:, 0] * (leads < means[1]), np.ones(listed.shape[1])
    free[listed.columns[rows][chosen]] = low
    rivals = listed.columns[rows, np.where(chosen, np.inf, costs).argmin(1)]
    margins, gaps = others[:, 0] - costs[chosen], others[:, 1] - others[:, 0]
    # Strangers may have a region to themselves. But so may true pairs that are merely hard, whose targets are not free.
    share = np.sqrt(free.mean() * np.average(free[rivals], weights=low + 1e-12))
    chances[rows] = 1 - _strange(margins, gaps, float(share))
    return chances


def _strange(margins: np.ndarray, by_luck: np.ndarray, free: float) -> np.ndarray:
    """The chance of being a stranger, from the margin of each source's partner over its next candidate.

    Those with a margin below 0 count as strangers. The share `free` of all strangers found their cheapest target
    free, and those have the margins that luck gives.
    """
    bins = np.searchsorted(np.append(0.0, np.quantile(by_luck, _QUANTILES)), margins)
    lucky = np.sum(bins == 0) * free / max(1 - free, _LEAST_TAKEN) * np.diff([0, *_QUANTILES, 1])
    counts = np.maximum(np.bincount(bins, minlength=2 + len(_QUANTILES))[1:], 1)
    return np.minimum(np.append(1.0, lucky / counts), _MOST)[bins]


def _two_groups(values: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each value's shares in a lower and an upper normal distribution, and their means and standard deviations."""
    shares = np.column_stack([~upper, upper]) + 1e-9
    for _ in range(_STEPS):
        sizes = shares.sum(0) + 1e-9
        means = values @ shares / sizes
        squares = (values[:, None] - means) ** 2
        variances = (shares * squares).sum(0) / sizes + 1e-6 * values.var() + 1e-300
        shares = softmax(np.log(sizes) - (np.log(variances) + squares / variances) / 2, axis=1)
    return shares, means, np.sqrt(variances)
