"""What the items' features say about pairs, with weights that follow from how well they predict likely pairs.

A source's features pick its partner with the chance softmax(-sharpness * distance), or else, with some share, say
nothing. The distance weighs each column by its correlation over the likely pairs.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from scipy.special import logsumexp

F = np.float32

CELL_BYTES = 32
"""For each feature of each item: the table as it was given, and working copies."""
PROPOSED = 4
"""Candidates that features add to those of a source."""
_SEARCHED = 16
"""Those are sought in this many principal axes, beyond which a tree is no help."""
_OUTLYING = 10.0
"""Values are cut off at this many typical deviations from the median, so that a few cannot set a column's scale."""
_SHARPNESSES = np.geomspace(0.25, 1024, 13)
_SILENT_SHARES = 0.01, 0.1, 0.5
_GAINS = 3.0, 8.0
"""The log likelihood that features must gain to count at all, which useless ones seldom do, and to count in full."""
_FITTED = 512
"""Sources that the sharpness is fitted on."""
_BYSTANDERS = 128
"""Targets that stand for all those that are not candidates."""
_BLOCK_CELLS = 2**16


@dataclass(frozen=True, eq=False)
class Features:
    """A row for each source and for each target, with the same columns."""

    source: np.ndarray
    target: np.ndarray

    @classmethod
    def of(cls, source: np.ndarray, target: np.ndarray) -> Features:
        return cls(_tamed(source), _tamed(target))

    @cached_property
    def nearest(self) -> np.ndarray:
        """For each source, the targets with the closest features."""
        x, y = self.source, self.target
        if x.shape[1] > _SEARCHED:
            sketch = np.random.default_rng(0).standard_normal((len(y), _SEARCHED), F)
            axes = np.linalg.qr(x.T @ (x @ (y.T @ sketch)))[0]
            x, y = x @ axes, y @ axes
        return KDTree(y).query(x, range(1, min(PROPOSED, len(y)) + 1), eps=0.5)[1].astype(np.int32)

    def agreement(self, partners: np.ndarray) -> float:
        """A quick measure of how well the features bear out these partners."""
        return float((np.maximum((self.source * self.target[partners]).mean(0), 0) ** 2).sum())

    def log_odds(self, columns: np.ndarray, chances: np.ndarray) -> np.ndarray:
        """For each of the candidates, whose chances owe nothing to the features. A column of -1 is none."""
        metric, (n, m) = _Metric.of(self, columns, chances), (len(self.source), len(self.target))
        rows = np.arange(0, n, 1 + n // _FITTED)
        gain, sharpness, silent = _fitted(*metric.distances(rows, columns[rows]), chances[rows], m)
        if not (weight := np.interp(gain, _GAINS, (0, 1))):
            return np.zeros(columns.shape, F)
        blocks = np.array_split(np.arange(n), 1 + n * _BYSTANDERS // _BLOCK_CELLS)
        ratios = [_ratios(*metric.distances(rows, columns[rows]), sharpness, m) for rows in blocks]
        return (weight * _against_neighbours(silent + (1 - silent) * np.concatenate(ratios))).astype(F)


@dataclass(frozen=True, eq=False)
class _Metric:
    source: np.ndarray
    target: np.ndarray
    weights: np.ndarray
    """Of the columns, for the even sources and for the odd ones. Each half's are fitted on the other half."""

    @classmethod
    def of(cls, features: Features, columns: np.ndarray, chances: np.ndarray) -> _Metric:
        columns, chances = np.maximum(columns, 0), (chances + 1e-9).astype(F)
        x = _standard(features.source, chances.sum(1))
        y = _standard(features.target, np.bincount(columns.ravel(), chances.ravel(), len(features.target)))
        products = x * sum(chances[:, [c]] * y[columns[:, c]] for c in range(columns.shape[1]))
        halves = [products[half::2].sum(0) / (chances[half::2].sum() + 1e-9) for half in (1, 0)]
        explained = np.clip(halves, 0, 1) ** 2
        # No column counts for more than 20 middling ones, since the likely pairs are too few to show that.
        weights = explained / (1.05 - explained) + 1e-9
        return cls(x, y, (weights / weights.sum(1, keepdims=True)).astype(F))

    def distances(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From some sources to their candidates, and to the bystanders. Infinity stands for no pair."""
        x, weights, m = self.source[rows], self.weights[rows % 2], len(self.target)
        own = np.column_stack([(weights * (x - self.target[column]) ** 2).sum(1) for column in columns.T])
        bystanders = np.arange(0, m, 1 + m // _BYSTANDERS)
        y = self.target[bystanders]
        others = (weights * x**2).sum(1, keepdims=True) - 2 * (weights * x) @ y.T + weights @ (y**2).T
        listed = (columns[:, :, None] == bystanders).any(1)
        return np.where(columns >= 0, own, np.inf), np.where(listed, np.inf, others)


def _fitted(own: np.ndarray, others: np.ndarray, chances: np.ndarray, targets: int) -> tuple[float, float, float]:
    """The log likelihood that is gained, with the sharpness and the silent share that gain most."""
    options = []
    for sharpness in _SHARPNESSES:
        surplus = (chances * (_ratios(own, others, sharpness, targets) - 1)).sum(1)
        options += [(np.log1p((1 - silent) * surplus).sum(), sharpness, silent) for silent in _SILENT_SHARES]
    return max(options)


def _ratios(own: np.ndarray, others: np.ndarray, sharpness: float, targets: int) -> np.ndarray:
    """How much likelier the features make each candidate than a target at random."""
    rest = (targets - np.isfinite(own).sum(1, keepdims=True)) / np.maximum(np.isfinite(others).sum(1, keepdims=True), 1)
    logits = np.hstack([-sharpness * own, np.log(rest + 1e-300) - sharpness * others])
    return targets * np.exp(logits[:, : own.shape[1]] - logsumexp(logits, axis=1, keepdims=True))


def _against_neighbours(ratios: np.ndarray) -> np.ndarray:
    """Features that all candidates share, as those that follow the place do, are no sign that one is the partner."""
    runners_up = (ratios.sum(1, keepdims=True) - ratios.max(1, keepdims=True)) / max(ratios.shape[1] - 1, 1)
    return np.log(ratios / np.maximum(runners_up, 1.0))


def _tamed(table: np.ndarray) -> np.ndarray:
    tamed = np.empty(table.shape, F)
    for at, column in enumerate(table.T):
        deviations = column.astype(float) - np.median(column)
        typical = np.median(abs(deviations[deviations != 0])) if deviations.any() else 1.0
        tamed[:, at] = np.clip(deviations / typical, -_OUTLYING, _OUTLYING)
    return _standard(tamed, np.ones(len(table)))


def _standard(table: np.ndarray, weights: np.ndarray) -> np.ndarray:
    weights = (weights / weights.sum()).astype(F)
    centred = table - weights @ table
    return centred / np.sqrt(weights @ centred**2 + F(1e-6))
