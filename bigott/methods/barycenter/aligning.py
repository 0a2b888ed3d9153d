"""An input's plans to a given barycenter, from the solver of `align`."""

from collections.abc import Mapping

import numpy as np

from bigott.losses.fitted import Function
from bigott.methods.barycenter.fits import Member
from bigott.methods.barycenter.footprint import Layout, barycenter_shape
from bigott.methods.transport.method import Transport
from bigott.methods.transport.posing import plan_transport, replanned
from bigott.methods.transport.setting import Options, Setting
from bigott.objectives.strategy import Strategy
from bigott.planning.outline import TensorOutline, outline
from bigott.planning.resources import Resources
from bigott.plans.base import Plan
from bigott.plans.items import Items
from bigott.plans.sparse import SparsePlan
from bigott.problem.checks import make_problem
from bigott.problem.posed import FEATURES
from bigott.problem.terms import Term
from bigott.solution import Solution
from bigott.tensors.base import Tensor
from bigott.tensors.dense import DenseTensor


def plan_alignment(
    tensor: Tensor, axes: str, sizes: Mapping[str, int], loss: str | Function, free: bool, left: Resources
) -> list[Strategy]:
    """For any barycenter of these sizes. `free` says that some proportions are to be learned."""
    centre = TensorOutline(barycenter_shape(tensor, axes, sizes), tensor, filled=True)
    return plan_transport(outline([Term(centre, tensor, axes, loss=loss)], unbalanced=free), left)


def alignment(
    member: Member, tensor: np.ndarray, loss: str | Function, layout: Layout, number: int, seed: int
) -> Transport:
    """`member` is the input with this number."""
    data, polytopes = member.operand.tensor, member.polytopes
    ids = [data.ids(axis) if name == FEATURES else None for axis, name in enumerate(member.axes)]
    problem = make_problem(
        [Term(DenseTensor(tensor, ids), data, member.axes, loss=loss)],
        weights={name: (own.target.weights, own.source.weights) for name, own in polytopes.items()},
        unbalanced={name: own.stiffness and own.stiffness[::-1] for name, own in polytopes.items()},
        seed=seed,
    )
    strategies = replanned(problem, layout.between_steps, layout.alignments[number])
    return Transport(Setting(problem, strategies, member.operand.passes, Options(seed)))


def plans_from(member: Member, solution: Solution) -> dict[str, Plan]:
    plans: dict[str, Plan] = {}
    for name, polytope in member.polytopes.items():
        matrix = (solution.plans[name].to_sparse().T * polytope.mass).tocsr()
        plans[name] = SparsePlan(matrix, polytope.source, Items(matrix.sum(0)))
    return plans
