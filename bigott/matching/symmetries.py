"""Other ways round in which two superposed clouds fit about as well: mirror images, turns and shifts."""

import math
from heapq import nlargest
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from bigott.matching.clouds import Cloud
from bigott.matching.clues import Clues
from bigott.matching.poses import closer, flips, nearest_turns
from bigott.matching.rivals import MOST_RIVALS

_LEAST_VARIANCE = 4.0
"""In units of the noise. Turning an axis that holds less changes no partner that was sure."""
_PROBES = 64
_TURNS = 64
_HINTED_TURNS = 16
_FAVOURED = MOST_RIVALS // 3
"""Where more poses fit than can be tried, each kind of clue picks so many."""
_ROUND = 0.4
"""Axes are turned into each other while the logarithms of their variances differ by about this much or less."""
_HEATS = (2, 32), (4, 12), (6, 0)
"""The steps of each heat, and how many of the best poses go on even if they fit worse than the one that is held."""
_WORSE = 5.0
"""The standard errors by which a pose has to fit worse to count as worse."""
_COMPOSED = 8
"""Two symmetries make a third. So many of the best are joined to each, to find those that no start came near."""
_APART = 1.5
"""Poses are the same unless they move a point by this many times its noise, on average."""


class _Poses(NamedTuple):
    """Each takes a point x to x @ turn + shift."""

    turns: np.ndarray
    shifts: np.ndarray

    @classmethod
    def joined(cls, *parts: _Poses) -> _Poses:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def some(self, which: Any) -> _Poses:
        return _Poses(self.turns[which], self.shifts[which])

    def moved(self, points: np.ndarray) -> np.ndarray:
        return points @ self.turns + self.shifts

    def then(self, others: _Poses) -> _Poses:
        """Each, followed by each of the others."""
        turns, shifts = self.turns[:, None] @ others.turns, self.shifts[:, None] @ others.turns + others.shifts
        return _Poses(np.concatenate(turns), np.concatenate(shifts))

    def distinct(self, probes: np.ndarray) -> _Poses:
        """The first of each group that takes the probes to the same places."""
        flat, kept = self.moved(probes).reshape(len(self.turns), -1), [0]
        squares = (flat**2).sum(1)
        apart = squares[:, None] + squares - 2 * flat @ flat.T > _APART**2 * flat.shape[1]
        for at in range(1, len(flat)):
            if apart[at, kept].all():
                kept.append(at)
        return self.some(kept)


def other_guesses(source: Cloud, target: Cloud, clues: Clues, rng: np.random.Generator) -> list[np.ndarray]:
    """For each other pose that is worth a trial, each source's nearest target."""
    x, y, variances = _on_main_axes(source, target)
    goal, probes, size = Cloud(y, target.spreads), rng.permutation(x)[:_PROBES], len(variances)
    held = _Poses(np.eye(size)[None], np.zeros((1, 1, size)))
    starts = _Poses.joined(held, *(_hinted(x, y, hint, rng) for hint in clues.hints), _symmetric(variances, y, rng))
    poses = _survivors(starts, probes, goal)
    if len(poses.turns) > 1:
        poses = _survivors(poses.some(slice(_COMPOSED)).then(poses), probes, goal)
    poses = poses.some(slice(1, None))
    for hint in clues.hints:
        poses = _hinted_first(poses, x[hint >= 0], y[hint[hint >= 0]])
    guesses = (goal.nearest(x @ turn + shift, 1)[1][:, 0] for turn, shift in zip(*poses, strict=True))
    if clues.features is None:
        return list(islice(guesses, MOST_RIVALS))
    return [*islice(guesses, MOST_RIVALS - _FAVOURED), *nlargest(_FAVOURED, guesses, key=clues.features.agreement)]


def _survivors(poses: _Poses, probes: np.ndarray, goal: Cloud) -> _Poses:
    """After iterated closest points: the first pose, and then from the best down those that are not worse than it."""
    for steps, spared in _HEATS:
        turns, shifts = poses.distinct(probes)
        for _ in range(steps):
            turns, shifts, misfits = closer(probes, goal, turns, shifts)
        order = np.append(0, 1 + np.argsort(misfits[1:].mean(1)))
        gaps = misfits[order] - misfits[0]
        level = gaps.mean(1) <= _WORSE * gaps.std(1) / math.sqrt(len(probes))
        poses = _Poses(turns, shifts).some(order[level | (np.arange(len(order)) < spared)])
    return poses.distinct(probes)


def _on_main_axes(source: Cloud, target: Cloud) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Both clouds' points about the source's centre, on its axes that hold more than noise; and their variances."""
    centre = source.points.mean(0, dtype=float)
    x, y = source.points - centre, target.points - centre
    variances, axes = np.linalg.eigh(x.T @ x / len(x))
    main = np.argsort(-variances)[: max(1, (variances > _LEAST_VARIANCE).sum())]
    return x @ axes[:, main], y @ axes[:, main], variances[main] + 1e-12


def _symmetric(variances: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> _Poses:
    """A symmetry keeps the covariance. Where the target is wider, the source may also fit elsewhere within it."""
    size, logarithms = len(variances), np.log(variances)
    mixing = abs(logarithms[:, None] - logarithms) < _ROUND
    drawn = nearest_turns(rng.standard_normal((_TURNS, size, size)) * mixing)
    mirrors = np.eye(size) - 2 * np.eye(size)[:, None] * np.eye(size)
    turns = np.concatenate([flips(size, 1.0), mirrors, drawn])
    room = np.sqrt(np.maximum(y.var(0) - variances, 0))
    shifts = y.mean(0) + room * rng.uniform(-1, 1, (_TURNS, 1, size))
    return _Poses.joined(_Poses(turns, np.zeros((len(turns), 1, size))), _Poses(drawn, shifts))


def _hinted(x: np.ndarray, y: np.ndarray, hint: np.ndarray, rng: np.random.Generator) -> _Poses:
    """Turns about the centres that bring the hinted pairs together, and are random where those leave them open."""
    size, centre = x.shape[1], y.mean(0)
    pull = x[hint >= 0].T @ (y[hint[hint >= 0]] - centre)
    noise = rng.standard_normal((_HINTED_TURNS, size, size)) * (0.02 * np.linalg.norm(pull) + 1e-9)
    return _Poses(nearest_turns(pull + noise), np.tile(centre, (_HINTED_TURNS, 1, 1)))


def _hinted_first(poses: _Poses, starts: np.ndarray, ends: np.ndarray) -> _Poses:
    """Those that take `starts` nearest to `ends` go to the front, so that they are among those that are tried."""
    step = 1 + len(starts) // _PROBES
    misfits = np.linalg.norm(poses.moved(starts[::step]) - ends[::step], axis=2).mean(1)
    best = np.argsort(misfits)[:_FAVOURED]
    return poses.some(np.append(best, np.delete(np.arange(len(misfits)), best)))
