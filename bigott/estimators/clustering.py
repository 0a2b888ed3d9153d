"""Clusters of items that are known only through triplet comparisons."""

import os
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin

from bigott.errors import DataError
from bigott.estimators.conventions import checked_clusters, ids_of, reported, runtime_of, to_cluster
from bigott.methods.barycenter.members import FREE, polytope_to
from bigott.methods.clustering.triplets import TripletSearch, spare_clusters
from bigott.reading.triplets import from_triplets
from bigott.storage.opening import tensor_of
from bigott.tensors.base import Tensor


class TripletClustering(ClusterMixin, BaseEstimator):
    """Clusters from answers of the form "i is closer to j than to k", as the plan to an "aaa" barycenter.

    Parameters
    ----------
    n_clusters
        How many clusters to find.
    proportions
        The clusters' relative sizes, in the order of their labels, or None to learn them.
    memory, client, device, checkpoint, progress
        As in `bigott.align`.

    Attributes
    ----------
    labels_, ids_
        Each item's cluster, and its id.
    proportions_
        Each cluster's share of the items.
    barycenter_
        At [a, b, c], the mean of the tensor over anchors in cluster a and options in clusters b and c.
    status_
        Why the fit ended: "converged", "max_iterations" or "interrupted".
    """

    def __init__(
        self,
        n_clusters: int = 3,
        *,
        proportions: Any = None,
        random_state: Any = 0,
        memory: int | str | None = None,
        client: Any = None,
        device: str = "auto",
        checkpoint: Any = None,
        progress: bool | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.proportions = proportions
        self.random_state = random_state
        self.memory = memory
        self.client = client
        self.device = device
        self.checkpoint = checkpoint
        self.progress = progress

    def fit(self, X: Any, y: Any = None) -> Self:
        """X is a tensor, the path of a store, or rows that `bigott.from_triplets` takes, with any responses in y."""
        runtime = runtime_of(self, X if isinstance(X, Tensor | str | os.PathLike) else None)
        tensor = _triplets(X, y, runtime.resources.budget)
        count = checked_clusters(self.n_clusters, tensor.shape[0], "items")

        def pose() -> TripletSearch:
            inputs = to_cluster(runtime, tensor, "aaa", {"a": spare_clusters(count, tensor.shape[0])})
            proportions = FREE if self.proportions is None else self.proportions
            return TripletSearch(inputs, polytope_to(tensor, "aaa", "a", count, proportions))

        clusters = runtime.solve(pose)
        self.labels_, self.barycenter_, self.status_ = clusters.labels[0], clusters.means, reported(clusters.status)
        self.ids_ = ids_of(tensor, "aaa")[0]
        self.proportions_ = np.bincount(self.labels_, minlength=count) / len(self.labels_)
        return self

    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        return self.fit(X, y).labels_


def _triplets(data: Any, responses: Any, budget: int) -> Tensor:
    cube = isinstance(data, np.ndarray) and data.ndim == 3
    if not (cube or isinstance(data, Tensor | str | os.PathLike)):
        return from_triplets(data, responses, memory=budget)
    if responses is not None:
        raise DataError("A tensor already holds its responses. Leave y out, or give rows of triplets.")
    tensor = tensor_of(data, "tensor of triplets", budget)
    if tensor.shape != tensor.shape[:1] * 3:
        raise DataError(f"A tensor of triplets has shape (n, n, n), not {tensor.shape}. Ingest with kind='triplets'.")
    return tensor
