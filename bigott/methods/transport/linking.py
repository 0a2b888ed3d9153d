"""A problem as two graphs, whose nodes are the items of some plans, one plan after the other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np
from scipy.sparse import block_diag, csr_array

from bigott.kernels.threads import over_rows
from bigott.matching.chances import Chances
from bigott.matching.classes import classes
from bigott.matching.labels import label_chances
from bigott.matching.links import graph_of
from bigott.matching.network import Network
from bigott.methods.transport.setting import Setting
from bigott.methods.transport.signatures import by_features
from bigott.objectives.summands import TensorSummand
from bigott.plans.polytope import Polytope
from bigott.plans.ragged import from_padded
from bigott.problem.posed import PairCosts

F = np.float32

_FEATURE_SCALE = 0.5
"""Signatures are made for a start. As lasting evidence they count for less."""
_COST_NATS = 4.0
"""What a source's cheapest pair saves, on average, before the data say more."""
_CHEAPEST = 64
"""Of a dense matrix of costs, so many in each row count. The others are taken to be ordinary."""


@dataclass(frozen=True, eq=False)
class Linking:
    setting: Setting
    nodes: Sequence[str]

    @cached_property
    def _polytopes(self) -> list[Polytope]:
        return [self.setting.problem.polytopes[name] for name in self.nodes]

    @cached_property
    def _starts(self) -> list[list[int]]:
        """For each side, where each plan's items start, and where the last ones end."""
        return [[0, *accumulate(own.shape[side] for own in self._polytopes)] for side in (0, 1)]

    @cached_property
    def network(self) -> Network:
        terms = self.setting.problem.relational
        offsets = [dict(zip(self.nodes, starts, strict=False)) for starts in self._starts]
        graphs = [graph_of(terms, side, offsets[side], self._starts[side][-1]) for side in (0, 1)]
        groups = [
            np.concatenate([np.where(own.sides[side].weights > 0, at, -1) for at, own in enumerate(self._polytopes)])
            for side in (0, 1)
        ]
        known = self.joined({own.name: own.known_partners for own in self._polytopes})
        return Network(graphs, groups, self._features(), known, self._costs(), self.setting.options.seed)

    def joined(self, partners: Mapping[str, np.ndarray]) -> np.ndarray:
        """Each plan's partners as those of the nodes."""
        parts = zip(self.nodes, self._starts[1], strict=False)
        return np.concatenate([np.where(partners[name] >= 0, partners[name] + start, -1) for name, start in parts])

    def of_nodes(self, chances: Chances) -> dict[str, Chances]:
        """The nodes' chances by plan."""
        split = {}
        for at, name in enumerate(self.nodes):
            columns, own = (array[self._starts[0][at] : self._starts[0][at + 1]] for array in chances)
            split[name] = Chances(np.where(columns >= 0, columns - self._starts[1][at], -1), own)
        return split

    def by_plan(self, chances: Chances) -> dict[str, Chances]:
        """The same, and the chances that follow for the other free plans."""
        problem, split = self.setting.problem, self.of_nodes(chances.with_known(self.network.known))
        partners = {name: own.likely for name, own in split.items()}
        terms = problem.relational
        others = (name for name in problem.free if name not in split and any(name in term.axes for term in terms))
        return split | {name: label_chances(terms, name, partners) for name in others}

    def classes(self) -> dict[str, list[np.ndarray]]:
        """By plan, a class for each source and for each target. Nothing tells the items of a class apart."""
        sides = [np.split(classes(self.network, side), starts[1:-1]) for side, starts in enumerate(self._starts)]
        return {name: [source, target] for name, source, target in zip(self.nodes, *sides, strict=True)}

    def _features(self) -> list[np.ndarray]:
        described = [
            (self.nodes.index(name), signatures[:2])
            for summand in self.setting.objective.tame.summands
            if isinstance(summand, TensorSummand) and summand.term.linear and set(summand.degrees) & set(self.nodes)
            for name, signatures in by_features(summand.operands).items()
        ]
        sides = []
        for side, starts in enumerate(self._starts):
            padded = (np.pad(own[side], [(starts[at], starts[-1] - starts[at + 1]), (0, 0)]) for at, own in described)
            sides.append(np.hstack([np.empty((starts[-1], 0), F), *padded]) * F(_FEATURE_SCALE))
        return sides

    def _costs(self) -> csr_array | None:
        terms = [term for term in self.setting.problem.terms if isinstance(term, PairCosts) and term.name in self.nodes]
        if not terms and all(own.forbidden is None for own in self._polytopes):
            return None
        blocks = []
        for polytope in self._polytopes:
            costs = sum((_in_nats(term) for term in terms if term.name == polytope.name), csr_array(polytope.shape))
            blocks.append(costs if polytope.forbidden is None else costs + np.inf * polytope.forbidden)
        costs = csr_array(block_diag(blocks))
        costs.eliminate_zeros()
        return costs


def _in_nats(term: PairCosts) -> csr_array:
    matrix = _cheapest(term.matrix) if isinstance(term.matrix, np.ndarray) else term.matrix
    extremes = abs(matrix).max(axis=1).data
    return matrix * (_COST_NATS * np.sign(term.weight or 1) / extremes.mean() if extremes.any() else 0.0)


def _cheapest(matrix: np.ndarray) -> csr_array:
    """What each row's cheapest pairs save beside the next."""
    count = min(_CHEAPEST, matrix.shape[1] - 1)

    def listed(rows: slice) -> list[np.ndarray]:
        return [np.argpartition(row, count)[: count + 1].copy() for row in matrix[rows]]

    columns = np.concatenate(over_rows(listed, len(matrix), matrix.size))
    costs = np.take_along_axis(matrix, columns, 1).astype(float)
    return from_padded(columns, costs - costs[:, -1:], costs < costs[:, -1:], matrix.shape[1])
