"""Choose how one term's tensors are held and which routes it takes, given how the plans are held."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from bigott.objectives.footprint import Footprint
from bigott.objectives.routes.base import Route, routes
from bigott.objectives.strategy import Form, Strategy, candidates_carried
from bigott.objectives.workload import FINISH_SECONDS, Workload
from bigott.planning.budget import Budget, ShortfallError
from bigott.planning.overrides import Overrides
from bigott.planning.resources import Resources
from bigott.plans.sparse import SparsePlan
from bigott.problem.posed import Comparison

_HELD_SHARE = 0.8
"""The most of a term's budget that its tensors may take in memory. Routes need the rest."""
_MOST_WRITTEN = 2**23
"""Distances that are written out for the sake of an exact value alone."""
_NO_TIME = 0.02
"""Nominal seconds a step, below which no approximation is worth its error."""
_WORTH_APPROXIMATING = 3
"""How many times as quick as an exact route an approximate one has to be."""
_WORTH_APPROXIMATING_BADLY = 200
"""The same where an approximation serves a term badly."""
_FINISH_STEPS = 10
"""After an approximate route, a step of the finish may take as long as this many, or `FINISH_SECONDS`."""


class _Quote(NamedTuple):
    route: Route
    size: int
    time: float


@dataclass(frozen=True)
class TermPlanner:
    term: Comparison
    resources: Resources
    overrides: Overrides
    dense_plans: bool
    gpu: bool

    @cached_property
    def _footprint(self) -> Footprint:
        return Footprint(self.term, self.resources.workers, self.resources.threads)

    def strategy(self, host: Budget, gpu: Budget) -> Strategy:
        if self.overrides.route:
            self.overrides.route.check(self.term)
        if self.term.points:
            return self._written_out(host, gpu) if self.term.free else self.for_value(host)
        held = self._held(host, gpu)
        if held is None:
            return self._streamed(host, gpu)
        if self._crowds_out_expansion(held):
            with suppress(ShortfallError):
                streamed = self._streamed(host, gpu)
                return held if routes()[streamed.soft].last_resort else streamed
        return held

    def _written_out(self, host: Budget, gpu: Budget) -> Strategy:
        """Routes take points only as the arrays of their distances."""
        size = self._footprint.arrays()
        replace(host).take(size, "distances between all points, which these options need")
        return self._in_form(Form.ARRAYS, size, replace(host), replace(gpu))

    def for_value(self, host: Budget) -> Strategy:
        """For points, where no gradient is wanted. The value is exact if they are few."""
        if len(self.term.points) < 2:
            return self._written_out(host, host)
        size = self._footprint.arrays()
        if max(side.size for side in self.term.sides) <= _MOST_WRITTEN and size <= host.left:
            return Strategy(self.dense_plans, sharp=None, spare=host.left - size, memory=size)
        size = self._footprint.points()
        replace(host).take(size, "blocks of points in use")
        return Strategy(self.dense_plans, Form.POINTS, sharp=None, memory=size)

    def _held(self, host: Budget, gpu: Budget) -> Strategy | None:
        for form, size in self._forms_in_memory().items():
            if size <= _HELD_SHARE * host.left:
                with suppress(ShortfallError):
                    return self._in_form(form, size, replace(host), replace(gpu))
        return None

    def _streamed(self, host: Budget, gpu: Budget) -> Strategy:
        return self._in_form(Form.STREAMED, self._footprint.chunks_in_use(), replace(host), replace(gpu))

    def _crowds_out_expansion(self, held: Strategy) -> bool:
        """Whether tensors in memory leave no room for an expansion's copies, which streamed ones do not need."""
        return self.term.expandable and not self.overrides.route and routes()[held.soft].last_resort

    def _forms_in_memory(self) -> dict[Form, int]:
        """The bytes of each, the best first."""
        if self.resources.remote and not all(side.in_memory for side in self.term.sides):
            return {}
        entries = {Form.ENTRIES: self._footprint.entries()}
        if self._footprint.filled and self.overrides.gradient != "sparse":
            return {Form.ARRAYS: self._footprint.arrays(), **entries}
        return entries

    def _in_form(self, form: Form, size: int, host: Budget, gpu: Budget) -> Strategy:
        host.take(size, "chunks in use")
        block = self._footprint.block(host.left // 2)
        load = Workload(self._footprint, form, block, host.left, self._entries(soft=True), self.dense_plans)
        soft = self._soft(load)
        sharp = self._sharp(replace(load, entries=self._entries(soft=False)), soft)
        working = soft.route.memory(load, soft.size) if soft.time < math.inf else math.inf
        host.take(working, f"{soft.route.title} route")
        working, cache = max(int(working), sharp.memory(load, 0) if sharp and not load.streamed else 0), 0
        if load.streamed:
            # Half of what is spare goes to the route's own work, or to the objective's blocks.
            working = max(working, load.spare // 2)
            # The allocator may keep a freed dense plan, so the cache leaves the room of one.
            freed = 4 * self.dense_plans * sum(math.prod(self.term.polytopes[name].shape) for name in self.term.free)
            cache = min(self._footprint.stored(), max(load.spare - working - freed, 0) // 2) if self.term.free else 0
        strategy = Strategy(
            dense_plans=self.dense_plans,
            form=form,
            filled=self._footprint.filled,
            soft=soft.route.name,
            exact=soft.route.exact,
            size=soft.size,
            sharp=sharp.name if sharp else None,
            block=block,
            cache=cache,
            spare=load.spare,
            memory=size + working + 2 * cache,
            step_time=soft.time,
            traffic=soft.route.traffic(load, soft.size) if load.streamed else 0,
            gpu=self.gpu,
        )
        return self._with_gpu(strategy, load, gpu) if self.resources.workers_gpu else strategy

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

    def _quote(self, route: Route, load: Workload) -> _Quote:
        size = self.overrides.size or route.size(load)
        return _Quote(route, size, route.time(load, size))

    def _quickest(self, load: Workload, among: Callable[[Route], bool]) -> _Quote:
        quotes = (self._quote(route, load) for route in routes().values() if among(route))
        return min(quotes, key=lambda quote: (quote.time == math.inf, quote.route.last_resort, quote.time))

    def _closest(self, load: Workload) -> _Quote:
        exact, close = self._quickest(load, lambda route: route.exact), self._quickest(load, lambda route: route.close)
        return exact if exact.time <= max(_NO_TIME, close.time) else close

    def _soft(self, load: Workload) -> _Quote:
        if self.overrides.route:
            return self._quote(self.overrides.route, load)
        close, approximate = self._closest(load), self._quickest(load, lambda route: not (route.exact or route.close))
        factor = _WORTH_APPROXIMATING_BADLY if self._ill_served(load, approximate.route) else _WORTH_APPROXIMATING
        return close if close.time <= max(_NO_TIME, factor * approximate.time) else approximate

    def _ill_served(self, load: Workload, approximate: Route) -> bool:
        """A linear term needs its gain only once. A graph suits a low rank only if its density makes that quicker."""
        graph = not self._footprint.filled and max([1, *map(self.term.axes.count, self.term.free)]) <= 2
        cramped = load.streamed or not self.dense_plans or approximate.last_resort
        return self.term.linear or (graph and cramped)

    def _sharp(self, load: Workload, soft: _Quote) -> Route | None:
        if self.overrides.route:
            return soft.route if soft.route.exact else None
        # The polish has to follow a close route. On entries, the exact one takes less than the two together.
        polished = load.form is Form.ARRAYS and not soft.route.exact
        sharp = self._closest(load) if polished else self._quickest(load, lambda route: route.exact)
        affordable = soft.route.exact or sharp.time <= max(FINISH_SECONDS, _FINISH_STEPS * soft.time)
        return sharp.route if affordable else None

    def _with_gpu(self, strategy: Strategy, load: Workload, gpu: Budget) -> Strategy:
        """Chunks stay on the GPU as far as they fit beside the routes' own work."""
        before, resident, route = gpu.left, 0, routes()[strategy.soft]
        if self.gpu and (strategy.form is Form.ARRAYS or "dense" in (strategy.soft, strategy.sharp)):
            gpu.take(self._footprint.arrays(), "tensors")
        gpu.take(route.gpu_memory(load, strategy.size), f"{route.title} route")
        if strategy.form is not Form.ARRAYS:
            gpu.take(self._footprint.chunks_in_use(), "chunks in use")
            resident = min(self._footprint.stored(), gpu.left // 2)
        return replace(strategy, resident=resident, gpu_memory=before - gpu.left + 2 * resident)
