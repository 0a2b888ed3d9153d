"""The few targets that could be each source's partner, from what every pair costs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bigott.kernels.placement import like, placed
from bigott.plans.exact import ExactCosts, Rows, Table

_EACH_WAY = 16
"""How many targets a source gets from each of two rankings."""
_PROBES = 8
"""How many of a source's cheapest swaps show how firmly it holds its target."""
_LEAST_OVERLAP = 0.25
"""Among fewer pairs than this share of those that there can be, all may be close by luck."""
_DRAWS = 4
"""How often a source draws again if its target was taken."""
_LEAST_LEFT = 0.02
"""A source whose free targets have less chance than this stays single in a draw."""


@dataclass(frozen=True, eq=False)
class Allowed:
    """The items that are still to be paired, and the pairs of them that are forbidden."""

    sources: np.ndarray
    targets: np.ndarray
    forbidden: csr_array | None = None

    @property
    def most_pairs(self) -> int:
        return int(min(self.sources.sum(), self.targets.sum()))

    @cached_property
    def barred(self) -> ExactCosts:
        shape = len(self.sources), len(self.targets)
        if self.forbidden is None:
            return ExactCosts(shape)
        pairs = self.forbidden.nonzero()
        return ExactCosts(shape, entries=csr_array((np.full(len(pairs[0]), np.inf), pairs), shape=shape))

    def cheapest(self, costs: Table, prices: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """For each source, the allowed targets of least cost plus price."""
        ranking = ExactCosts(self.barred.shape, (costs,)) + self.barred
        return ranking.cheapest(np.zeros(len(self.sources)), (prices, np.zeros(len(prices))), count, rng)


class Evidence(NamedTuple):
    """What one term charges for each pair."""

    costs: ExactCosts
    bias: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None
    """By how much the costs of some pairs are too high. It hardly changes the order of a source's rivals."""

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self.costs.at(rows, columns) - (self.bias(rows, columns) if self.bias else 0.0)


@dataclass(frozen=True, eq=False)
class Shortlist:
    terms: Sequence[Evidence]
    allowed: Allowed
    columns: np.ndarray
    """Each source's candidates. -1 is none."""

    @classmethod
    def of(
        cls,
        terms: Sequence[Evidence],
        weights: np.ndarray,
        partners: np.ndarray,
        allowed: Allowed,
        rng: np.random.Generator,
    ) -> Shortlist:
        """For each source: its partner, its cheapest targets, and those of its cheapest swaps.

        What a swap costs does not depend on what whole rows or columns cost, as they do where the sides' units differ.
        """
        costs = Weighted([term.costs for term in terms], weights)
        owners = owners_of(partners, len(allowed.targets))
        taken = np.flatnonzero(owners >= 0)
        paid = costs.at(owners[taken], taken)
        rebates = np.full(len(owners), np.median(paid) if len(paid) else 0.0)
        rebates[taken] = paid
        prices, swaps = np.where(allowed.targets, -rebates / 2, np.inf), _Swaps(costs, partners, owners)
        # Targets that are cheap to part from their sources would fill all lists, and leave the others no rival.
        rivals = allowed.cheapest(swaps, prices, _PROBES, rng)[owners[taken]]
        rows, places = np.nonzero(rivals >= 0)
        charged = swaps.at(owners[taken][rows], rivals[rows, places]) + prices[rivals[rows, places]] - paid[rows] / 2
        levelled = prices.copy()
        levelled[taken] -= np.bincount(rows, charged, len(taken)) / _PROBES
        lists = allowed.cheapest(costs, prices, _EACH_WAY, rng), allowed.cheapest(swaps, levelled, _EACH_WAY, rng)
        columns = np.sort(np.column_stack([partners, *lists]), axis=1)
        columns[:, 1:][columns[:, 1:] == columns[:, :-1]] = -1
        columns[~allowed.sources] = -1
        columns = -np.sort(-columns, axis=1)
        return cls(terms, allowed, columns[:, : max(1, (columns >= 0).sum(1).max())].copy())

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.allowed.sources), len(self.allowed.targets)

    def places(self, partners: np.ndarray) -> np.ndarray:
        """Where a matching's pairs are on the lists."""
        return (self.columns == partners[:, None]) & (self.columns >= 0)

    @cached_property
    def values(self) -> np.ndarray:
        """What each term charges for each listed pair, and 0 where a list has run out."""
        values, listed = np.zeros((len(self.terms), *self.columns.shape)), self.columns >= 0
        values[:, listed] = self.at(np.nonzero(listed)[0], self.columns[listed])
        return values

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """What each term charges for any pairs."""
        return np.array([term.at(rows, columns) for term in self.terms])

    def sureness(self, chances: np.ndarray) -> float:
        """The mean chance of a source's likeliest target, given that it has one."""
        return float(chances.max(1).sum() / max(chances.sum(), _LEAST_OVERLAP * self.allowed.most_pairs, 1))

    def support(self, chances: np.ndarray, partners: np.ndarray) -> float:
        """How many of a matching's pairs can be expected to be right, as a share of the most that there can be."""
        return float(chances[self.places(partners)].sum() / max(self.allowed.most_pairs, 1))

    def drawn(self, chances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A matching whose pairs come up about as often as their chances say."""
        partners, free = np.full(self.shape[0], -1), np.ones(self.shape[1], bool)
        rows = np.flatnonzero(rng.random(len(partners)) < chances.sum(1))
        for _ in range(_DRAWS):
            rows = rng.permutation(rows)
            running = np.cumsum(chances[rows] * free[self.columns[rows]], axis=1)
            hopeful = running[:, -1] > _LEAST_LEFT
            rows, running = rows[hopeful], running[hopeful]
            places = (running <= rng.random((len(rows), 1)) * running[:, -1:]).sum(1)
            wanted, first = np.unique(self.columns[rows, places], return_index=True)
            partners[rows[first]], free[wanted] = wanted, False
            rows = np.delete(rows, first)
        return partners


@dataclass(frozen=True, eq=False)
class Weighted(Table):
    """A weighted sum of the terms' costs."""

    terms: Sequence[ExactCosts]
    weights: np.ndarray

    @property
    def gpu(self) -> bool:
        return any(term.gpu for term in self.terms)

    @property
    def quick(self) -> bool:
        return all(term.quick for term in self.terms)

    def band(self, rows: Rows) -> np.ndarray:
        first, *others = (float(weight) * placed(term.band(rows), self.gpu) for weight, term in self._parts)
        return sum(others, first)

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return sum((weight * term.at(rows, columns) for weight, term in self._parts), np.zeros(len(rows)))

    def transposed(self) -> Table:
        return Weighted([term.transposed() for term in self.terms], self.weights)

    @property
    def _parts(self) -> list[tuple[float, ExactCosts]]:
        return list(zip(self.weights, self.terms, strict=True))


@dataclass(frozen=True, eq=False)
class _Swaps(Table):
    """The mean cost of a pair and of the pair that it would leave over. Without such a pair, its own cost."""

    costs: Table
    partners: np.ndarray
    owners: np.ndarray

    @property
    def gpu(self) -> bool:
        return self.costs.gpu

    @property
    def quick(self) -> bool:
        return self.costs.quick

    @cached_property
    def _turned(self) -> Table:
        return self.costs.transposed()

    def band(self, rows: Rows) -> np.ndarray:
        own, partners = self.costs.band(rows), self.partners[rows]
        left_over = self._turned.band(np.maximum(partners, 0)).take(like(np.maximum(self.owners, 0), own), 1)
        return own + like(np.outer(partners >= 0, self.owners >= 0), own) * (left_over - own) / 2

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        costs, both = self.costs.at(rows, columns), (self.partners[rows] >= 0) & (self.owners[columns] >= 0)
        costs[both] = (costs[both] + self.costs.at(self.owners[columns[both]], self.partners[rows[both]])) / 2
        return costs


def owners_of(partners: np.ndarray, targets: int) -> np.ndarray:
    """For each target, the source that has it, or -1."""
    owners, rows = np.full(targets, -1), np.flatnonzero(partners >= 0)
    owners[partners[rows]] = rows
    return owners
