"""The temperature at which costs are log odds, from cycles of three neighbouring pairs.

Three sources can pass their partners on in two directions. Without noise both cost the same, so their difference is
noise alone, while their sum S says how far apart the three are. If cost / T is minus a log likelihood, the variance of
the difference is T * S. That holds for noise on each entry and on each item, in any number of dimensions, and
whatever whole rows or columns cost.
"""

import numpy as np

from bigott.matching.shortlists import Shortlist, owners_of

_CYCLES, _PER_SOURCE = 1000, 8
"""Enough to give a temperature within about 7%. Few sources have few cycles that differ."""
_LEAST_NOISE = 1e-4
"""The differences count as at least this share of the sums, so that exact data have a temperature too."""


def coldness(pairs: Shortlist, partners: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """1 / T for each term, or 0 if it shows nothing."""
    rows = _neighbours(pairs, partners, rng)
    if not len(rows):  # Too few items to show any noise.
        return np.array([1 / (_LEAST_NOISE**2 * (abs(values).max() or 1.0)) for values in pairs.values])
    return np.array([_coldness(*term) for term in zip(*_cycles(pairs, partners, rows), strict=True)])


def _coldness(sums: np.ndarray, differences: np.ndarray) -> float:
    if sums.sum() <= 0:
        return 0.0
    unit = abs(sums).mean()
    return float(sums.mean() / unit / max(np.mean((differences / unit) ** 2), _LEAST_NOISE**2) / unit)


def closeness(pairs: Shortlist, partners: np.ndarray, weights: np.ndarray, rng: np.random.Generator) -> float:
    """What cycles of neighbours cost, as a share of what any do: near 0 in few dimensions, and near 1 in many."""
    near = _neighbours(pairs, partners, rng)
    if not len(near):
        return 1.0
    anywhere = rng.choice(np.flatnonzero(partners >= 0), near.shape)
    least, usual = ((weights @ _cycles(pairs, partners, rows)[0]).sum() for rows in (near, anywhere))
    return float(least / usual) if 0 < least < usual else 1.0


def _neighbours(pairs: Shortlist, partners: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Threes of paired sources, whose partners are all on one list.

    The list's own source is left out, since its costs were chosen for being low.
    """
    owners = np.append(owners_of(partners, pairs.shape[1]), -1)[pairs.columns]
    owners[owners == np.arange(len(owners))[:, None]] = -1
    owners, counts = -np.sort(-owners, axis=1), (owners >= 0).sum(1)
    if (counts < 3).all():
        paired = np.flatnonzero(partners >= 0)
        return paired[None, :3] if len(paired) >= 3 else np.empty((0, 3), int)
    lists = rng.choice(np.flatnonzero(counts >= 3), min(_CYCLES, _PER_SOURCE * len(owners)))
    places = (rng.random((len(lists), 3)) * counts[lists, None]).astype(int)
    distinct = (places != np.roll(places, 1, axis=1)).all(1)
    return owners[lists[:, None], places][distinct]


def _cycles(pairs: Shortlist, partners: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each term and each three sources, the sum and the difference of what the two directions cost."""
    columns = np.array([np.roll(partners[rows], turn, axis=1) for turn in (0, 1, -1)])
    costs = pairs.at(np.tile(rows.ravel(), 3), columns.ravel()).reshape(len(pairs.terms), *columns.shape)
    stay, forth, back = costs.sum(3).swapaxes(0, 1)
    return forth + back - 2 * stay, forth - back
