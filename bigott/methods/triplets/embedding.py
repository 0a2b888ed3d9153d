"""An ordinal embedding whose dimension, sharpness and share of careless answers are chosen by held-out answers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from bigott.execution.passes import Passes
from bigott.kernels.lanes import WIDTH
from bigott.kernels.ordinal import add_gradient, margins, padded_points
from bigott.methods.triplets.descent import minimise
from bigott.methods.triplets.studies import Study
from bigott.tensors.base import Tensor
from bigott.tensors.chunk import Chunk

F = np.float32

_FIRST_PENALTY, _FIRST_SPREAD = 1.0, 0.2
_DIMENSIONS = 32, 24, 20, 16, 12, 10, 8, 6, 5, 4, 3, 2, 1
MOST_RELAXINGS = 8
_LAPSES = 0.005, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4
_STEPS = 40
_TOLERANCE = 0.015
"""The gain in log likelihood, for each coordinate, below which steps are not worth their passes."""
NOTICEABLE = 2.0
"""A smaller change in the held-out log likelihood decides nothing."""
_WORTH_WIDENING = 0.015
"""Dimensions are doubled again only if the last doubling gained this share of the fit."""


class Embedding(NamedTuple):
    points: np.ndarray
    """Centred, along their principal axes, and padded with zeros for the kernels."""
    dimensions: int
    penalty: float = _FIRST_PENALTY
    """The precision of a normal prior on each coordinate."""
    lapse: float = 0.05
    scale: float = 1.0
    """What margins are multiplied by to predict new answers best."""
    fit: float = -np.inf
    """The held-out answers' log likelihood, less that of guessing."""
    fits: np.ndarray = np.zeros(0)
    """Its part from each answer."""

    @property
    def coordinates(self) -> np.ndarray:
        return self.points[:, : self.dimensions]

    def behind(self, other: Embedding) -> float:
        """By how many standard errors the other predicts better."""
        return (other.fit - self.fit) / (float(np.linalg.norm(other.fits - self.fits)) + 1e-6)


@dataclass(frozen=True)
class Embedder:
    study: Study
    most_dimensions: int
    rng: np.random.Generator

    def on_sample(self) -> Embedding:
        return self.shaped(Embedding(np.zeros((self.study.items, 0), F), 0), None)

    def wider(self, best: Embedding, passes: Passes) -> Embedding | None:
        """With the next number of dimensions, if all training answers clearly bear that out."""
        more = [number for number in _DIMENSIONS if best.dimensions < number <= self.most_dimensions]
        wider = self.fitted(self._widened(best, min(more)), passes) if more else None
        return wider if wider and best.behind(wider) >= 2 else None

    def on_whole(self, start: Embedding, passes: Passes) -> Embedding:
        """Take in the held-out answers too, once they have made their choices."""
        return self._descended(start, self.study.whole, passes)

    def shaped(self, start: Embedding, passes: Passes | None) -> Embedding:
        """Spare dimensions let points pass each other, so the fit starts wide and is cut down."""
        start = self.fitted(self._widened(start, max(start.dimensions, WIDTH)), passes)
        best = self._cut(self.relaxed_once(start, passes)[0], passes)
        while best.dimensions == best.points.shape[1] <= min(self.most_dimensions, self.study.items / 3) / 2:
            wider = self.fitted(self._widened(best, 2 * best.dimensions), passes)
            if best.behind(wider) < 1:
                break
            best, worth = self._cut(wider, passes), wider.fit > (1 + _WORTH_WIDENING) * best.fit
            if not worth:
                break
        return self._relaxed(best, passes)

    def _widened(self, start: Embedding, dimensions: int) -> Embedding:
        points = self.rng.standard_normal((self.study.items, dimensions), F) * F(_FIRST_SPREAD)
        points[:, : start.dimensions] = start.coordinates
        return start._replace(points=padded_points(points), dimensions=dimensions)

    def relaxed_once(self, best: Embedding, passes: Passes | None) -> tuple[Embedding, bool]:
        """Weaken the prior, which sharpens the predictions. Also says whether they got noticeably better."""
        growth = min(max(best.scale, 1.4), 2.5)
        start = best._replace(points=best.points * F(growth), penalty=best.penalty / (2 * growth**2))
        trial = self.fitted(start, passes)
        return trial if trial.fit > best.fit else best, trial.fit - best.fit >= NOTICEABLE

    def _relaxed(self, best: Embedding, passes: Passes | None) -> Embedding:
        for _ in range(MOST_RELAXINGS):
            best, better = self.relaxed_once(best, passes)
            if not better:
                break
        return best

    def fitted(self, start: Embedding, passes: Passes | None) -> Embedding:
        """Fit the sample, or with `passes` all training answers."""
        if passes is None:
            return self._judged(self._descended(start, self.study.sample, Passes()))
        # Taking the held-out answers' part off again is cheaper than filtering every chunk in every pass.
        return self._judged(self._descended(start, self.study.whole, passes, [self.study.held_out]))

    def _descended(self, start: Embedding, answers: Tensor, passes: Passes, less: Sequence[Chunk] = ()) -> Embedding:
        def loss(points: np.ndarray) -> tuple[float, np.ndarray]:
            likelihood = partial(_likelihood, points, start.lapse, self.study.vote)
            losses, gradients = zip(*passes.run([(answers, likelihood)])[0], strict=True)
            (excess, slope), prior = likelihood(less), F(start.penalty) * points
            return sum(losses) - excess + 0.5 * float(np.vdot(prior, points)), sum(gradients, prior - slope)

        answered = self.study.counts * (answers.nnz / self.study.sample.nnz)
        scales = (1 / (start.penalty + 0.02 * answered)).astype(F)[:, None]
        points = minimise(loss, start.points, scales, _STEPS, _TOLERANCE * len(scales) * start.dimensions)
        return start._replace(points=_principal(points, start.dimensions))

    def _cut(self, wide: Embedding, passes: Passes | None) -> Embedding:
        """Drop the last axes and fit again until that clearly harms. Keep the fewest that are about as good as any."""
        best = trial = kept = wide
        for dimensions in (number for number in _DIMENSIONS if number < wide.dimensions):
            points = padded_points(trial.points[:, :dimensions])
            trial = self.fitted(trial._replace(points=points, dimensions=dimensions), passes)
            best = trial if trial.fit > best.fit else best
            if trial.behind(best) > 3:
                break
            kept = trial if trial.behind(best) < 0.5 else kept
        return kept

    def _judged(self, embedding: Embedding) -> Embedding:
        """With the scale and the lapse that suit the held-out answers, found by climbing a grid."""
        held_out = self.study.held_out
        signed = margins(embedding.points, held_out.indices) * np.sign(held_out.values).astype(F)
        weights, lapses = (abs(held_out.values) / self.study.vote).astype(F), np.array(_LAPSES, F)[:, None]

        def at(scale: float) -> Embedding:
            fits = np.log(1 + (1 - 2 * lapses) * np.tanh(signed * F(scale / 2)))
            row = int((fits @ weights).argmax())
            return embedding._replace(
                scale=scale, lapse=_LAPSES[row], fit=float(fits[row] @ weights), fits=fits[row] * weights
            )

        best = at(embedding.scale)
        for factor in 1.2, 1 / 1.2:
            while 0.02 < best.scale * factor < 5 and (trial := at(best.scale * factor)).fit > best.fit:
                best = trial
        return best


def _likelihood(points: np.ndarray, lapse: float, vote: float, chunks: Iterable[Chunk]) -> tuple[float, np.ndarray]:
    loss, gradient = 0.0, np.zeros_like(points)
    for chunk in chunks:
        loss += add_gradient(points, chunk.indices, chunk.values, vote, lapse, gradient)
    return loss, gradient


def _principal(points: np.ndarray, dimensions: int) -> np.ndarray:
    centred = points[:, :dimensions] - points[:, :dimensions].mean(0, dtype=float)
    return padded_points(centred @ np.linalg.eigh(centred.T @ centred)[1][:, ::-1])
