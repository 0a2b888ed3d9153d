"""A good plan for gains that are known only on some pairs. Every other pair gains a row's term plus a column's."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bigott.kernels.simplex import Basis, maximise
from bigott.plans.base import Plan
from bigott.plans.polytope import Polytope
from bigott.plans.ragged import entries_at
from bigott.plans.rounding import completed
from bigott.plans.ties import Entries, paired_off, tie_generator, tie_orders

_CUTS = 3
"""How often a partial plan is cut down to its mass. Each cut gives the next search the gain that a pair must beat."""

Terms = tuple[np.ndarray, np.ndarray]


class Choice(NamedTuple):
    entries: Entries
    """The free part, which is whole only if the plan is partial."""
    gained: float
    """Its inner product with the gain, less the terms unless the plan is partial."""
    basis: Basis

    def plan(self, polytope: Polytope) -> Plan:
        if polytope.share is None:
            return completed(polytope, self.entries)
        rows, columns, mass = self.entries
        marginals = polytope.at(
            np.bincount(rows, mass, polytope.shape[0]), np.bincount(columns, mass, polytope.shape[1])
        )
        return completed(polytope, self.entries, marginals)


def best_choice(polytope: Polytope, arcs: csr_array, terms: Terms, basis: Basis | None, tolerance: float) -> Choice:
    """`arcs` has what the listed pairs gain beyond the terms. The choice is the best one unless the plan is partial."""
    (p, q), orders = polytope.free, tie_orders(polytope.seed, polytope.shape)
    basis = basis or Basis.empty(p, q)
    detours, choices = None, []
    for _ in range(1 if polytope.share is None else _CUTS):
        basis = maximise(arcs, basis, q, orders, tolerance, detours)
        entries = basis.pairs(len(p))
        if polytope.share is None:
            return Choice(entries, float(basis.dual[: len(p)] @ p + basis.dual[len(p) : -1] @ q), basis)
        choice, detours = _cut(polytope, arcs, terms, basis)
        choices.append(choice)
    return max(choices, key=lambda choice: choice.gained)


def _cut(polytope: Polytope, arcs: csr_array, terms: Terms, basis: Basis) -> tuple[Choice, np.ndarray]:
    """The best pairs of a basis, up to the mass that moves; and what each item would gain by staying out instead.

    One more row and column for the mass that stays would be exact, but most pivots would then move half of the tree.
    """
    n, ties = polytope.shape[0], tie_orders(polytope.seed, polytope.shape)
    unlisted = paired_off(
        basis.detoured[:n], basis.detoured[n:], (_best_first(terms[0], ties[0]), _best_first(terms[1], ties[1]))
    )
    rows, columns, mass = (np.concatenate(parts) for parts in zip(basis.pairs(n), unlisted, strict=True))
    gains = entries_at(arcs, rows, columns) + terms[0][rows] + terms[1][columns]
    if polytope.forbidden is not None:
        gains -= (2 * abs(gains).max(initial=0) + 1) * entries_at(polytope.forbidden, rows, columns)
    order = _best_first(gains, tie_generator(polytope.seed).permutation(len(gains)))
    mass = np.diff(np.minimum(np.cumsum(mass[order]), polytope.moved), prepend=0.0)
    kept, mass = order[mass > 0], mass[mass > 0]
    entries = rows[kept], columns[kept], mass
    bars = _bars(polytope, entries, terms, gains[kept].min(initial=np.inf))
    detours = np.concatenate([np.maximum(bar - term, 0.0) for bar, term in zip(bars, terms, strict=True)])
    return Choice(entries, float(gains[kept] @ mass), basis), detours


def _best_first(values: np.ndarray, ties: np.ndarray) -> np.ndarray:
    return ties[np.argsort(-values[ties], kind="stable")]


def _bars(polytope: Polytope, entries: Entries, terms: Terms, least: float) -> list[float]:
    """For each side, the term that an item needs to move: that of the best one which stays, or somewhat more."""
    staying = (np.bincount(entries[side], entries[2], len(terms[side])) < polytope.free[side] / 2 for side in (0, 1))
    bars = [float(term[own].max(initial=-np.inf)) for term, own in zip(terms, staying, strict=True)]
    # Together they reach the least gain of a pair that moves, unless all of one side has to move.
    return [bar + (least - sum(bars)) / 2 for bar in bars] if np.isfinite(least - sum(bars)) else bars
