"""From scaling vectors to clusters: cut each sorted vector at its jumps, and let the vectors vote."""

from collections.abc import Sequence

import numpy as np

_MOST_CLUSTERS = 32
_JUMP = 3.5
"""A gap is a jump if it is this many times the spread of the values on either side."""
_QUORUM = 3
"""How many vectors must cut alike for their clusters to count."""


def cut_at_jumps(values: np.ndarray, count: int | None) -> np.ndarray:
    """Cut at the widest gaps, and close those that the spread beside them explains, or all but `count` - 1."""
    order = np.argsort(values)
    ranked = values[order] - values.mean()
    gaps, rounding = np.diff(ranked), 1e-6 * abs(values).max() + 1e-300
    most = max(min(_MOST_CLUSTERS, len(values) // 3), 2 * (count or 0))
    bounds = np.concatenate([[0], np.sort(np.argsort(-gaps)[:most]) + 1, [len(values)]])
    running = np.cumsum(np.pad([ranked, ranked**2], ((0, 0), (1, 0))), axis=1)
    while len(bounds) - 1 > (count or 1):
        sizes, (sums, squares) = np.diff(bounds), np.diff(running[:, bounds])
        scatter = np.maximum(squares - sums**2 / sizes, 0)
        spreads = np.sqrt(np.maximum(scatter / sizes, scatter.sum() / len(values))) + rounding
        heights = gaps[bounds[1:-1] - 1] / np.maximum(spreads[:-1], spreads[1:])
        heights /= 1 + 2 / np.minimum(sizes[:-1], sizes[1:])  # A lone value far out is more likely noise.
        if count is None and heights.min() > _JUMP:
            break
        bounds = np.delete(bounds, 1 + heights.argmin())
    labels = np.empty(len(values), int)
    labels[order] = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
    return labels


def vote(partitions: Sequence[np.ndarray]) -> np.ndarray:
    """The finest partition that a quorum shares, with each item where most of those put it.

    Two clusters can have the same scaling by chance, which hides a jump, but chance seldom makes the same false one.
    """
    renamed = [[_renamed(other, own) for other in partitions if other.max() == own.max()] for own in partitions]
    agreeing = [
        [other for other in others if (other == own).mean() > 0.98 and len(np.unique(other)) == own.max() + 1]
        for own, others in zip(partitions, renamed, strict=True)
    ]
    chosen = max(agreeing, key=lambda group: (group[0].max() if len(group) >= _QUORUM else -1, len(group)))
    votes = np.zeros((len(chosen[0]), chosen[0].max() + 1), np.int16)
    for labels in chosen:
        votes[np.arange(len(labels)), labels] += 1
    return np.unique(votes.argmax(1), return_inverse=True)[1]


def _renamed(labels: np.ndarray, reference: np.ndarray) -> np.ndarray:
    count = reference.max() + 1
    return np.bincount(labels * count + reference, minlength=count**2).reshape(count, count).argmax(1)[labels]
