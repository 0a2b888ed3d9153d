"""Two graphs whose nodes are to be paired, and all else that is given about them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from bigott.kernels.sweep import Side
from bigott.kernels.threads import over_rows
from bigott.matching.links import Graph
from bigott.matching.profiles import profiles
from bigott.plans.ragged import entries_at, padded_greatest, row_numbers

F = np.float32

HINTS = 4
"""How many candidates a source gets from its features, or from costs."""
_DIMENSIONS = 64
"""Random vectors in so many are about at right angles."""
_HELD_SHARE, _LEAST_HELD, _MOST_HELD = 0.25, 25, 2000
"""The known pairs that are held out to weigh the clues: a share of them, if that is enough to go by."""


@dataclass(frozen=True, eq=False)
class Network:
    graphs: Sequence[Graph]
    groups: Sequence[np.ndarray]
    """For each side and node, the number of its plan, or -1 if it is to have no partner."""
    features: Sequence[np.ndarray]
    known: np.ndarray
    """For each source, its known partner or -1."""
    costs: csr_array | None = None
    """What each of some pairs costs beyond an ordinary one, in rough nats. Infinity forbids it."""
    seed: int = 0

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.groups[0]), len(self.groups[1])

    @cached_property
    def sides(self) -> list[Side]:
        degrees = (graph.links.degrees + 1.0 for graph in self.graphs)
        levels = [np.log(own / own.mean()).astype(F) for own in degrees]
        links = [graph.links for graph in self.graphs]
        blank = [np.empty((length, 0), F) for length in self.shape]
        return list(
            map(Side, links, self.groups, levels, profiles(self.graphs), self.features, blank, blank, strict=True)
        )

    @cached_property
    def directions(self) -> np.ndarray:
        """A random vector for each target."""
        return np.random.default_rng(self.seed).random((self.shape[1], _DIMENSIONS), F) - F(0.5)

    @cached_property
    def held(self) -> np.ndarray:
        """The sources whose known partners are kept back at first."""
        rows = np.random.default_rng(self.seed).permutation(np.flatnonzero(self.known >= 0))
        count = min(int(_HELD_SHARE * len(rows)), _MOST_HELD)
        return np.sort(rows[: count * (count >= _LEAST_HELD)])

    @cached_property
    def hints(self) -> np.ndarray:
        """For each source: its cheapest targets, and then those with the nearest features."""
        hints = np.full((self.shape[0], 0), -1, np.int32)
        if self.costs is not None:
            columns, savings = padded_greatest(
                row_numbers(self.costs), self.costs.indices, -self.costs.data, (self.shape[0], HINTS)
            )
            hints = np.where(savings > 0, columns, -1)
        return np.hstack([hints, self.nearest(self.features, HINTS)[1]]) if self.features[0].size else hints

    @cached_property
    def all_hints(self) -> np.ndarray:
        """The same, and the targets with the nearest profiles. Only those lead into parts that no link reaches."""
        return np.hstack([self.hints, self.nearest([side.profiles for side in self.sides], HINTS)[1]])

    def nearest(self, points: Sequence[np.ndarray], count: int) -> tuple[np.ndarray, np.ndarray]:
        """For each source, the distances and numbers of the nearest targets in its group. -1 is none."""
        distances, columns = np.full((self.shape[0], count), np.inf, F), np.full((self.shape[0], count), -1, np.int32)
        for group in range(self.groups[0].max() + 1):
            rows, targets = (np.flatnonzero(own == group) for own in self.groups)
            distances[rows], places = _nearest(points[0][rows], points[1][targets], count)
            columns[rows] = np.append(targets, -1)[places]
        return distances, columns

    def costs_of(self, columns: np.ndarray) -> np.ndarray:
        costs = np.zeros(columns.shape, F)
        if self.costs is not None:
            costs[columns >= 0] = entries_at(self.costs, np.nonzero(columns >= 0)[0], columns[columns >= 0])
        return costs


def _nearest(source: np.ndarray, target: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    from scipy.spatial import KDTree

    tree = KDTree(target, balanced_tree=False)
    parts = over_rows(lambda rows: tree.query(source[rows], range(1, count + 1), eps=1), len(source), 1e4 * len(source))
    return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])
