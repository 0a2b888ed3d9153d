"""Shortening and mixing the chances of candidates."""

from collections.abc import Iterable
from functools import reduce

import numpy as np

from bigott.matching.chances import Chances

F = np.float32

_LISTED = 16
"""The candidates of each source that a mixture keeps."""


def likeliest(candidates: Chances, count: int) -> Chances:
    return Chances(candidates.columns[:, :count].astype(np.int32), candidates.chances[:, :count].astype(F))


def mixture(weights: Iterable[np.ndarray | float], parts: Iterable[Chances]) -> Chances:
    """The weighted sum, with a weight for each part or for each of its rows. No target is given away more than once."""
    weighted = (
        Chances(columns, chances * np.reshape(weight, (-1, 1)))
        for weight, (columns, chances) in zip(weights, parts, strict=True)
    )
    columns, chances = reduce(_added, weighted)
    held = np.bincount(columns.ravel() + 1, chances.ravel())
    return likeliest(Chances.ranked(columns, chances / np.maximum(held[columns + 1], 1)), _LISTED)


def _added(first: Chances, second: Chances) -> Chances:
    same = first.columns[:, :, None] == second.columns[:, None]
    new = ~same.any(1)
    columns = np.hstack([first.columns, np.where(new, second.columns, -1)])
    chances = np.hstack([first.chances + np.einsum("icd,id->ic", same, second.chances), second.chances * new])
    return likeliest(Chances.ranked(columns, chances), _LISTED)
