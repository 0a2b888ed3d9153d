"""The best-connected nodes of two graphs, as a problem small enough for dense plans.

It goes by links alone, so that it can show how far features and costs are to be trusted.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from bigott.execution.passes import Passes
from bigott.matching.network import Network
from bigott.methods.transport.identification import CORE
from bigott.methods.transport.matches import heaviest
from bigott.methods.transport.posing import plan_transport
from bigott.methods.transport.setting import Options, Setting
from bigott.planning.budget import ShortfallError
from bigott.planning.resources import Resources
from bigott.plans.base import Plan
from bigott.problem.checks import make_problem
from bigott.problem.terms import Term
from bigott.tensors.convert import as_tensor

_LEAST_DEGREE, _LEAST_JOINED = 3.0, 0.5
"""Hubs with fewer links among themselves, or a smaller share in one piece, make small shapes that fit anywhere."""
_APART = 10.0
"""The distance between the features of nodes that belong to different plans."""


@dataclass(frozen=True, eq=False)
class Core:
    network: Network
    resources: Resources
    passes: Passes

    @cached_property
    def _hubs(self) -> list[np.ndarray]:
        rng, hubs = np.random.default_rng(self.network.seed), []
        for side in self.network.sides:
            nodes = rng.permutation(np.flatnonzero(side.groups >= 0))
            hubs.append(np.sort(nodes[np.argsort(-side.links.degrees[nodes], kind="stable")[:CORE]]))
        return hubs

    @cached_property
    def setting(self) -> Setting | None:
        """None if it could show nothing, or does not fit."""
        graphs, described = zip(*map(self._side, (0, 1)), strict=True)
        if not all(map(_hangs_together, graphs)):
            return None
        source, target, ours, theirs = map(as_tensor, graphs + described)
        terms = [Term(source, target, "aa"), Term(ours, theirs, "a:", weight=None)]
        problem = make_problem(terms, seed=self.network.seed)
        try:
            strategies = plan_transport(problem, self.resources)
        except ShortfallError:
            return None
        return Setting(problem, strategies, self.passes, Options(self.network.seed, restarts=0))

    def _side(self, number: int) -> tuple[csr_array, np.ndarray]:
        side, hubs = self.network.sides[number], self._hubs[number]
        links, shape = side.links, (len(side.groups),) * 2
        graph = csr_array((np.ones(len(links.ends), bool), links.ends, links.starts), shape=shape)[hubs][:, hubs]
        graph.sum_duplicates()
        return graph, np.column_stack([side.profiles[hubs], _APART * side.groups[hubs]])

    def suggested(self, plan: Plan) -> np.ndarray:
        """For each source node, its partner under the core's plan, or -1."""
        (sources, targets), (ours, theirs) = self._hubs, self.network.groups
        partners = np.full(len(ours), -1)
        partners[sources] = np.append(targets, -1)[heaviest(plan)]
        return np.where(ours == theirs[partners], partners, -1)


def _hangs_together(graph: csr_array) -> bool:
    from scipy.sparse.csgraph import connected_components

    largest = np.bincount(connected_components(graph, directed=False)[1]).max()
    return bool(graph.nnz >= _LEAST_DEGREE * graph.shape[0] and largest >= _LEAST_JOINED * graph.shape[0])
