"""Clusters along every axis of a matrix or tensor at once."""

from __future__ import annotations

from string import ascii_lowercase
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from bigott.api.barycenter import gathered
from bigott.api.inputs import tensor_of
from bigott.api.running import Runtime
from bigott.errors import DataError, ProblemError
from bigott.estimators.conventions import checked_clusters, generator, warn_if_unsettled
from bigott.solvers.barycenter_fits import MeanFit
from bigott.solvers.barycenter_members import FREE, shared_loss, tamed_members
from bigott.solvers.barycenter_search import SearchFit
from bigott.solvers.ccot import ccot, ccot_gw
from bigott.solvers.clusters import from_labels, labels_of
from bigott.solvers.coclusters import CoClusterer, surplus
from bigott.tensors.base import Tensor

_SCALING_METHODS = {"ccot": ccot, "ccot-gw": ccot_gw}


class CoClustering(BaseEstimator):
    """Partitions each axis so that the cells of each block are alike.

    Parameters
    ----------
    n_clusters
        One number for all axes, or one for each. None, for all or for some, finds the number.
    method
        "barycenter", for any order; or, for matrices, "ccot" or "ccot-gw" (Laclau et al., 2017).
    memory, client
        The budget, such as "2GB"; a `dask.distributed.Client` for a stored tensor.

    Attributes
    ----------
    labels_, ids_
        For each axis, its items' clusters and their ids. `row_labels_` and `column_labels_` are the first two labels.
    n_clusters_
        For each axis, how many clusters it has.
    barycenter_
        The mean of each block.
    """

    def __init__(
        self,
        n_clusters: Any = None,
        *,
        method: str = "barycenter",
        random_state: Any = 0,
        memory: int | str | None = None,
        client: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.method = method
        self.random_state = random_state
        self.memory = memory
        self.client = client

    def fit(self, X: Any, y: None = None) -> Self:
        """X is anything that `bigott.align` takes. Missing entries of a sparse one are zeros."""
        runtime, rng = Runtime.of(self.memory, self.client), generator(self.random_state)
        tensor = tensor_of(X, "matrix", runtime.resources.budget)
        self._check_method(tensor)
        axes = ascii_lowercase[: tensor.order]
        counts = dict(zip(axes, self._counts(tensor), strict=True))
        sizes = {
            name: surplus(counts[name], length, len(axes)) for name, length in zip(axes, tensor.shape, strict=True)
        }
        with gathered([tensor], axes, sizes, runtime, proportions=dict.fromkeys(axes, FREE)) as members:
            loss = shared_loss("square", [tensor])
            fit = MeanFit(tame := tamed_members(members, loss))
            if self.method in _SCALING_METHODS:
                method = _SCALING_METHODS[self.method]
                fit, plans = from_labels(fit, method(fit, list(counts.values()), runtime.resources.budget, rng))
                self.barycenter_ = fit.look(plans, axes[0]).tensor
            else:
                solution = CoClusterer(fit, counts, runtime.resources, rng).solve()
                warn_if_unsettled(solution)
                plans, self.barycenter_ = solution.plans, solution.tensor
            if tame is not members:
                self.barycenter_ = SearchFit(members, loss).tensor(plans)
        self.labels_ = [labels_of(plan) for plan in plans[0].values()]
        self.ids_ = [plan.source.names(np.arange(len(plan.source))) for plan in plans[0].values()]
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
