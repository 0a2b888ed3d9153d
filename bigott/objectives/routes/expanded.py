"""The expanded route: an exact route on a few products that stand in for the loss."""

import math
from collections.abc import Mapping

import numpy as np

from bigott.objectives.gain import Gain
from bigott.objectives.operands import Operands
from bigott.objectives.routes.base import Route
from bigott.objectives.routes.dense import DenseRoute
from bigott.objectives.routes.sampled import sampled_instead
from bigott.objectives.routes.sparse import SparseRoute
from bigott.objectives.strategy import Form
from bigott.objectives.workload import FINISH_SECONDS, Workload
from bigott.plans.base import Plan
from bigott.plans.sparse import SparsePlan
from bigott.problem.posed import Comparison


class ExpandedRoute(Route):
    name, title, close = "expanded", "expanded loss", True

    def gain(self, operands: Operands, plans: Mapping[str, Plan], name: str, rng: np.random.Generator) -> Gain:
        route = _exact_route(operands.strategy.form)
        if not operands.expands_closely and _worth_the_loss_itself(route, operands, plans):
            return route.gain(operands, plans, name, rng)
        if operands.expanded is None:
            return sampled_instead(operands, plans, name, rng)
        return route.gain(operands.expanded, plans, name, rng)

    def check(self, term: Comparison) -> None:
        self.check_products(term)

    def time(self, load: Workload, size: int) -> float:
        if load.expanded is None or self.memory(load, size) > load.spare:
            return math.inf
        return _exact_route(load.form).time(load.expanded, size)

    def memory(self, load: Workload, size: int) -> int:
        return load.expansion_bytes + _exact_route(load.form).memory(load, size)

    def gpu_memory(self, load: Workload, size: int) -> int:
        return load.expansion_bytes if load.form is Form.ARRAYS else 0

    def traffic(self, load: Workload, size: int) -> int:
        return _exact_route(load.form).traffic(load.expanded or load, size)


def _worth_the_loss_itself(route: Route, operands: Operands, plans: Mapping[str, Plan]) -> bool:
    sparse = all(isinstance(plans[free], SparsePlan) for free in operands.term.free)
    return sparse and route.time(operands.workload(plans), 0) <= FINISH_SECONDS


def _exact_route(form: Form) -> Route:
    return DenseRoute() if form is Form.ARRAYS else SparseRoute()
