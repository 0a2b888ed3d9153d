"""What every way to co-cluster has in common: it ends at labels for each axis, and the means of their blocks."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bigott.engine.method import Job
from bigott.engine.state import State
from bigott.methods.barycenter.members import Inputs
from bigott.methods.clustering.labels import Clusters, plans_of


class CoClusteringJob[W](Job[W, Clusters]):
    def __init__(self, inputs: Inputs, counts: Sequence[int | None]) -> None:
        """`counts` has the number of clusters of each axis, or None where it is to be found."""
        self.inputs, self.tensors, self.counts = inputs, inputs.tensors, counts

    def labels_so_far(self, state: State[W]) -> list[np.ndarray] | None:
        return None

    def clusters(self, labels: list[np.ndarray], status: str, tame_means: np.ndarray | None = None) -> Clusters:
        inputs, plans = self.inputs, plans_of(self.inputs.members[0], labels)
        if inputs.tame is not inputs.members:
            return Clusters(labels, inputs.exact.tensor(plans), status)
        return Clusters(labels, inputs.means.fitted(plans, "a").tensor if tame_means is None else tame_means, status)

    def salvage(self, state: State[W]) -> Clusters:
        """Before there are any clusters, each axis is one."""
        found = self.labels_so_far(state) or [np.zeros(length, int) for length in self.tensors[0].shape]
        labels = [np.unique(own, return_inverse=True)[1] for own in found]
        means = self.inputs.hurried_means(plans_of(self.inputs.members[0], labels), None)
        return Clusters(labels, means, "interrupted")

    def constants(self) -> Sequence[Any]:
        return self.inputs.constants()

    def identity(self) -> dict[str, Any]:
        return {"problem": list(self.counts), "options": [self.inputs.seed]}
