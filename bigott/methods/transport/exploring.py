"""The stages "start" and "explore": soft plans from a hint, and mirror steps on them."""

from dataclasses import replace

import numpy as np

from bigott.engine.state import State, Step
from bigott.kernels.placement import placed
from bigott.methods.transport.candidates import start_sparse, step_sparse
from bigott.methods.transport.mirror import Rule, start_dense, step_dense
from bigott.methods.transport.setting import Setting
from bigott.methods.transport.smoothing import smooth
from bigott.methods.transport.starts.base import Attempt
from bigott.methods.transport.stopping import Stopping
from bigott.methods.transport.vertex import nearest_vertex
from bigott.methods.transport.work import Candidates, Logits, Move, Work
from bigott.objectives.objective import Slope
from bigott.plans.base import Plan
from bigott.plans.rounding import any_plan
from bigott.solution import Record

_COOLING = 0.7
"""The factor by which each step lowers the price of unbalanced marginals, until it is the one that was asked for."""


def start(setting: Setting, state: State[Work], attempt: Attempt) -> Step[Work]:
    plans, duals = dict(setting.problem.fixed), {}
    for number, name in enumerate(setting.problem.free):
        if setting.polishes and not setting.explores:
            plans[name] = any_plan(setting.problem.polytopes[name])
        else:
            plans[name], duals[name] = _soft_plan(setting, state, attempt, name, setting.rng(state, number))
    duals = duals if attempt.manner.explore else {}
    if setting.options.smoothing is not None and (setting.problem.linear or not state.attempt):
        plans, duals = {**plans, **state.work.given}, {}
    return Step(replace(state.work.cleared(), manner=attempt.manner, plans=plans, duals=duals))


def _soft_plan(
    setting: Setting, state: State[Work], attempt: Attempt, name: str, rng: np.random.Generator
) -> tuple[Plan, Logits | Candidates]:
    polytope, signatures = setting.polytope(name, attempt.manner), attempt.hint(setting, name, rng)
    given = None if state.attempt else state.work.given.get(name)
    if setting.lead.dense_plans:
        return start_dense(polytope, signatures, given, setting.lead.gpu and attempt.manner.explore)
    return start_sparse(polytope, signatures, given, setting.carried)


def explore(setting: Setting, state: State[Work]) -> Step[Work]:
    """With `smoothing`, its own steps follow on from any plans that have no logits."""
    smoothing = setting.options.smoothing is not None
    if smoothing and not any(isinstance(dual, Logits) for dual in state.work.duals.values()):
        return smooth(setting, state)
    work, record = _mirror_steps(setting, state)
    if smoothing and state.work.any_settled and setting.is_last_step(state):
        return Step(work.cleared(), record=record, abandon=True)
    stopping, steps = Stopping.of(setting, work.manner), state.steps + 1
    settled = _surcharge(setting, state) == 1 and stopping.reached((*state.history, record)[-steps:])
    if not settled and steps < stopping.most_steps:
        return Step(work, done=False, record=record)
    if smoothing:
        return Step(replace(work, duals={}), done=False, record=record)
    plans = setting.each_free(nearest_vertex, work.plans) if setting.snaps else work.plans
    return Step(replace(work, plans=plans, duals={}, settled=settled), record=record)


def _mirror_steps(setting: Setting, state: State[Work]) -> tuple[Work, Record]:
    """One for each free plan in turn."""
    work, free, sharpness = _placed(state.work, setting.lead.gpu), setting.problem.free, []
    guide = setting.guide(work.manner)
    for number, name in enumerate(free):
        energies = setting.signatures[name].energies if work.manner.relative else None
        slope = guide.slope(work.plans, name, setting.rng(state, number), guide=energies is not None)
        move = _mirror_step(setting, work, name, slope, _rule(setting, state, name, slope)._replace(energies=energies))
        value = slope.value(move.gained)
        value += guide.penalty(work.plans, value)
        work = replace(work, plans={**work.plans, name: move.plan}, duals={**work.duals, name: move.dual})
        sharpness.append(move.sharpness)
    masses = [setting.problem.polytopes[name].mass for name in free]
    return work, Record(state.attempt, "explore", setting.lead.soft, value, float(np.average(sharpness, 0, masses)))


def _mirror_step(setting: Setting, work: Work, name: str, slope: Slope, rule: Rule) -> Move:
    plan, dual = work.plans[name], work.duals[name]
    if isinstance(dual, Candidates):
        return step_sparse(setting.problem.polytopes[name], plan, dual, slope.gain, rule.energies, setting.carried)
    assert isinstance(dual, Logits)
    return step_dense(setting.polytope(name, work.manner), plan, dual, slope.gain, rule)


def _placed(work: Work, gpu: bool) -> Work:
    """Plans that come from a checkpoint are on the host."""
    dense = {name: dual for name, dual in work.duals.items() if gpu and isinstance(dual, Logits)}
    plans = {name: work.plans[name].placed(gpu) for name in dense}
    duals = {name: dual._replace(logits=placed(dual.logits, gpu)) for name, dual in dense.items()}
    return replace(work, plans={**work.plans, **plans}, duals={**work.duals, **duals}) if dense else work


def _surcharge(setting: Setting, state: State[Work]) -> float:
    """The factor on the price of unbalanced marginals, which falls to 1."""
    problem, manner = setting.problem, state.work.manner
    if problem.linear or manner.tight:
        return 1.0
    prices = [price for own in problem.polytopes.values() for price in own.stiffness or () if price > 0]
    return max(1.0, manner.stiffness * _COOLING**state.steps / min(prices, default=1.0))


def _rule(setting: Setting, state: State[Work], name: str, slope: Slope) -> Rule:
    polytope, epsilon, work = setting.problem.polytopes[name], setting.options.epsilon, state.work
    if epsilon is None and polytope.stiffness is None:
        return Rule()
    guide, factor = setting.guide(work.manner), _surcharge(setting, state)
    if work.manner.following:
        loss = state.history[-1].value if state.steps else guide.floor + guide.chance
        factor = max(factor, guide.prices.factor(name, work.plans, loss))
    price = guide.chance / (slope.unit * polytope.mass)
    return Rule(price=price * factor, fixed=epsilon and 1 / (epsilon * price))
