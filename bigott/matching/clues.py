"""What is known about the items beside their relations: pairs that are given, and features."""

from dataclasses import dataclass

import numpy as np

from bigott.matching.beliefs import Belief, Evidence, Geometry
from bigott.matching.chances import Chances
from bigott.matching.features import Features

F = np.float32

_CERTAIN = 150.0
"""Log odds that outweigh any misfit."""
_TOLERATED = 2.0
"""A known pair may fit worse than the median pair by this many standard deviations, and say nothing against a pose."""
_MOST_DOUBT = 10.0
"""The log odds against a pose from one known pair, which may be a mistake."""


@dataclass(frozen=True, eq=False)
class Clues:
    known: np.ndarray
    """For each source, its known target or -1."""
    features: Features | None = None

    @property
    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The known sources, and their targets."""
        rows = np.flatnonzero(self.known >= 0)
        return rows, self.known[rows]

    @property
    def hints(self) -> list[np.ndarray]:
        """Partners to take a pose from, where -1 is none."""
        known = [self.known] if (self.known >= 0).any() else []
        return known + ([self.features.nearest[:, 0]] if self.features else [])

    def beside(self, other: Evidence | None = None) -> Evidence:
        """The evidence of the clues, added to any other."""

        def evidence(columns: np.ndarray, geometry: Geometry) -> tuple[np.ndarray, np.ndarray]:
            if self.features:
                columns = _with_more(columns, self.features.nearest)
            columns, log_odds = other(columns, geometry) if other else (columns, np.zeros(columns.shape, F))
            columns = self._respected(columns)
            if self.features:
                log_odds = log_odds + self.features.log_odds(columns, self._certain(columns, geometry(columns)))
            return columns, np.where(self.known[:, None] >= 0, F(_CERTAIN), log_odds)

        return evidence

    def _respected(self, columns: np.ndarray) -> np.ndarray:
        """A known source has one candidate, which no other source has."""
        rows, targets = self.pairs
        columns = np.where(np.isin(columns, targets), -1, columns)
        columns[rows] = -1
        columns[rows, 0] = targets
        return columns

    def _certain(self, columns: np.ndarray, chances: np.ndarray) -> np.ndarray:
        return np.where(columns < 0, 0, np.where(self.known[:, None] >= 0, 1, chances))

    def with_certainty(self, candidates: Chances) -> Chances:
        """The chances, where known pairs are certain."""
        columns = self._respected(candidates.columns)
        return Chances.ranked(columns, self._certain(columns, candidates.chances))

    def weighed(self, belief: Belief) -> tuple[list[np.ndarray], float]:
        """A belief's evidence from the geometry and from the features, and the log odds that known pairs give it."""
        assert belief.fits is not None
        assert belief.log_odds is not None
        free = self.known < 0
        evidence = [belief.fits[free], (belief.mass * belief.log_odds).sum(1)[free]]
        usual = belief.fits[free] if free.any() else belief.fits
        shortfalls = np.median(usual) - _TOLERATED * usual.std() - belief.fits[~free]
        return evidence, -float(np.clip(shortfalls, 0, _MOST_DOUBT).sum())


def with_known(partners: np.ndarray, known: np.ndarray, targets: int) -> np.ndarray:
    """The partners with the known pairs in place. Sources that lose theirs get targets that are left."""
    partners = np.where(known >= 0, known, np.where(np.isin(partners, known), -1, partners))
    displaced = np.flatnonzero(partners < 0)
    partners[displaced] = np.setdiff1d(np.arange(targets), partners)[: len(displaced)]
    return partners


def _with_more(columns: np.ndarray, more: np.ndarray) -> np.ndarray:
    listed = (more[:, :, None] == columns[:, None]).any(2)
    return np.hstack([columns, np.where(listed, -1, more)])
