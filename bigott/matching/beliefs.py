"""The chance that each source item is each of a few target items, by expectation maximisation.

A source either has a partner, whose point differs from its own by a Student's t with the pair's covariance, or has
none and lies wherever targets lie. The share that has one and the size of the differences are fitted with the frame.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bigott.kernels.selection import project_candidates
from bigott.matching.clouds import Cloud, superpose

F = np.float32

Evidence = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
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

    def chances_of(self, targets: np.ndarray, sources: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The chance of each of `targets` for each source in turn, or for the given ones."""
        return (self.mass[sources] * (self.columns[sources] == targets[:, None])).sum(1)

    def change_from(self, before: Belief) -> float:
        """How much the chances of the likeliest partners have moved, on average."""
        columns, chances = self.likeliest
        return float(abs(chances - before.chances_of(columns)).mean())

    def updated(self, evidence: Evidence | None = None) -> Belief:
        source, target = superpose(*self.given, self.columns, self.mass)
        (n, size), m = source.points.shape, len(target)
        slack, variance = self._noise(source, target)
        distances, columns = target.nearest(source.points, min(CANDIDATES, m))
        columns, extra = evidence(columns) if evidence else (columns, 0.0)
        logits = _log_density(source.separations(target, np.maximum(columns, 0), slack), variance, size)
        # The density of targets about each source is that in the ball that holds its candidates.
        radius = np.maximum(distances[:, -1], math.sqrt(variance * (1 + slack)) * 1e-3)
        ball = size / 2 * math.log(math.pi) - math.lgamma(size / 2 + 1) + size * np.log(radius)
        # A source without a partner leaves one more target without one, which is unlikely where few are to spare.
        spare = 1 - self.paired * n / m
        elsewhere = math.log((1 - self.paired) / self.paired * spare * distances.shape[1]) - ball
        mass = _marginals(columns, logits + extra, elsewhere, m, _EXCLUSION * (self.paired * n / m) ** 2)
        paired = min(max(mass.sum() / n, 0.02), 1 - 0.5 / min(n, 500))
        return Belief(self.given, (source, target), np.maximum(columns, 0), mass, paired)

    def _noise(self, source: Cloud, target: Cloud) -> tuple[float, float]:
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
