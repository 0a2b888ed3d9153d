"""How exactly a study's answers place each of its items."""

from collections.abc import Iterable
from functools import partial, reduce

import numpy as np

from bigott.execution.passes import Passes
from bigott.kernels.ellipsoids import add_information
from bigott.kernels.ordinal import margins
from bigott.matching.clouds import Cloud
from bigott.methods.triplets.embedding import Embedding
from bigott.methods.triplets.studies import Study
from bigott.tensors.chunk import Chunk

F = np.float32


def cloud_of(study: Study, embedding: Embedding, passes: Passes) -> Cloud:
    """Each point's covariance is the inverse of the Fisher information that its answers hold."""
    job = study.training, partial(_information, embedding.points, embedding.dimensions, embedding.lapse, study.vote)
    information = reduce(np.add, passes.run([job])[0])
    prior = np.diag(1 / (embedding.coordinates.var(0) + F(1e-4)))
    return Cloud(np.ascontiguousarray(embedding.coordinates), np.linalg.inv(information + prior))


def _information(points: np.ndarray, dimensions: int, lapse: float, vote: float, chunks: Iterable[Chunk]) -> np.ndarray:
    information = np.zeros((len(points), dimensions, points.shape[1]), F)
    for chunk in chunks:
        leaning = np.tanh(margins(points, chunk.indices) / 2) ** 2
        weights = (1 - leaning) ** 2 / (1 - (1 - 2 * lapse) ** 2 * leaning) * (abs(chunk.values) / vote)
        add_information(points, chunk.indices, np.where(weights > 1e-3, weights, 0).astype(F), information)
    return information[:, :, :dimensions] * F((0.5 - lapse) ** 2)
