"""Choose how to hold the data and the plans, and which routes to take, from metadata and the memory budget."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from dask.utils import format_bytes

from bigott.errors import BudgetError, ProblemError
from bigott.gradients.costs import Costs, dense_bytes, entry_bytes, fiber_count
from bigott.kernels.lanes import padded
from bigott.plans.sparse import SparsePlan
from bigott.problem import Problem

ROUTE_NAMES = {"dense": "dense exact", "sparse": "sparse exact", "lowrank": "low rank", "sampled": "sampled"}
EXACT = "dense", "sparse"

FILLED = 0.25
"""A tensor with this share of its cells non-zero is treated as dense."""

_DENSE_PLAN_BYTES = 20
"""For each cell of a dense plan: its logits, the plan, the best plan so far, the gain, and a partial gain."""
_SPARSE_PLAN_BYTES = 1500
"""For each item of a sparse plan: its candidates, their working copies, and its signature."""
_DENSE_PLAN_CELLS = 2**24
"""Past this, a dense plan is kept only where a sparse one would do worse."""


@dataclass(frozen=True)
class Strategy:
    form: str
    """How the tensors are held: "dense" arrays, "sparse" entries in memory, or "streamed" in chunks."""
    filled: bool
    dense_plans: bool
    soft: str
    """The route while plans are soft."""
    sharp: str | None
    """The exact route for the finish, or None if there is no finish."""
    rank: int
    samples: int
    block: int
    """How many entries of each side meet at a time when they are streamed."""
    cache: int
    """How many bytes of each streamed side stay in memory."""
    spare: int
    memory: int
    budget: int
    step_time: float
    """Nominal seconds for one step on soft plans."""


def candidates_carried(order: int) -> int:
    """How many entries of each row of a soft sparse plan take part in gains, so that a fiber has 16 images or so."""
    return max(2, round(16 ** (1 / (order - 1))))


def choose_strategy(
    problem: Problem,
    budget: int,
    workers: int,
    *,
    gradient: str = "auto",
    plans: str = "auto",
    rank: int | None = None,
    samples: int | None = None,
    remote: bool = False,
) -> Strategy:
    """`remote` says that chunks are worked on in other processes, so that the driver loads no tensor."""
    _check_options(problem, gradient, plans, rank, samples)
    filled = any(tensor.nnz >= FILLED * tensor.size for tensor in problem.sides)
    degree = max(map(problem.axes.count, problem.free), default=1)
    cells = [math.prod(problem.polytopes[name].shape) for name in problem.free]
    # Joining entries through a soft sparse plan finds nothing when three or more indices must all be right.
    wanted = plans == "dense" or (plans == "auto" and (filled or degree > 2 or max(cells, default=0) <= _DENSE_PLAN_CELLS))
    refusal = None
    for dense_plans in [True] * wanted + [False] * (plans != "dense"):
        sketch = _Sketch(problem, budget, workers, filled, dense_plans, remote)
        try:
            return sketch.strategy(gradient, rank, samples, degree)
        except BudgetError as error:
            refusal = error
    assert refusal is not None
    raise refusal


def _check_options(problem: Problem, gradient: str, plans: str, rank: int | None, samples: int | None) -> None:
    if gradient not in ("auto", *ROUTE_NAMES):
        raise ProblemError(f"Unknown gradient route {gradient!r}. Use one of: auto, {', '.join(ROUTE_NAMES)}.")
    if plans not in ("auto", "dense", "sparse"):
        raise ProblemError(f"plans={plans!r} must be 'auto', 'dense' or 'sparse'.")
    if gradient == "lowrank" and problem.loss.products is None:
        raise ProblemError(
            "The low-rank route needs the square or KL loss, or tensors with few distinct values. Use gradient='sampled'."
        )
    for option, value, route in ("rank", rank, "lowrank"), ("samples", samples, "sampled"):
        if value is not None and gradient != route:
            raise ProblemError(f"`{option}` applies only with gradient={route!r}.")
        if value is not None and (value != int(value) or value < 1):
            raise ProblemError(f"{option}={value!r} must be a whole number, 1 or more.")


@dataclass
class _Sketch:
    """Fits a strategy into the budget, given how the plans are held."""

    problem: Problem
    budget: int
    workers: int
    filled: bool
    dense_plans: bool
    remote: bool

    def strategy(self, gradient: str, rank: int | None, samples: int | None, degree: int) -> Strategy:
        problem = self.problem
        room = self._left(self.budget, self._plan_bytes(), "dense plans" if self.dense_plans else "sparse plans")
        form, held = self._form(room, gradient)
        spare = self._left(room, held, "chunks in use")
        rank = rank or self._rank(spare // 2)
        samples = samples or self._samples(spare // 2)
        block = max(2**12, spare // (4 * self.workers * entry_bytes(problem)))
        costs = Costs(problem, form, block, spare)
        soft, sharp = self._entries(soft=True), self._entries(soft=False)
        times = {
            "dense": costs.dense(soft),
            "sparse": costs.sparse(soft),
            "lowrank": costs.lowrank(rank),
            "sampled": costs.sampled(samples, self.filled),
        }
        route = self._soft_route(times, degree) if gradient == "auto" else gradient
        if math.isinf(times[route]):
            raise BudgetError(f"The {ROUTE_NAMES[route]} route does not fit in {format_bytes(self.budget)}. Use another.")
        finishes = {"dense": costs.dense(sharp), "sparse": costs.sparse(sharp)}
        finish = min(finishes, key=finishes.__getitem__) if gradient == "auto" else route
        affordable = route in EXACT or finishes.get(finish, math.inf) <= max(20.0, 10 * times[route])
        working = {"lowrank": self._lowrank_bytes(rank), "sampled": samples * self._sample_bytes()}.get(route, 0)
        self._left(spare, working, f"{ROUTE_NAMES[route]} route")
        chosen = Strategy(form, self.filled, self.dense_plans, route, finish if affordable else None, rank, samples, block, 0, spare, 0, self.budget, times[route])
        return self._with_memory(chosen, self.budget - spare, working)

    def _with_memory(self, strategy: Strategy, held: int, working: int) -> Strategy:
        problem, routes, cache = self.problem, (strategy.soft, strategy.sharp), 0
        if strategy.form == "streamed":
            # Half of what is spare goes to the route's own work, or to the objective's blocks.
            stored = max(sum(side.chunk_sizes) for side in problem.sides) * (4 * len(problem.axes) + 8)
            working, cache = max(working, strategy.spare // 2), min(stored, (strategy.spare - max(working, strategy.spare // 2)) // 2)
        elif strategy.form == "sparse" and "dense" in routes:
            working = max(working, dense_bytes(problem))
        return replace(strategy, cache=cache, memory=held + working + 2 * cache)

    def _left(self, room: int, needed: int, what: str) -> int:
        if needed > room:
            shapes = " and ".join("{:,} x {:,}".format(*self.problem.polytopes[name].shape) for name in self.problem.free)
            raise BudgetError(
                f"Plans of {shapes} are too large for the memory budget of {format_bytes(self.budget)}: with the {what}, "
                f"the job needs at least {format_bytes(self.budget - room + needed)}. Raise `memory`."
            )
        return room - needed

    def _plan_bytes(self) -> int:
        shapes = [self.problem.polytopes[name].shape for name in self.problem.free]
        return sum(_DENSE_PLAN_BYTES * n * m * self.dense_plans + _SPARSE_PLAN_BYTES * (n + m) // 2 for n, m in shapes)

    def _form(self, room: int, gradient: str) -> tuple[str, int]:
        problem = self.problem
        entries = entry_bytes(problem) * (problem.source.nnz + problem.target.nnz)
        if not self.remote:
            if self.filled and gradient != "sparse" and dense_bytes(problem) <= 0.8 * room:
                return "dense", dense_bytes(problem)
            if entries <= 0.8 * room:
                return "sparse", entries
        # Each worker has a chunk in hand, one being read, and working copies.
        chunk = max(size for side in problem.sides for size in side.chunk_sizes) * (4 * len(problem.axes) + 8)
        return "streamed", 4 * chunk * self.workers

    def _entries(self, soft: bool) -> dict[str, float]:
        problem = self.problem
        entries = {name: plan.matrix.nnz for name, plan in problem.fixed.items() if isinstance(plan, SparsePlan)}
        for name in problem.free:
            polytope = problem.polytopes[name]
            n, m = polytope.shape
            if not soft:
                entries[name] = n if n == m and polytope.source.even and polytope.target.even else n + m
            elif not self.dense_plans:
                entries[name] = n * min(m, candidates_carried(len(problem.axes)))
        return entries

    def _soft_route(self, times: dict[str, float], degree: int) -> str:
        exact = min(EXACT, key=times.__getitem__)
        approximate = "sampled" if math.isinf(times["lowrank"]) else "lowrank"
        # Approximations serve graphs badly, and a linear problem needs its gain only once.
        worth = 3 if (self.filled or degree > 2) and not self.problem.linear else 200
        return exact if times[exact] <= max(0.02, worth * times[approximate]) else approximate

    def _rank(self, room: int) -> int:
        """The rank that gives each item about 256 features, or as many as fit."""
        rank = min(64, max(2, round(256 ** (1 / (len(self.problem.axes) - 1)))))
        while rank > 2 and self._lowrank_bytes(rank) > room:
            rank //= 2
        return rank

    def _lowrank_bytes(self, rank: int) -> int:
        total = 0
        for side in self.problem.sides:
            widths = [min(rank, length) for length in side.shape]
            widths[-2:] = [padded(max(widths[-2:]))] * 2
            total += sum(length * math.prod(widths) // own for length, own in zip(side.shape, widths, strict=True))
        return 4 * total * (self.workers + 2) * len(self.problem.loss.products or ())

    def _fiber_lengths(self) -> list[float]:
        axes = [axis for axis, name in enumerate(self.problem.axes) if name in self.problem.free] or [0]
        if self.filled:
            return [max(side.shape[axis] for axis in axes) for side in self.problem.sides]
        return [max(side.nnz / fiber_count(side, axis) for axis in axes) for side in self.problem.sides]

    def _sample_bytes(self) -> int:
        lengths = self._fiber_lengths()
        pairs = 0 if self.filled or self.problem.loss.products else 24 * math.prod(lengths)
        return int(200 + 64 * sum(lengths) + pairs)

    def _samples(self, room: int) -> int:
        wanted = 64 if self.filled else min(4 * self.problem.source.nnz, 2**22, 2**27 / math.prod(self._fiber_lengths()))
        return max(1, int(min(max(wanted, 64), room // self._sample_bytes())))
