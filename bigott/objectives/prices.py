"""What unbalanced plans pay for leaving their weights.

No one price suits all data. Below what a right pair costs, mass flees to the few pairs that agree best, right or not.
So unless a price is given, it follows the misfit that is left: the loss is (misfit + c) * exp(rate * KL), whose slope
in KL is the price. The constant c keeps the price at the plan's stiffness where the fit is perfect.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from bigott.plans.base import Plan
from bigott.plans.polytope import Polytope

RATE = 3.0
"""An item keeps its partner until it costs about three times the mean, which noise alone rarely brings about."""
_MOST_EXPONENT = 300.0


@dataclass(frozen=True)
class Prices:
    polytopes: Mapping[str, Polytope]
    chance: float
    """The unit of stiffness."""
    floor: float
    """The part of the value that is no misfit."""
    rates: Mapping[str, float]
    """For each plan whose price follows the fit."""

    def penalty(self, plans: Mapping[str, Plan], value: float) -> float:
        given = sum(own.divergence(plans[name]) for name, own in self.polytopes.items() if name not in self.rates)
        return self.chance * given + self._base(value) * math.expm1(self._exponent(plans))

    def factor(self, name: str, plans: Mapping[str, Plan], loss: float) -> float:
        """How many times its stiffness a plan's price is, where the value and the penalty add up to `loss`."""
        if name not in self.rates:
            return 1.0
        price = self.rates[name] * self._base(loss) * math.exp(-self._exponent(plans))
        return max(1.0, price / (self.chance * self._stiffness(name)))

    def _stiffness(self, name: str) -> float:
        return max(self.polytopes[name].stiffness or ())

    def _base(self, value: float) -> float:
        least = (self.chance * self._stiffness(name) / rate for name, rate in self.rates.items())
        return max(value - self.floor, 0.0) + max(least, default=0.0)

    def _exponent(self, plans: Mapping[str, Plan]) -> float:
        divergences = {
            name: self.polytopes[name].divergence(plans[name]) / self._stiffness(name) for name in self.rates
        }
        return min(sum(rate * divergences[name] for name, rate in self.rates.items()), _MOST_EXPONENT)
