"""The set that one plan must lie in: its marginals, and the pairs that are known or forbidden."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.special import kl_div

from bigott.kernels.placement import like, on_host
from bigott.plans.base import Plan
from bigott.plans.dense import DensePlan
from bigott.plans.items import Items
from bigott.plans.ragged import row_numbers
from bigott.plans.sparse import SparsePlan

DUST = 1e-10
"""Mass below this share of an item's weight is rounding error."""


@dataclass(frozen=True, eq=False)
class Polytope:
    """Solvers move the free part of a plan; `known` mass is added to it."""

    name: str
    source: Items
    target: Items
    known: csr_array | None = None
    forbidden: csr_array | None = None
    share: float | None = None
    """For a partial plan: the share of the mass that moves. The weights are then upper limits."""
    stiffness: tuple[float, float] | None = None
    """For an unbalanced plan: the price of each marginal's KL divergence from its weights."""
    scale: float | None = None
    """What stands for a mass of 1, where that is not the sum of the weights."""
    adaptive: bool = False
    """Whether the stiffness is only the least price, which grows with the misfit."""
    seed: int = 0
    """Decides between plans that are equally good."""

    @property
    def sides(self) -> tuple[Items, Items]:
        return self.source, self.target

    @property
    def shared_parts(self) -> list[object]:
        """What plans in this set refer to rather than copy."""
        return [part for side in self.sides for part in (side, side.weights, side.ids)]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.source), len(self.target)

    @property
    def balanced(self) -> bool:
        return self.share is None and self.stiffness is None

    def loose(self, side: int) -> bool:
        """Whether the source's (side 0) or the target's (side 1) marginal can move."""
        return self.share is not None or (self.stiffness is not None and self.stiffness[side] < np.inf)

    @cached_property
    def mass(self) -> float:
        return self.scale or float(min(side.weights.sum() for side in self.sides))

    @cached_property
    def _unknown(self) -> tuple[np.ndarray, np.ndarray]:
        p, q = self.source.weights, self.target.weights
        return (p, q) if self.known is None else (remainder(p, self.known.sum(1)), remainder(q, self.known.sum(0)))

    @cached_property
    def pairable(self) -> tuple[np.ndarray, np.ndarray]:
        """Which items may be paired with one that has weight beyond its known pairs."""
        p, q = (weights > 0 for weights in self._unknown)
        forbidden = csr_array(self.shape) if self.forbidden is None else self.forbidden
        return forbidden @ q < q.sum(), p @ forbidden < p.sum()

    @cached_property
    def free(self) -> tuple[np.ndarray, np.ndarray]:
        """The weights that are left for the free part. Where a marginal can move, only pairable items have any."""
        p, q = self._unknown
        if self.forbidden is None:
            return p, q
        return p * self.pairable[0] if self.loose(0) else p, q * self.pairable[1] if self.loose(1) else q

    @property
    def moved(self) -> float:
        """The mass of the free part."""
        return max((self.share or 1.0) * self.mass - (0.0 if self.known is None else self.known.sum()), 0.0)

    def at(self, rows: np.ndarray, columns: np.ndarray) -> Polytope:
        """The balanced plans whose free part has these marginals."""
        if self.known is not None:
            rows, columns = rows + self.known.sum(1), columns + self.known.sum(0)
        source, target = (
            Items(sums, side.ids, side.weights) for sums, side in zip((rows, columns), self.sides, strict=True)
        )
        return Polytope(self.name, source, target, self.known, self.forbidden, scale=self.mass, seed=self.seed)

    @cached_property
    def tightened(self) -> Polytope:
        """The same set, where an unbalanced plan keeps to its weights."""
        return self if self.stiffness is None else replace(self, stiffness=None, adaptive=False)

    def around(self, plan: Plan) -> Polytope:
        """The balanced plans within this set whose marginals are those of `plan`, or as near as is allowed."""
        if self.balanced or (self.share is None and plan.source is self.source):
            return self.tightened
        plain = self.known is None and self.forbidden is None
        free = plan.matrix if plain else self.free_part(plan.to_sparse())
        sums = [on_host(free.sum(axis, dtype=float)) for axis in (1, 0)]
        for side in (side for side in (0, 1) if not self.loose(side) and self.forbidden is not None):
            # Forbidden pairs can leave no slack, so the other side has to follow the one that is held.
            scaling = self.free[side] / np.maximum(sums[side], 1e-300)
            sums[1 - side] = scaling @ (free.T if side else free)
        return self.at(
            *(self.marginal(side, np.log(np.maximum(total, 1e-300)), 0.0) for side, total in enumerate(sums))
        )

    def marginal(self, side: int, logarithms: np.ndarray, pull: float) -> np.ndarray:
        """The free part's marginal after a projection, from the logarithms of its sums before it.

        `pull` is the strength of a penalty of stiffness 1, beside that of staying near those sums.
        """
        weights = self.free[side]
        if not self.loose(side) or not weights.any():
            return weights
        if self.stiffness is None:
            return _capped(logarithms, weights, self.moved)
        held = 1 - 1 / (1 + self.stiffness[side] * pull)
        logits = np.where(weights > 0, held * np.log(np.maximum(weights, 1e-300)) + (1 - held) * logarithms, -np.inf)
        sums = np.exp(logits - logits.max())
        return sums * (self.moved / sums.sum())

    def divergence(self, plan: Plan) -> float:
        """The sum of each marginal's KL divergence from its weights, times its stiffness."""
        priced = zip(self.stiffness or (), plan.sides, self.sides, strict=False)
        return (
            sum(price * kl_div(own.weights, given.weights).sum() for price, own, given in priced if price < np.inf)
            / self.mass
        )

    def plan(self, free: np.ndarray | csr_array) -> Plan:
        """The plan with this free part. A dense one is changed in place."""
        if isinstance(free, csr_array):
            return SparsePlan(free if self.known is None else free + self.known, self.source, self.target)
        if self.known is not None:
            free[cells_of(self.known, free)] += like(self.known.data.astype(free.dtype), free)
        return DensePlan(free, self.source, self.target)

    @cached_property
    def known_partners(self) -> np.ndarray:
        """For each source, the target of its heaviest known pair, or -1."""
        partners = np.full(len(self.source), -1)
        if self.known is not None:
            heaviest = SparsePlan(self.known, self.source, self.target, seed=self.seed).ranked(1)
            partners[row_numbers(heaviest)] = heaviest.indices
        return partners

    def published(self, plan: Plan) -> Plan:
        """The plan as users get it: with a mass of 1, and with what its matching has to respect."""
        partners = None if self.known is None else self.known_partners
        return replace(plan.scaled(1 / self.mass), known=partners, seed=self.seed % 2**63)

    def free_part(self, matrix: csr_array) -> csr_array:
        """What a plan has beyond the known pairs, and off the forbidden ones."""
        if self.known is None and self.forbidden is None:
            return matrix
        free = matrix.copy() if self.forbidden is None else matrix - matrix.multiply(self.forbidden)
        if self.known is not None:
            free = free - self.known
            free.data[free.data <= 1e-6 * self.source.weights[row_numbers(free)]] = 0
        free.eliminate_zeros()
        return free


def cells_of(pairs: csr_array, matrix: np.ndarray) -> tuple[np.ndarray, ...]:
    """The pairs as an index into a dense matrix."""
    return tuple(like(side, matrix) for side in pairs.nonzero())


def remainder(weights: np.ndarray, used: np.ndarray) -> np.ndarray:
    left = weights - used
    return np.where(left > DUST * weights, left, 0.0)


def _capped(logarithms: np.ndarray, limits: np.ndarray, mass: float) -> np.ndarray:
    """min(limits, c * exp(logarithms)), with the c that gives it this mass."""
    if mass >= limits.sum() * (1 - 1e-12):
        return limits
    sums = np.exp(np.maximum(logarithms - logarithms.max(), -200)) * (limits > 0)
    fills = limits / np.maximum(sums, 1e-300)  # The c at which each item is full.
    order = np.argsort(fills)
    full, rest = np.cumsum(limits[order]) - limits[order], np.cumsum(sums[order][::-1])[::-1]
    first = np.argmax(full + fills[order] * rest >= mass)
    return np.minimum(limits, sums * ((mass - full[first]) / rest[first]))
