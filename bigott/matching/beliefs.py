"""The chance that each source item is each of a few target items, by expectation maximisation.

A source either has a partner, whose point differs from its own by a Student's t with the pair's covariance, or has
none and lies wherever targets lie. The share that has one and the size of the differences are fitted with the frame.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import entr, softmax

from bigott.kernels.selection import project_candidates
from bigott.matching.chances import Chances
from bigott.matching.clouds import Cloud, superpose

F = np.float32

Geometry = Callable[[np.ndarray], np.ndarray]
"""From each source's candidates to their chances by the geometry alone."""
Evidence = Callable[[np.ndarray, Geometry], tuple[np.ndarray, np.ndarray]]
"""From each source's candidates to those and any more, with the log odds that something else adds to each."""

CANDIDATES = 12
_FREEDOM = 6.0
_SLACKS = 0.0, 0.3, 3.0
"""What may be added to covariances for differences between the studies that their answers' noise does not explain."""
_LEAST_VARIANCE = 0.4
"""Points are never taken to be much more exact than their answers allow, however close their neighbours are."""
_EXCLUSION = 0.85
"""Between Sinkhorn's marginals at 0, which are too flat, and Bethe's at 1, which are too sure."""
_CORRECTIONS = 4
_SINKHORN_STEPS = 16


@dataclass(frozen=True, eq=False)
class Belief:
    """`mass[i, c]` is the chance that source i is target `columns[i, c]`. `clouds` are `given`, superposed."""

    given: tuple[Cloud, Cloud]
    clouds: tuple[Cloud, Cloud]
    columns: np.ndarray
    mass: np.ndarray
    paired: float = 0.9
    log_odds: np.ndarray | None = None
    """What evidence other than the geometry added to each candidate. It and `fits` come with the first update."""
    fits: np.ndarray | None = None
    """Each source's part of the geometry's log likelihood, beyond that without a target."""

    @classmethod
    def at(cls, source: Cloud, target: Cloud, partners: np.ndarray) -> Belief:
        """Certainty of the given partners, where -1 is none."""
        columns, mass = np.maximum(partners, 0).astype(np.int32).reshape(-1, 1), (partners >= 0).reshape(-1, 1) * 1.0
        return cls((source, target), superpose(source, target, columns, mass), columns, mass)

    @cached_property
    def likeliest(self) -> tuple[np.ndarray, np.ndarray]:
        """Each source's likeliest target, and its chance."""
        at = np.arange(len(self.mass)), self.mass.argmax(1)
        return self.columns[at], self.mass[at]

    def carriers(self) -> list[np.ndarray]:
        """For the sources, then the targets: an item's partner if it is likely, and else the other side's nearest."""
        (source, target), (columns, chances) = self.clouds, self.likeliest
        forward, backward = target.nearest(source.points, 1)[1][:, 0], source.nearest(target.points, 1)[1][:, 0]
        likely = np.flatnonzero(chances > 0.5)
        forward[likely], backward[columns[likely]] = columns[likely], likely
        return [forward, backward]

    @property
    def candidates(self) -> Chances:
        return Chances.ranked(np.where(self.mass > 0, self.columns, -1), self.mass)

    def log_odds_of_swaps(self, partners: np.ndarray, others: np.ndarray) -> np.ndarray:
        """What evidence other than the geometry says for each source changing partners with each of its `others`."""
        if (log_odds := self.log_odds) is None:
            return np.zeros(others.shape)
        unlisted = log_odds.min(1, keepdims=True, initial=0)

        def said(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
            listed = (self.columns[sources] == targets[:, None]) & (self.mass[sources] > 0)
            return np.where(listed, log_odds[sources], unlisted[sources]).max(1)

        sources = np.arange(len(partners))
        own = said(sources, partners)
        swaps = (said(sources, partners[rows]) + said(rows, partners) - own - own[rows] for rows in others.T)
        return np.column_stack(list(swaps))

    def change_from(self, before: Belief) -> float:
        """How much the chances of the likeliest partners have moved, on average."""
        columns, chances = self.likeliest
        return float(abs(chances - before.candidates.at(columns)).mean())

    def updated(self, evidence: Evidence) -> Belief:
        source, target = superpose(*self.given, self.columns, self.mass)
        (n, size), m = source.points.shape, len(target)
        slack, variance = self.noise(source, target)
        distances, columns = target.nearest(source.points, min(CANDIDATES, m))
        unpaired = math.log(1 - self.paired) + _log_crowding(distances, variance * (1 + slack), size)
        # A source without a partner leaves one more target without one, which is unlikely where few are to spare.
        elsewhere = unpaired + math.log((1 - self.paired * n / m) / self.paired)

        def logits_of(columns: np.ndarray) -> np.ndarray:
            return _log_density(source.separations(target, np.maximum(columns, 0), slack), variance, size)

        def chances(columns: np.ndarray) -> np.ndarray:
            logits = np.where(columns >= 0, logits_of(columns), -np.inf)
            return softmax(np.column_stack([logits, elsewhere]), axis=1)[:, :-1]

        columns, log_odds = evidence(columns, chances)
        logits = logits_of(columns)
        mass = _marginals(columns, logits + log_odds, elsewhere, m, _EXCLUSION * (self.paired * n / m) ** 2)
        paired = min(max(mass.sum() / n, 0.02), 1 - 0.5 / min(n, 500))
        fits = _fits(mass, logits + math.log(self.paired), unpaired) - _log_normal(source.points)
        return Belief(self.given, (source, target), np.maximum(columns, 0), mass, paired, log_odds, fits)

    def noise(self, source: Cloud, target: Cloud) -> tuple[float, float]:
        """The slack, and the factor on all covariances, under which the believed pairs are likeliest."""
        size, rows = source.points.shape[1], np.arange(0, len(source), 1 + len(source) // 2000)
        some = source.some(rows)
        mass, options = (self.mass[rows] + 1e-9) / (self.mass[rows] + 1e-9).sum(), []
        for slack in _SLACKS:
            separations = some.separations(target, self.columns[rows], slack)
            variance = float((mass * separations[0]).sum()) / size + 1e-9
            for _ in range(8):
                trust = mass / (_FREEDOM + separations[0] / variance)
                variance = max(float((trust * separations[0]).sum() / trust.sum()) / size, _LEAST_VARIANCE)
            options.append((float((mass * _log_density(separations, variance, size)).sum()), slack, variance))
        return max(options)[1:]


def _log_crowding(distances: np.ndarray, variance: float, size: int) -> np.ndarray:
    """The density of targets about each source is that in the ball that holds its candidates."""
    radius = np.maximum(distances[:, -1], math.sqrt(variance) * 1e-3)
    ball = size / 2 * math.log(math.pi) - math.lgamma(size / 2 + 1) + size * np.log(radius)
    return math.log(distances.shape[1]) - ball


def _log_normal(points: np.ndarray) -> np.ndarray:
    """The density of each point under their own normal, without which likelihoods would depend on the frame."""
    centred = points - points.mean(0, dtype=float)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(points))
    variances = np.maximum(variances, 1e-6)
    return -((centred @ axes) ** 2 / variances + np.log(2 * np.pi * variances)).sum(1) / 2


def _fits(mass: np.ndarray, logits: np.ndarray, unpaired: np.ndarray) -> np.ndarray:
    """Each source's expected log likelihood, with the entropy of its chances."""
    rest = np.maximum(1 - mass.sum(1), 0)
    return (mass * logits + entr(mass)).sum(1) + rest * unpaired + entr(rest)


def _marginals(
    columns: np.ndarray, logits: np.ndarray, elsewhere: np.ndarray, targets: int, exclusion: float
) -> np.ndarray:
    """Each pair's chance under one-to-one matchings, by the fractional Bethe approximation.

    Sinkhorn alone lets a pair compete with itself, and so understates it: it takes the root of the odds of a swap.
    Where targets are to spare there are few swaps, and `exclusion` should be small.
    """
    nothing, weights = (
        (np.empty((len(columns), 0), F), np.empty((targets, 0), F)),
        (np.ones(len(columns)), np.ones(targets)),
    )
    scaling, corrected = np.ones(targets), logits.astype(F)
    for _ in range(1 + _CORRECTIONS):
        mass = project_candidates(columns, corrected, nothing, elsewhere, weights, scaling, _SINKHORN_STEPS)
        corrected = (logits - exclusion * np.log(np.maximum(1 - mass, 1e-3))).astype(F)
    return mass


def _log_density(separations: np.ndarray, variance: float, size: int) -> np.ndarray:
    squares, volumes = separations
    power = (_FREEDOM + size) / 2
    constant = math.lgamma(power) - math.lgamma(_FREEDOM / 2) - size / 2 * math.log(_FREEDOM * math.pi * variance)
    return constant - volumes / 2 - power * np.log1p(squares / (_FREEDOM * variance))
