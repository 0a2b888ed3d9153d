"""Choose each term's strategy from metadata and the memory budget."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from dask.utils import format_bytes

from bigott.errors import BudgetError, ProblemError
from bigott.gradients.costs import Costs
from bigott.gradients.footprint import SPARSE_COST_BYTES, SPARSE_PLAN_BYTES, Footprint, plan_bytes
from bigott.gradients.strategy import EXACT, ROUTE_NAMES, Strategy, candidates_carried
from bigott.plans.sparse import SparsePlan
from bigott.problem.posed import FEATURES, Comparison, Problem
from bigott.problem.terms import AnyTerm, Cost, Term

_DENSE_PLAN_CELLS = 2**24
"""Past this, a dense plan is kept only where a sparse one would do worse."""
_GIVEN_BYTES = 64
"""For each item of a fixed plan, and each feature: its weights, and its entry in the plan."""
_WORTH_CHECKING = 2**26
"""A job that needs fewer bytes for its items is checked whole first, which takes little and gives a fuller figure."""


@dataclass(frozen=True)
class Wishes:
    """What the caller has settled. `gradient`, `rank` and `samples` apply to the terms that are not linear, if any."""

    gradient: str = "auto"
    plans: str = "auto"
    rank: int | None = None
    samples: int | None = None

    def __post_init__(self) -> None:
        if self.gradient not in ("auto", *ROUTE_NAMES):
            raise ProblemError(f"Unknown gradient route {self.gradient!r}. Use one of: auto, {', '.join(ROUTE_NAMES)}.")
        if self.plans not in ("auto", "dense", "sparse"):
            raise ProblemError(f"plans={self.plans!r} must be 'auto', 'dense' or 'sparse'.")
        for option, value, route in ("rank", self.rank, "lowrank"), ("samples", self.samples, "sampled"):
            if value is not None and self.gradient != route:
                raise ProblemError(f"`{option}` applies only with gradient={route!r}.")
            if value is not None and not (hasattr(value, "__index__") and value >= 1):
                raise ProblemError(f"{option}={value!r} must be a whole number, 1 or more.")


@dataclass(frozen=True)
class Resources:
    budget: int
    workers: int
    """How many tasks of a pass run at once."""
    threads: int | None = None
    """On a cluster, the most of those tasks in one process."""
    gpu: int = 0
    """The budget on the driver's GPU, or 0 if it uses none."""
    workers_gpu: int = 0
    """The budget on each GPU that runs passes. Without a cluster, that is the driver's."""

    @property
    def remote(self) -> bool:
        """Whether stored tensors are worked on in other processes, so that the driver loads none."""
        return self.threads is not None


class _ShortfallError(Exception):
    """Carries what is needed, how many bytes are missing, and the name and size of the budget."""


def choose_strategies(problem: Problem, resources: Resources, wishes: Wishes) -> list[Strategy]:
    """A strategy for each of `problem.comparisons`. They agree on how plans are held.

    If there are only costs, there is one strategy, which says no more than that.
    """
    cells = max([0, *(math.prod(problem.polytopes[name].shape) for name in problem.free)])
    leading = [term for term in problem.comparisons if problem.linear or not term.linear] or problem.comparisons
    # Joining entries through a soft sparse plan finds nothing when three or more indices must all be right.
    soft = any(Footprint(term, 1).filled for term in leading) or any(problem.degree(name) > 2 for name in problem.free)
    soft |= not problem.comparisons and problem.dense_costs
    wanted = wishes.plans == "dense" or (
        wishes.plans == "auto" and (soft or resources.gpu > 0 or cells <= _DENSE_PLAN_CELLS)
    )
    for dense_plans in [True] * wanted + [False] * (wishes.plans != "dense"):
        try:
            return _fit(problem, resources, wishes, leading, dense_plans)
        except _ShortfallError as error:
            what, missing, where, budget = error.args
    raise _refusal([own.shape for own in problem.polytopes.values()], what, missing, where, budget)


def check_lengths(terms: Sequence[AnyTerm], fixed: Collection[Any], budget: int) -> None:
    """Refuse from the shapes alone, since checking a problem takes memory for each item. The terms hold tensors."""
    shapes: dict[str, tuple[int, ...]] = {}
    needed = 0
    for term in terms:
        if isinstance(term, Term):
            shapes |= zip(
                str(term.axes or term.source.axes),
                zip(term.source.shape, term.target.shape, strict=False),
                strict=False,
            )
        elif isinstance(term, Cost):
            shapes.setdefault(str(term.plan), (*term.matrix.shape, 1)[:2])
            needed += 0 if term.matrix.in_memory else min(SPARSE_COST_BYTES * term.matrix.nnz, 32 * term.matrix.size)
    given = {FEATURES, *map(str, fixed)}
    needed += sum(sum(shape) * (_GIVEN_BYTES if name in given else SPARSE_PLAN_BYTES) for name, shape in shapes.items())
    if needed > max(budget, _WORTH_CHECKING):
        raise _refusal(list(shapes.values()), "items alone", needed - budget, "memory", budget)


def _refusal(shapes: Sequence[tuple[int, ...]], what: str, missing: int, where: str, budget: int) -> BudgetError:
    listed = " and ".join("{:,} x {:,}".format(*shape) for shape in shapes)
    return BudgetError(
        f"The {where} budget of {format_bytes(budget)} is too small for plans of {listed}: with the {what}, "
        f"the job needs at least {format_bytes(budget + missing)}. Raise `memory`."
    )


@dataclass
class _Room:
    """What is left of a budget."""

    name: str
    budget: int
    left: int

    def take(self, size: int, what: str) -> None:
        if size > self.left:
            raise _ShortfallError(what, size - self.left, self.name, self.budget)
        self.left -= size

    def part(self, count: int) -> _Room:
        return _Room(self.name, self.budget, self.left // count)


def _fit(
    problem: Problem, resources: Resources, wishes: Wishes, leading: list[Comparison], dense_plans: bool
) -> list[Strategy]:
    host, gpu = _Room("memory", resources.budget, resources.budget), _Room("GPU memory", resources.gpu, resources.gpu)
    on_gpu = dense_plans and resources.gpu > 0
    host.take(plan_bytes(problem, dense_plans and not on_gpu), "dense plans" if dense_plans else "sparse plans")
    gpu.take(plan_bytes(problem, True) * on_gpu, "dense plans")
    workers_gpu = _Room(gpu.name, resources.workers_gpu, resources.workers_gpu) if resources.remote else gpu
    if not problem.comparisons:
        if wishes.gradient != "auto":
            raise ProblemError("`gradient` chooses how tensors are compared, and this problem has only costs.")
        return [Strategy.without_tensors(dense_plans, on_gpu)]
    # The smallest terms go first, and leave what they do not need of their shares to the others.
    terms, chosen = sorted(problem.comparisons, key=lambda term: term.source.nnz + term.target.nnz), {}
    for number, term in enumerate(terms):
        sizes, waiting = Footprint(term, resources.workers, resources.threads), len(terms) - number
        sketch = _Sketch(term, sizes, wishes if term in leading else Wishes(), dense_plans)
        chosen[term] = replace(sketch.strategy(host.part(waiting), resources.remote), gpu=on_gpu)
        if resources.workers_gpu:
            chosen[term] = _with_gpu(chosen[term], sizes, workers_gpu.part(waiting))
        host.left -= chosen[term].memory
        workers_gpu.left -= chosen[term].gpu_memory
    return [chosen[term] for term in problem.comparisons]


def _with_gpu(strategy: Strategy, sizes: Footprint, room: _Room) -> Strategy:
    """Chunks stay on the GPU as far as they fit beside the routes' own work."""
    before, arrays = (
        room.left,
        strategy.gpu and (strategy.form == "dense" or "dense" in (strategy.soft, strategy.sharp)),
    )
    room.take(sizes.arrays() * arrays, "tensors")
    room.take(sizes.lowrank(strategy.rank) * (strategy.soft == "lowrank"), "low rank route")
    room.take(sizes.chunks_in_use() * (strategy.form != "dense"), "chunks in use")
    resident = 0 if strategy.form == "dense" else min(sizes.stored(), room.left // 2)
    return replace(strategy, resident=resident, gpu_memory=before - room.left + 2 * resident)


@dataclass
class _Sketch:
    """Fits one term into its room, given how the plans are held."""

    term: Comparison
    sizes: Footprint
    wishes: Wishes
    dense_plans: bool

    def strategy(self, room: _Room, remote: bool) -> Strategy:
        sizes, wishes = self.sizes, self.wishes
        form, held = self._form(room.left, remote and not all(side.in_memory for side in self.term.sides))
        room.take(held, "chunks in use")
        spare = room.left
        rank, samples = wishes.rank or sizes.rank(spare // 2), wishes.samples or sizes.samples(spare // 2)
        costs = Costs(self.term, form, sizes.block(spare // 2), spare)
        soft, sharp = self._entries(soft=True), self._entries(soft=False)
        times = {
            "dense": costs.dense(soft),
            "sparse": costs.sparse(soft),
            "lowrank": costs.lowrank(rank),
            "sampled": costs.sampled(samples, sizes.filled),
        }
        route = self._soft_route(times)
        finishes = {"dense": costs.dense(sharp), "sparse": costs.sparse(sharp)}
        finish = min(finishes, key=finishes.__getitem__) if wishes.gradient == "auto" else route
        affordable = route in EXACT or finishes.get(finish, math.inf) <= max(20.0, 10 * times[route])
        working = {"lowrank": sizes.lowrank(rank), "sampled": samples * sizes.sample()}.get(route, 0)
        if route == "sparse" and form == "streamed":
            working = spare // 2 + sizes.partial_gains(self.dense_plans)
        room.take(working, f"{ROUTE_NAMES[route]} route")
        cache = 0
        if form == "streamed":
            # Half of what is spare goes to the route's own work, or to the objective's blocks.
            working = max(working, spare // 2)
            cache = min(sizes.stored(), (spare - working) // 2) if self.term.free else 0
        elif form == "sparse" and "dense" in (route, finish):
            working = max(working, sizes.arrays())
        return Strategy(
            form=form,
            filled=sizes.filled,
            dense_plans=self.dense_plans,
            soft=route,
            sharp=finish if affordable else None,
            rank=rank,
            samples=samples,
            block=costs.block,
            cache=cache,
            spare=spare,
            memory=held + working + 2 * cache,
            step_time=times[route],
            traffic=sizes.traffic(route, rank, samples, costs.block, soft) if form == "streamed" else 0,
        )

    def _form(self, room: int, remote: bool) -> tuple[str, int]:
        sizes = self.sizes
        if not remote and sizes.filled and self.wishes.gradient != "sparse" and sizes.arrays() <= 0.8 * room:
            return "dense", sizes.arrays()
        if not remote and sizes.entries() <= 0.8 * room:
            return "sparse", sizes.entries()
        return "streamed", sizes.chunks_in_use()

    def _entries(self, soft: bool) -> dict[str, float]:
        term = self.term
        entries = {name: plan.matrix.nnz for name, plan in term.fixed.items() if isinstance(plan, SparsePlan)}
        for name in term.free:
            polytope = term.polytopes[name]
            n, m = polytope.shape
            if not soft:
                entries[name] = n if n == m and polytope.source.even and polytope.target.even else n + m
            elif not self.dense_plans:
                entries[name] = n * min(m, candidates_carried(len(term.axes)))
        return entries

    def _soft_route(self, times: dict[str, float]) -> str:
        term, route = self.term, self.wishes.gradient
        if route == "lowrank" and term.loss.products is None:
            raise ProblemError(
                "The low-rank route needs the square or KL loss, or tensors with few distinct values. "
                "Use gradient='sampled'."
            )
        if route != "auto" and math.isinf(times[route]):
            raise BudgetError(
                f"The {ROUTE_NAMES[route]} route cannot hold tensors of shapes {term.source.shape} and "
                f"{term.target.shape} here. Raise `memory`, or leave `gradient` at 'auto'."
            )
        exact = min(EXACT, key=times.__getitem__)
        approximate = "sampled" if math.isinf(times["lowrank"]) else "lowrank"
        # Approximations serve graphs badly, and a linear problem needs its gain only once.
        degree = max([1, *map(term.axes.count, term.free)])
        worth = 3 if (self.sizes.filled or degree > 2) and not term.linear else 200
        return (
            route
            if route != "auto"
            else exact
            if times[exact] <= max(0.02, worth * times[approximate])
            else approximate
        )
