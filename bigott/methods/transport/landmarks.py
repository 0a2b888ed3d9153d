"""Points that are spread evenly over two spaces, as a problem small enough for dense plans."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from bigott.execution.passes import Passes
from bigott.kernels.neighbours import far_apart
from bigott.matching.frames.frame import Pairs
from bigott.matching.frames.spaces import Spaces, without
from bigott.methods.transport.posing import plan_transport
from bigott.methods.transport.setting import Options, Setting
from bigott.methods.transport.spacing import CORE
from bigott.planning.resources import Resources
from bigott.plans.base import Plan
from bigott.plans.ragged import row_numbers
from bigott.problem.checks import make_problem
from bigott.problem.terms import Term
from bigott.tensors.dense import DenseTensor

_POOL = 8
"""Landmarks are picked among so many times their number, drawn at random. Among all points, outliers would win."""
_KNOWN = CORE // 4


class Landmarks(NamedTuple):
    items: list[np.ndarray]
    """Each side's, of which the first are known pairs."""
    distances: list[np.ndarray]
    known: int
    seed: int

    @classmethod
    def of(cls, spaces: Spaces, related: bool, rng: np.random.Generator) -> Landmarks:
        """`related` says that the coordinates came from distances, which their squared distances then give back."""
        known = spaces.known.some(rng.permutation(np.unique(spaces.known.targets, return_index=True)[1])[:_KNOWN])
        count, items, distances = min(CORE, *map(len, spaces.seen)) - len(known.sources), [], []
        for side, (scores, spreads) in enumerate(spaces.spectra):
            pool = rng.permutation(without(spaces.seen[side], known[side]))[: _POOL * CORE]
            steps = (spreads / spreads[0]).astype(np.float32)
            items.append(np.append(known[side], pool[far_apart(scores[pool] * steps, count, 0)]))
            apart = cdist(*[scores[items[-1]] * steps] * 2, "sqeuclidean" if related else "euclidean")
            distances.append(apart / (apart.mean() or 1.0) + 1)
        return cls(items, distances, len(known.sources), int(rng.integers(2**31)))

    def setting(self, resources: Resources, passes: Passes) -> Setting:
        source, target = map(DenseTensor, self.distances)
        known = {"a": np.arange(self.known).repeat(2).reshape(-1, 2)}
        problem = make_problem([Term(source, target, "aa")], seed=self.seed, known=known)
        return Setting(problem, plan_transport(problem, resources), passes, Options(self.seed))

    def pairs(self, plan: Plan) -> Pairs:
        entries = plan.to_sparse()
        weights = entries.data / entries.data.max()
        return Pairs(self.items[0][row_numbers(entries)], self.items[1][entries.indices], weights)
