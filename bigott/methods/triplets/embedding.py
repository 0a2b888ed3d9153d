"""An ordinal embedding whose dimension, sharpness and share of careless answers are chosen by held-out answers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from bigott.execution.passes import Passes
from bigott.kernels.ordinal import add_gradient, margins, padded_points
from bigott.methods.triplets.descent import minimise
from bigott.methods.triplets.studies import Study
from bigott.objectives.workload import SCATTER
from bigott.tensors.base import Tensor
from bigott.tensors.chunk import Chunk

F = np.float32

_FIRST_PENALTY, _FIRST_SPREAD = 1.0, 0.2
_LAPSES = 0.005, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4
_STEPS = 40
_TOLERANCE = 0.015
"""The gain in log likelihood, for each coordinate, below which steps are not worth their passes."""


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

    @classmethod
    def blank(cls, items: int) -> Embedding:
        return cls(np.zeros((items, 0), F), 0)

    @property
    def coordinates(self) -> np.ndarray:
        return self.points[:, : self.dimensions]

    def behind(self, other: Embedding) -> float:
        """By how many standard errors the other predicts better."""
        return (other.fit - self.fit) / (float(np.linalg.norm(other.fits - self.fits)) + 1e-6)


@dataclass(frozen=True)
class Embedder:
    """Fits the sample, or with `passes` all training answers."""

    study: Study
    passes: Passes | None

    def widened(self, start: Embedding, dimensions: int, rng: np.random.Generator) -> Embedding:
        points = rng.standard_normal((self.study.items, dimensions), F) * F(_FIRST_SPREAD)
        points[:, : start.dimensions] = start.coordinates
        return self.fitted(start._replace(points=padded_points(points), dimensions=dimensions))

    def narrowed(self, start: Embedding, dimensions: int) -> Embedding:
        return self.fitted(start._replace(points=padded_points(start.points[:, :dimensions]), dimensions=dimensions))

    def relaxed(self, start: Embedding) -> Embedding:
        """With a weaker prior, which sharpens the predictions."""
        growth = min(max(start.scale, 1.4), 2.5)
        return self.fitted(start._replace(points=start.points * F(growth), penalty=start.penalty / (2 * growth**2)))

    def fitted(self, start: Embedding) -> Embedding:
        if self.passes is None:
            return self._judged(self._descended(start, self.study.sample, Passes()))
        # Taking the held-out answers' part off again is cheaper than filtering every chunk in every pass.
        return self._judged(self._descended(start, self.study.whole, self.passes, [self.study.held_out]))

    def on_whole(self, start: Embedding) -> Embedding:
        """Take in the held-out answers too, once they have made their choices."""
        return self._descended(start, self.study.whole, self.passes or Passes())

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


def fit_time(study: Study) -> float:
    """Nominal seconds for one fit of the sample, which takes about half of the steps that it may."""
    return _STEPS / 2 * SCATTER * study.sample.nnz


def _likelihood(points: np.ndarray, lapse: float, vote: float, chunks: Iterable[Chunk]) -> tuple[float, np.ndarray]:
    loss, gradient = 0.0, np.zeros_like(points)
    for chunk in chunks:
        loss += add_gradient(points, chunk.indices, chunk.values, vote, lapse, gradient)
    return loss, gradient


def _principal(points: np.ndarray, dimensions: int) -> np.ndarray:
    centred = points[:, :dimensions] - points[:, :dimensions].mean(0, dtype=float)
    return padded_points(centred @ np.linalg.eigh(centred.T @ centred)[1][:, ::-1])
