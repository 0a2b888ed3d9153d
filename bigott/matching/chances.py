"""The chance that each source item is each of a few target items."""

from typing import NamedTuple

import numpy as np


class Chances(NamedTuple):
    """`chances[i, c]` is the chance that source i is target `columns[i, c]`. The likeliest come first, and -1 is none.

    What a row lacks of 1 is the chance that the source has no partner, or one that is not listed.
    """

    columns: np.ndarray
    chances: np.ndarray

    @classmethod
    def ranked(cls, columns: np.ndarray, chances: np.ndarray) -> Chances:
        order = np.argsort(np.where(columns >= 0, -chances, 1), axis=1, kind="stable")
        return cls(np.take_along_axis(columns, order, 1), np.take_along_axis(chances, order, 1))

    @classmethod
    def of(cls, partners: np.ndarray) -> Chances:
        """Certainty of each partner."""
        return cls(partners.astype(np.int32)[:, None], (partners >= 0).astype(np.float32)[:, None])

    @property
    def likely(self) -> np.ndarray:
        """Each source's partner if that is likelier than not, and else -1."""
        return np.where(self.chances[:, 0] > 0.5, self.columns[:, 0], -1)

    def with_known(self, known: np.ndarray) -> Chances:
        """`known` has a partner or -1 for each source."""
        columns, chances, rows = self.columns.copy(), self.chances.copy(), np.flatnonzero(known >= 0)
        columns[rows], chances[rows] = -1, 0
        columns[rows, 0], chances[rows, 0] = known[rows], 1
        return Chances(columns, chances)

    def at(self, targets: np.ndarray, sources: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The chance of each of `targets` for each source in turn, or for the given ones."""
        return (self.chances[sources] * (self.columns[sources] == targets[:, None])).sum(1) * (targets >= 0)
