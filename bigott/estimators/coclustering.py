"""Clusters along every axis of a matrix or tensor at once."""

from itertools import repeat
from string import ascii_lowercase
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from bigott.engine.method import Job
from bigott.errors import DataError, ProblemError
from bigott.estimators.conventions import checked_clusters, ids_of, reported, runtime_of, to_cluster
from bigott.methods.clustering.ccot import Ccot, CcotGw
from bigott.methods.clustering.coclusters import BlockSearch, surplus
from bigott.methods.clustering.labels import Clusters
from bigott.storage.opening import tensor_of
from bigott.tensors.base import Tensor

_SCALING_METHODS: dict[str, Any] = {"ccot": Ccot, "ccot-gw": CcotGw}


class CoClustering(BaseEstimator):
    """Partitions each axis so that the cells of each block are alike.

    Parameters
    ----------
    n_clusters
        One number for all axes, or one for each. None, for all or for some, finds the number.
    method
        "barycenter", for any order; or, for matrices, "ccot" or "ccot-gw" (Laclau et al., 2017).
    memory, client, device, checkpoint, progress
        As in `bigott.align`.

    Attributes
    ----------
    labels_, ids_
        For each axis, its items' clusters and their ids. `row_labels_` and `column_labels_` are the first two labels.
    n_clusters_
        For each axis, how many clusters it has.
    barycenter_
        The mean of each block.
    status_
        Why the fit ended: "converged", "max_iterations" or "interrupted".
    """

    def __init__(
        self,
        n_clusters: Any = None,
        *,
        method: str = "barycenter",
        random_state: Any = 0,
        memory: int | str | None = None,
        client: Any = None,
        device: str = "auto",
        checkpoint: Any = None,
        progress: bool | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.method = method
        self.random_state = random_state
        self.memory = memory
        self.client = client
        self.device = device
        self.checkpoint = checkpoint
        self.progress = progress

    def fit(self, X: Any, y: None = None) -> Self:
        """X is anything that `bigott.align` takes. Missing entries of a sparse one are zeros."""
        runtime = runtime_of(self, X)
        tensor = tensor_of(X, "matrix", runtime.resources.budget)
        self._check_method(tensor)
        axes, counts, scaling = ascii_lowercase[: tensor.order], self._counts(tensor), _SCALING_METHODS.get(self.method)
        sizes = dict(zip(axes, map(surplus, counts, tensor.shape, repeat(tensor.order)), strict=False))

        def pose() -> Job[Any, Clusters]:
            inputs = to_cluster(runtime, tensor, axes, sizes, scaling.reserved(tensor.shape) if scaling else 0)
            return scaling(inputs, counts) if scaling else BlockSearch(inputs, counts, runtime.resources)

        clusters = runtime.solve(pose)
        self.labels_, self.barycenter_, self.status_ = clusters.labels, clusters.means, reported(clusters.status)
        self.ids_ = ids_of(tensor, axes)
        self.row_labels_, self.column_labels_ = self.labels_[:2]
        self.n_clusters_ = self.barycenter_.shape
        return self

    def _check_method(self, tensor: Tensor) -> None:
        if self.method not in ("barycenter", *_SCALING_METHODS):
            raise ProblemError(f"method={self.method!r} must be 'barycenter', 'ccot' or 'ccot-gw'.")
        if tensor.order < 2:
            raise DataError(f"Co-clustering needs two or more axes, but the input has shape {tensor.shape}.")
        if tensor.order > 2 and self.method in _SCALING_METHODS:
            raise ProblemError(f"method={self.method!r} needs a matrix, not shape {tensor.shape}. Use 'barycenter'.")

    def _counts(self, tensor: Tensor) -> list[int | None]:
        counts = list(self.n_clusters) if np.ndim(self.n_clusters) else [self.n_clusters] * tensor.order
        if len(counts) != tensor.order:
            raise ProblemError(
                f"n_clusters={self.n_clusters!r} must have an entry for each of the {tensor.order} axes."
            )
        return [
            None if count is None else checked_clusters(count, length, f"items on axis {axis}")
            for axis, (count, length) in enumerate(zip(counts, tensor.shape, strict=True))
        ]
