"""The chance that each source item is each of a few target items."""

from __future__ import annotations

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
