"""Tiny asymmetric problems, and the way to one gradient inside bigott."""

from dataclasses import replace

import numpy as np
import oracle

from bigott.api.inputs import terms_of
from bigott.engine.runtime import Runtime
from bigott.execution.passes import Passes
from bigott.methods.transport.posing import plan_transport
from bigott.objectives.objective import Objective
from bigott.objectives.strategy import Form
from bigott.plans.dense import DensePlan
from bigott.plans.given import given_plan
from bigott.plans.sparse import SparsePlan
from bigott.problem.checks import make_problem

FORMS = {"dense": Form.ARRAYS, "sparse": Form.ENTRIES, "streamed": Form.STREAMED}
SIZES = {"a": (4, 5), "b": (3, 2), "c": (2, 4), ":": (3, 3)}


def tensors(axes, rng, loss="square", distinct=False):
    """A source and a target with zeros in them, where the loss allows that."""
    sides = []
    for side in 0, 1:
        shape = [SIZES[name][side] for name in axes]
        values = rng.choice([-1.0, 1.0, 2.0], shape) if distinct else rng.normal(size=shape)
        kept = rng.random(shape) < 0.6
        kept.flat[0] = True
        sides.append((abs(values) + 0.1) * (kept | side) if loss == "kl" else values * kept)
    return sides


def random_plans(axes, rng, layout="dense"):
    plans = {}
    for name in dict.fromkeys(axes.removesuffix(":")):
        plan = rng.random(SIZES[name]) + 0.05
        if layout == "sparse":
            plan *= (plan >= plan.max(0)) | (plan >= plan.max(1, keepdims=True))
        plans[name] = plan / plan.sum()
    return plans


def marginals(plans):
    return {name: (plan.sum(1), plan.sum(0)) for name, plan in plans.items()}


class Inside:
    """The objective of some terms at given plans, under a strategy that is forced on it."""

    def __init__(self, terms, plans, *, layout="dense", device="cpu", loose=None, **strategy):
        terms = terms_of(terms, None, None, "square", None, None, 2**30, lambda terms: None)
        problem = make_problem(terms, weights=marginals(plans), unbalanced=loose)
        runtime = Runtime(memory="1GB", device=device)
        chosen = runtime.plan(lambda resources: plan_transport(problem, resources), "a test", lambda _: 0)
        strategy = {"size": 64, **strategy, **({"form": FORMS[strategy["form"]]} if "form" in strategy else {})}
        self.objective = Objective(problem, [replace(each, **strategy) for each in chosen], Passes())
        self.plans = {}
        for name, matrix in plans.items():
            plan = given_plan(matrix, problem.polytopes[name], own_marginals=True)
            if layout == "dense":
                plan = DensePlan(plan.to_dense().astype(np.float32), *plan.sides).placed(device == "gpu")
            else:
                plan = SparsePlan(plan.to_sparse(), *plan.sides)
            self.plans[name] = plan

    def slope(self, name, seed=0):
        return self.objective.slope(self.plans, name, np.random.default_rng(seed))

    def gradient(self, name, seed=0):
        slope = self.slope(name, seed)
        return -slope.gain.to_dense().astype(float) * slope.unit * self.objective.problem.polytopes[name].mass


def assert_same_gradient(ours, expected, tolerance=1e-4):
    np.testing.assert_allclose(oracle.centred(ours), oracle.centred(expected), atol=tolerance * abs(expected).max())
