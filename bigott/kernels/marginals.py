"""The chance of each candidate pair among all partial matchings, by belief propagation (Bethe's approximation)."""

import numpy as np

from bigott.kernels.compiler import inline, kernel

F = np.float32

_HIGHEST = 300.0
"""Log odds are cut here, so that a product of two stays within float64."""
_MOST_PASSES = 200
_HOPELESS = 12.0
"""A source that would lose so many nats by a swap is taken to stay."""


def marginals(
    columns: np.ndarray, log_odds: np.ndarray, targets: int, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """A matching weighs the product of its pairs' odds, so an item that stays single weighs 1. -1 is no candidate.

    Returns each pair's chance, and the chance that no other source would take its target. It stops once the share
    `tolerance` of the chances is beyond what targets can hold, and cuts that share off.
    """
    odds = np.exp(np.minimum(log_odds, _HIGHEST), where=columns >= 0, out=np.zeros(columns.shape), dtype=float)
    chances, free = np.empty(columns.shape, F), np.ones(columns.shape)
    _propagate(np.maximum(columns, 0), odds, targets, tolerance, chances, free)
    return chances, free


@kernel
def with_swaps(columns: np.ndarray, log_odds: np.ndarray, chances: np.ndarray, targets: int) -> np.ndarray:
    """Raise the chances of two sources trading their likely partners, where each lists the other's.

    Propagation is blind to the shortest cycles: of two near twins it takes the likelier for certain.
    """
    chances = chances.copy()
    places, owners, held = np.zeros(len(columns), np.int64), np.full(targets, -1), np.zeros(len(columns), F)
    for i in range(len(columns)):
        places[i] = np.argmax(chances[i])
        held[i] = chances[i, places[i]]
        if held[i] > 0.5:
            owners[columns[i, places[i]]] = i
    for i in range(len(columns)):
        if held[i] <= 0.5:
            continue
        own, whole, raised = columns[i, places[i]], chances[i].sum(), chances[i].sum()
        for c in range(columns.shape[1]):
            margin = log_odds[i, places[i]] - log_odds[i, c]
            rival = owners[columns[i, c]] if columns[i, c] >= 0 and margin < _HOPELESS else -1
            for back in range(columns.shape[1] if rival >= 0 and rival != i else 0):
                if columns[rival, back] == own:
                    margin += log_odds[rival, places[rival]] - log_odds[rival, back]
                    more = max(min(held[i], held[rival]) * np.exp(-max(margin, 0)) - chances[i, c], 0)
                    chances[i, c], raised = chances[i, c] + more, raised + more
        for c in range(columns.shape[1]):
            chances[i, c] *= whole / raised
    return chances


@kernel
def _propagate(
    columns: np.ndarray, odds: np.ndarray, targets: int, tolerance: float, chances: np.ndarray, free: np.ndarray
) -> None:
    bids, top, rest, held = np.zeros(columns.shape), np.zeros(targets), np.ones(targets), np.zeros(targets)
    for done in range(_MOST_PASSES):
        before, rest_before = top.copy(), rest.copy()
        top[:], rest[:], held[:] = 0, 1, 0
        for i in range(len(columns)):
            best, others = 0.0, 1.0
            for c in range(columns.shape[1]):
                k = np.uint32(columns[i, c])
                free[i, c] = 1 / _without(before[k], rest_before[k], bids[i, c])
                best, others = _with(best, others, odds[i, c] * free[i, c])
            whole = 1 / (best + others)
            for c in range(columns.shape[1]):
                k, own = np.uint32(columns[i, c]), odds[i, c] * free[i, c]
                bids[i, c], chances[i, c] = odds[i, c] / _without(best, others, own), own * whole
                top[k], rest[k] = _with(top[k], rest[k], bids[i, c])
                held[k] += own * whole
        if done > 1 and np.maximum(held - 1, 0).sum() <= tolerance * held.sum():
            break
    for i in range(len(columns)):
        for c in range(columns.shape[1]):
            chances[i, c] /= max(held[columns[i, c]], 1.0)


@inline
def _with(top: float, rest: float, term: float) -> tuple[float, float]:
    """A sum is kept as its largest term and the rest, which is at least 1, since taking that term off would cancel."""
    return max(top, term), rest + min(top, term)


@inline
def _without(top: float, rest: float, term: float) -> float:
    return rest if term >= top else top + max(rest - term, 1.0)
