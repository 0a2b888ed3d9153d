"""Steps to the least objective + smoothing * KL(plan | product of the weights).

There each plan is the entropic plan of its own gradient. A step moves to that plan: all the way, as POT's solvers
do, or part of the way where steps turn back on each other.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bigott.engine.state import Contender, State, Step, generator
from bigott.methods.transport import judging
from bigott.methods.transport.entropic import bands, entropic_plan
from bigott.methods.transport.mirror import finest_error
from bigott.methods.transport.setting import Setting
from bigott.methods.transport.stopping import MOST_FIXED_STEPS
from bigott.methods.transport.work import Momentum, Work
from bigott.objectives.pairs import in_reach
from bigott.objectives.strategy import Form, Strategy
from bigott.plans.base import Plan
from bigott.plans.dense import DensePlan
from bigott.plans.exact import ArrayTable, ExactCosts
from bigott.problem.posed import Comparison
from bigott.solution import Record

F = np.float32
_SLACK = 10
"""A plan has settled once a whole step would move no more than this many times the error of a projection."""
_COARSEST = 1e-2
"""Where float32's rounding may change logits by more, it neither leads nor shows that a plan has converged."""
_REVERSAL = 1 / 3
"""A step that takes back this share of the one before is an oscillation."""
_SHORTER, _LONGER = 0.5, 1.2
_PAIRS_AN_ITEM = 4
"""Up to this many entries for each item, `axis_costs` does not count a plan as soft."""
_PAIRED_BYTES = 64
"""For each entry of a fiber, and each fiber that it meets: its value, index and factors, and their working copies."""
_SAME = 1e-5
"""Losses that differ by this share of the objective's size are as equal as settled plans can show."""


class _Move(NamedTuple):
    plan: Plan
    memory: Momentum
    value: float
    """The objective before the move."""
    sharpness: float
    still: bool
    """Whether further steps would change nothing but rounding."""
    resolved: bool


def smooth(setting: Setting, state: State[Work]) -> Step[Work]:
    """One step for each free plan in turn."""
    problem, moves = setting.problem, []
    plans = setting.each_free(lambda _, plan: _dense(plan).placed(setting.lead.gpu), state.work.plans)
    memories: dict[str, Any] = dict(state.work.duals)
    penalty = setting.objective.regulariser(plans)
    for name in problem.free:
        moves.append(move := _move(setting, state, plans, name, memories.get(name)))
        plans[name], memories[name] = move.plan, move.memory
    masses = [problem.polytopes[name].mass for name in problem.free]
    sharpness = float(np.average([move.sharpness for move in moves], 0, masses))
    record = Record(state.attempt, "smooth", setting.lead.soft, moves[0].value + penalty, sharpness)
    still = all(move.still for move in moves)
    spent = setting.is_last_step(state) or state.steps + 1 >= (setting.options.max_iterations or MOST_FIXED_STEPS)
    if not still and not spent:
        return Step(replace(state.work, plans=plans, duals=memories), done=False, record=record)
    settled = still and all(move.resolved for move in moves)
    return replace(_judged(setting, state, plans, still, settled), record=record)


def _judged(setting: Setting, state: State[Work], plans: dict[str, Plan], still: bool, settled: bool) -> Step[Work]:
    """End the attempt. A solve counts as converged once one has settled, so no other may then be the best."""
    work = state.work.cleared()
    if work.any_settled and not settled:
        return Step(work, abandon=True)
    if still:
        # They are on their marginals. Rounding would put its last millionth on any pairs, however much those cost.
        plans = {name: plan.placed(gpu=False) for name, plan in plans.items()}
        new = Contender(plans, judging.score(setting, setting.objective.centred, state, plans, hurried=False))
    else:
        new = judging.contender(setting, state, plans)
    margin = _SAME * (abs(new.score.loss) + setting.objective.tame.size)
    beaten = state.best is not None and state.best.score.loss < new.score.loss - margin
    return Step(replace(work, any_settled=work.any_settled or (settled and not beaten)), contender=new, abandon=True)


def _dense(plan: Plan) -> Plan:
    if isinstance(plan, DensePlan) and plan.matrix.dtype == F:
        return plan
    return DensePlan(plan.to_dense().astype(F), *plan.sides)


def _move(setting: Setting, state: State[Work], plans: dict[str, Plan], name: str, kept: Momentum | None) -> _Move:
    assert setting.options.smoothing is not None
    polytope, gpu, plan = setting.problem.polytopes[name], setting.lead.gpu, plans[name]
    (n, m), temperature = polytope.shape, setting.options.smoothing / polytope.mass
    memory = kept or Momentum(np.zeros(m), 1.0, np.zeros(n))
    tolerance = _SLACK * finest_error(polytope)
    costs, value, rounding = _gradient(setting, state, plans, name, temperature, memory.precise)
    aim = entropic_plan(polytope, costs, temperature, memory.prices, gpu)
    matrix = aim.plan.matrix
    distance = sum(float(abs(matrix[rows] - plan.matrix[rows]).sum(dtype=float)) for rows in bands((n, m), gpu))
    missing = abs(aim.plan.push(np.ones((n, 1))).ravel() - polytope.target.weights).sum()
    probe = generator(setting.options.seed).standard_normal((m, 1))
    heading = (aim.plan.pull(probe) - plan.pull(probe)).ravel()
    # Slight errors in the logits move only what mass lies beside each row's heaviest pair.
    blur = rounding * max(0.0, 1 - float(matrix.max(1).sum(dtype=float)) / polytope.mass)
    still = bool(max(distance - blur * polytope.mass, missing) <= tolerance * polytope.mass)
    refining = still and blur > tolerance and _can_refine(setting)
    share = 1.0 if still or setting.problem.linear else _share(memory, heading)
    for rows in bands((n, m), gpu) if share < 1 else ():
        matrix[rows] = F(share) * matrix[rows] + F(1 - share) * plan.matrix[rows]
    memory = Momentum(aim.prices, share, heading, memory.precise or refining)
    resolved = aim.trusted and rounding <= _COARSEST
    return _Move(aim.plan, memory, value, aim.sharpness, still and not refining, resolved)


def _share(last: Momentum, heading: np.ndarray) -> float:
    turned = heading @ last.heading < -_REVERSAL * (last.heading @ last.heading)
    return min(1.0, last.share * (_SHORTER if turned else _LONGER))


def _gradient(
    setting: Setting, state: State[Work], plans: dict[str, Plan], name: str, temperature: float, precise: bool
) -> tuple[ExactCosts, float, float]:
    """On the true values: the gradient, the objective, and what rounding may add to a logit."""
    objective = setting.objective.centred
    if not precise:
        slope = objective.slope(plans, name, setting.rng(state))
        gain = slope.gain.to_dense(setting.lead.gpu)
        rounding = float(np.finfo(F).eps) * float(abs(gain).max()) * abs(slope.unit) / temperature
        if rounding <= _COARSEST or not _can_refine(setting):
            costs = ExactCosts(gain.shape, (ArrayTable(gain, -slope.unit),))
            return costs, slope.value(costs.inner(plans[name].matrix) / -slope.unit), rounding
        del slope, gain
    return *objective.costs({key: plan.placed(gpu=False) for key, plan in plans.items()}, name), 0.0


def _can_refine(setting: Setting) -> bool:
    """Whether gradients in float64 fit in memory."""
    terms = zip(setting.problem.comparisons, setting.strategies, strict=False)
    return all(in_reach(term, own) and (term.linear or _paired_bytes(term, own) <= own.spare) for term, own in terms)


def _paired_bytes(term: Comparison, strategy: Strategy) -> int:
    """Float64 gradients pair all fibers that the plans join, unless soft plans can be carried through products."""
    source, target = term.sides
    if strategy.form is Form.ARRAYS and term.loss.products is not None:
        lengths = map(sum, zip(source.shape, target.shape, strict=True))
        return _PAIRED_BYTES * math.prod(lengths) * _PAIRS_AN_ITEM ** (source.order - 1)
    held = [side.size if strategy.filled else side.nnz for side in term.sides]
    met = [math.prod(sorted(side.shape)[1:]) for side in (target, source)]
    return _PAIRED_BYTES * (held[0] * met[0] + held[1] * met[1])
