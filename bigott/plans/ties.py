"""The order in which equally good items are taken. It comes from the seed, so their numbering decides nothing."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

Orders = tuple[np.ndarray, np.ndarray]

_STREAM = 0x7135
"""Keeps the orders apart from what the same seed draws elsewhere, as in the user's own shuffling of the data."""


def tie_generator(seed: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(_STREAM,)))


@lru_cache(maxsize=4)
def tie_orders(seed: int, shape: tuple[int, int]) -> Orders:
    """A permutation of the rows, and one of the columns."""
    rng = tie_generator(seed)
    return rng.permutation(shape[0]), rng.permutation(shape[1])
