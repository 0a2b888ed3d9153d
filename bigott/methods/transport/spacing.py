"""Whether a problem's sides are spaces that a frame can align, and in how much memory. No entry is read for it."""

from typing import NamedTuple

from bigott.matching.frames.profiles import COMPARED, DESCRIBED
from bigott.methods.transport.setting import Options
from bigott.objectives.footprint import DENSE_PLAN_BYTES, plan_bytes
from bigott.objectives.strategy import Strategy
from bigott.objectives.workload import MATMUL
from bigott.planning.budget import Budget
from bigott.planning.overrides import Overrides
from bigott.planning.resources import Resources
from bigott.planning.terms import TermPlanner
from bigott.problem.posed import FEATURES, Comparison, Problem
from bigott.tensors.base import Tensor
from bigott.tensors.points.metrics import WIDTH, Geodesic
from bigott.tensors.points.tensor import PointTensor

CORE = 384
"""How many landmarks of each side are aligned densely."""
FEWEST, FEWEST_POINTS = 256, 64
"""Mirror steps take smaller matrices in less time than a frame. Points are more often in so many dimensions that only
a frame can tell whether they were identified."""
FEWEST_ON_SURFACES = 100
"""Fewer points make no surface that a plan could be spread over."""
MOST_DENSE = 4096
"""The most points whose distances are written out for the finish."""
_AXIS_BYTES = 28
"""For each item and axis: its score, its coordinate, and its places in two frames with their copies."""
_CANDIDATE_BYTES = 900
"""For each source, beyond a sparse plan's room."""
_CORE_BYTES = 64
"""For each pair of landmarks, beyond the plan's: both sides' distances with their copies."""


class Spacing(NamedTuple):
    alone: bool
    """Whether frames make the plan by themselves. If not, they are a start, and mirror steps take over if it fails."""
    memory: int
    core: Resources | None
    """What the core's solve may use. With dense plans there is none, since the whole problem is one."""
    gpu: bool = False
    time: float = 0.0
    """Nominal seconds for comparing all pairs once, where a tree cannot spare that."""


def has_spaces(problem: Problem, options: Options, overrides: Overrides) -> bool:
    """Whether it compares the relations within two sets of items, each of which is related to nearly all others."""
    usual = options.finish and options.informed and options.epsilon is None and not overrides.route
    if not usual or problem.unbalanced or len(problem.relational) != 1 or len(problem.polytopes) != 1:
        return False
    (term,), comparisons = problem.relational, problem.comparisons
    featured = len(comparisons) == len(problem.terms) and all(
        own is term or own.axes[1:] == FEATURES for own in comparisons
    )
    filled = all(side.filled and not side.antisymmetric for side in term.sides)
    return featured and filled and len(term.axes) == 2 and term.loss.built_in


def may_go_alone(term: Comparison, overrides: Overrides) -> bool:
    return len(term.points) == 2 and term.loss.name == "square" and overrides.plans != "dense"


def on_surfaces(term: Comparison) -> bool:
    return bool(term.points) and all(side.metric == Geodesic.name for side in term.points)


def width_of(side: Tensor) -> int:
    """The most axes that a side's spectrum has."""
    if not isinstance(side, PointTensor):
        return min(WIDTH, side.shape[0] // 8)
    return side.measure.width if side.metric == Geodesic.name else min(WIDTH, side.measure.rows.shape[1])


def spacing_alone(problem: Problem, resources: Resources) -> tuple[list[Strategy], Spacing]:
    (term,), (host, gpu, _) = problem.relational, Budget.all_of(resources)
    host.take(plan_bytes(problem, False), "sparse plans")
    spacing = spacing_beside(term, resources, host)._replace(alone=True, gpu=resources.gpu > 0)
    gpu.take(spacing.memory if spacing.gpu else 0, "coordinates")
    strategies = {}
    for own in sorted(problem.comparisons, key=lambda own: own is term):
        planner = TermPlanner(own, resources.without_gpus(), Overrides(), dense_plans=False, gpu=False)
        strategies[own] = planner.for_value(host) if own is term else planner.strategy(host.part(2), gpu)
        host.take(strategies[own].memory, "tensors")
    return [strategies[own] for own in problem.comparisons], spacing


def spacing_beside(term: Comparison, resources: Resources, host: Budget) -> Spacing:
    """Takes its bytes from `host`."""
    (n, m), widths = (side.shape[0] for side in term.sides), [width_of(side) for side in term.sides]
    columns = max(side.measure.rows.shape[1] if isinstance(side, PointTensor) else side.shape[1] for side in term.sides)
    axes = 16 * columns * min(columns, 3 * WIDTH) * (1 + resources.workers)
    profiles = 4 * min(max(n, m), COMPARED) * (3 * max(widths) + 256 * resources.workers) + 1000 * min(n, DESCRIBED)
    core = (DENSE_PLAN_BYTES + 2 * _CORE_BYTES) * min(max(n, m), 2 * CORE) ** 2
    memory = _AXIS_BYTES * (n * widths[0] + m * widths[1]) + _CANDIDATE_BYTES * n + max(axes, profiles, core)
    host.take(memory, "coordinates and their candidates")
    time = 0.0 if on_surfaces(term) else MATMUL * n * m * min(widths)
    return Spacing(False, memory, resources.without_gpus().with_budget(2 * core + 2**20), time=time)
