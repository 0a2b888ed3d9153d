"""The order in which equally good items are taken. It comes from the seed, so their numbering decides nothing."""

from functools import lru_cache

import numpy as np
from scipy.sparse import csr_array

from bigott.plans.ragged import entries_at

Orders = tuple[np.ndarray, np.ndarray]
Entries = tuple[np.ndarray, np.ndarray, np.ndarray]

_DEALS = 6
_STREAM = 0x7135
"""Keeps the orders apart from what the same seed draws elsewhere, as in the user's own shuffling of the data."""


def tie_generator(seed: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(_STREAM,)))


@lru_cache(maxsize=4)
def tie_orders(seed: int, shape: tuple[int, int]) -> Orders:
    """A permutation of the rows, and one of the columns."""
    rng = tie_generator(seed)
    return rng.permutation(shape[0]), rng.permutation(shape[1])


def paired_off(p: np.ndarray, q: np.ndarray, orders: Orders) -> Entries:
    """Pair off two marginals, each in its order."""
    if not (p.any() and q.any()):
        return np.empty(0, int), np.empty(0, int), np.empty(0)
    rows, columns = orders
    row_ends, column_ends = np.cumsum(p[rows]), np.cumsum(q[columns])
    ends = np.union1d(row_ends, column_ends)
    ends = ends[ends <= min(row_ends[-1], column_ends[-1])]
    mass = np.diff(ends, prepend=0.0)
    kept = mass > 1e-14 * ends[-1]
    return rows[np.searchsorted(row_ends, ends[kept])], columns[np.searchsorted(column_ends, ends[kept])], mass[kept]


def paired_around(p: np.ndarray, q: np.ndarray, avoided: csr_array | None, seed: int) -> Entries:
    """Pair off two marginals at random. Mass that lands on an entry of `avoided` is dealt again, a few times."""
    entries = paired_off(p, q, tie_orders(seed, (len(p), len(q))))
    if avoided is None:
        return entries
    rng = tie_generator(seed + 1)
    for _ in range(_DEALS):
        rows, columns, mass = entries
        if not (again := entries_at(avoided, rows, columns) != 0).any():
            break
        again[rng.integers(len(again), size=2 * again.sum())] = True
        orders = rng.permutation(again.sum()), rng.permutation(again.sum())
        first, second, dealt = paired_off(mass[again], mass[again], orders)
        entries = (
            np.append(rows[~again], rows[again][first]),
            np.append(columns[~again], columns[again][second]),
            np.append(mass[~again], dealt),
        )
    return entries
