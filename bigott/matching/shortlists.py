"""The few targets that could be each source's partner, from what every pair costs."""

from __future__ import annotations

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
        costs = _Weighted([term.costs for term in terms], weights)
        barred, owners = allowed.barred, owners_of(partners, len(allowed.targets))
        taken = np.flatnonzero(owners >= 0)
        paid = costs.at(owners[taken], taken)
        rebates = np.full(len(owners), np.median(paid) if len(paid) else 0.0)
        rebates[taken] = paid
        prices = np.where(allowed.targets, -rebates / 2, np.inf), np.zeros(len(owners))
        rankings = (ExactCosts(barred.shape, (table,)) + barred for table in (costs, _Swaps(costs, partners, owners)))
        lists = [ranking.cheapest(np.zeros(len(partners)), prices, _EACH_WAY, rng) for ranking in rankings]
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


@dataclass(frozen=True, eq=False)
class _Weighted(Table):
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
        return _Weighted([term.transposed() for term in self.terms], self.weights)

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
        raise TypeError("Swaps are only ranked.")


def owners_of(partners: np.ndarray, targets: int) -> np.ndarray:
    """For each target, the source that has it, or -1."""
    owners, rows = np.full(targets, -1), np.flatnonzero(partners >= 0)
    owners[partners[rows]] = rows
    return owners
