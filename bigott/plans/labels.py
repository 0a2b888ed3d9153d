"""The chance that a label which a plan gives to a target item is right.

    chance = P(the target is a source with that label) + P(it is no listed, labelled source) * fallback

Labels may carry over where items do not, as between two samples of the same clusters. So the fallback takes a target
that was not identified for one more item like its candidates, and asks how often those have the label. That is the
label's base rate where they agree by coincidence, and near 1 where all are of one class.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bigott.plans.ragged import row_numbers

_VOTER_SHARE = 0.1
"""A source that sends a target this share of its mass helped to choose the label, so it is no witness for it."""
_PRIOR = 1.0
"""Each estimate starts from this many observations of mere coincidence, so that a few items prove nothing."""


class _Witnesses(NamedTuple):
    """Sums over each target's witnesses, whose weights w add up to 1. All are 0 for a target that has none."""

    agreement: np.ndarray
    """Of w, over those that have the target's label."""
    squares: np.ndarray
    """Of w squared: one over the effective number of witnesses."""
    agreeing_squares: np.ndarray

    @classmethod
    def of(cls, targets: np.ndarray, chances: np.ndarray, agrees: np.ndarray, count: int) -> _Witnesses:
        weights = chances / np.bincount(targets, chances, count)[targets]
        return cls(*(np.bincount(targets, part, count) for part in (weights * agrees, weights**2, weights**2 * agrees)))


def label_chances(chances: csr_array, shares: np.ndarray, one_hot: csr_array, given: np.ndarray) -> np.ndarray:
    """For each target, the chance that its class is the `given` one, or 0 where that is -1.

    `chances` are those of candidate pairs, and `shares` has each such pair's share of its target's mass.
    """
    count, classes = len(given), np.full(one_hot.shape[0], -1)
    classes[row_numbers(one_hot)] = one_hot.indices
    offered = classes[row_numbers(chances)]
    kept = (offered >= 0) & (chances.data > 0)
    targets, likely = chances.indices[kept], chances.data[kept]
    agrees, witness = offered[kept] == given[targets], shares[kept] < _VOTER_SHARE
    listed = np.bincount(targets, likely, count)
    identified = np.bincount(targets, likely * agrees, count) / np.maximum(listed, 1)
    unaccounted = np.maximum(1 - listed, 0) * (given >= 0)
    base_rates = one_hot.sum(0)[given] / max(one_hot.nnz, 1)
    witnesses = _Witnesses.of(targets[witness], likely[witness], agrees[witness], count)
    return np.minimum(identified + unaccounted * _fallback(witnesses, base_rates, unaccounted), 1.0)


def _fallback(witnesses: _Witnesses, base_rates: np.ndarray, unaccounted: np.ndarray) -> np.ndarray:
    """The agreement of all witnesses, moved towards that of a target's own as far as targets really differ.

    Targets count by their unaccounted chance, since the fallback is for those that were not identified.
    """
    heard = witnesses.squares > 0
    weights = unaccounted * heard
    kappa = weights @ (witnesses.agreement - base_rates) / (weights @ (1 - base_rates) + _PRIOR)
    pooled = base_rates + max(kappa, 0) * (1 - base_rates)
    correlation = _correlation(witnesses, pooled, weights)
    noise = (1 - correlation) * np.where(heard, witnesses.squares, 1)
    return pooled + heard * correlation / (correlation + noise) * (witnesses.agreement - pooled)


def _correlation(witnesses: _Witnesses, pooled: np.ndarray, weights: np.ndarray) -> float:
    """Between two witnesses of one target, in whether they have its label. It is that of a beta-binomial."""
    with_themselves = witnesses.agreeing_squares * (1 - 2 * pooled) + witnesses.squares * pooled**2
    covariance = weights @ ((witnesses.agreement - pooled) ** 2 - with_themselves)
    variance = weights @ (pooled * (1 - pooled) * (1 - witnesses.squares))
    return float(np.clip(covariance / (variance + _PRIOR), 0, 1 / (1 + _PRIOR)))
