"""Clusters of items that are known only through triplet comparisons."""

from __future__ import annotations

import os
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin

from bigott.api.barycenter import gathered
from bigott.api.inputs import tensor_of
from bigott.api.running import Runtime
from bigott.errors import DataError
from bigott.estimators.conventions import checked_clusters, generator
from bigott.reading.triplets import from_triplets
from bigott.solvers.barycenter_corners import labelled
from bigott.solvers.barycenter_fits import MeanFit
from bigott.solvers.barycenter_members import FREE, polytope_to, shared_loss, tamed_members
from bigott.solvers.clusters import with_sizes
from bigott.solvers.clusters_triplets import cluster_triplets, spare_clusters
from bigott.tensors.base import Tensor


class TripletClustering(ClusterMixin, BaseEstimator):
    """Clusters from answers of the form "i is closer to j than to k", as the plan to an "aaa" barycenter.

    Parameters
    ----------
    n_clusters
        How many clusters to find.
    proportions
        The clusters' relative sizes, in the order of their labels, or None to learn them.
    memory, client
        The budget, such as "2GB"; a `dask.distributed.Client` for stored triplets.

    Attributes
    ----------
    labels_, ids_
        Each item's cluster, and its id.
    proportions_
        Each cluster's share of the items.
    barycenter_
        At [a, b, c], the mean of the tensor over anchors in cluster a and options in clusters b and c.
    """

    def __init__(
        self,
        n_clusters: int = 3,
        *,
        proportions: Any = None,
        random_state: Any = 0,
        memory: int | str | None = None,
        client: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.proportions = proportions
        self.random_state = random_state
        self.memory = memory
        self.client = client

    def fit(self, X: Any, y: Any = None) -> Self:
        """X is a tensor, the path of a store, or rows that `bigott.from_triplets` takes, with any responses in y."""
        runtime, rng = Runtime.of(self.memory, self.client), generator(self.random_state)
        tensor = _triplets(X, y, runtime.resources.budget)
        count = checked_clusters(self.n_clusters, tensor.shape[0], "items")
        sizes = {"a": spare_clusters(count, tensor.shape[0])}
        with gathered([tensor], "aaa", sizes, runtime, proportions={"a": FREE}) as members:
            polytope = polytope_to(tensor, "aaa", "a", count, FREE if self.proportions is None else self.proportions)
            tame = tamed_members(members, shared_loss("square", [tensor]))
            self.labels_ = cluster_triplets(MeanFit(tame), polytope, rng)
            fit = with_sizes(MeanFit(members), {"a": count})
            self.barycenter_ = fit.look([{"a": labelled(fit.members[0].polytopes["a"], self.labels_)}], "a").tensor
        self.ids_ = polytope.source.names(np.arange(tensor.shape[0]))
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
