"""What `align` would do, in words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dask.utils import format_bytes

from bigott.gradients.choice import Resources
from bigott.gradients.footprint import plan_bytes
from bigott.gradients.strategy import ROUTE_NAMES, Strategy
from bigott.problem.posed import Comparison, Problem

_FORMS = {"dense": "in memory as arrays", "sparse": "in memory as entries", "streamed": "streamed in chunks"}


@dataclass(frozen=True, repr=False)
class Explanation:
    """Print it, or read `route` and `memory`."""

    problem: Problem
    strategies: Sequence[Strategy]
    resources: Resources

    @property
    def route(self) -> str:
        """The first term's gradient route while plans are soft: "dense", "sparse", "lowrank" or "sampled"."""
        return self.strategies[0].soft

    @property
    def memory(self) -> int:
        """The most bytes that the solve expects to hold on the host."""
        dense = self.strategies[0].dense_plans and not self.strategies[0].gpu
        return plan_bytes(self.problem, dense) + sum(each.memory for each in self.strategies)

    @property
    def gpu_memory(self) -> int:
        """The same on a GPU, which is 0 if it uses none."""
        return plan_bytes(self.problem, True) * self.strategies[0].gpu + sum(
            each.gpu_memory for each in self.strategies
        )

    def _rows(self) -> Iterator[tuple[str, str]]:
        for term, strategy in zip(self.problem.comparisons, self.strategies, strict=False):
            yield from self._term_rows(term, strategy)
        layout = "dense, then sparse" if self.strategies[0].dense_plans else "sparse"
        for name, polytope in self.problem.polytopes.items():
            yield (
                f"plan {name}",
                "{:,} x {:,}, {}".format(*polytope.shape, "fixed" if name in self.problem.fixed else layout),
            )
        where = "tasks on the cluster" if self.resources.remote else "threads"
        yield "runs on", f"{self.resources.workers} {where}"
        yield "memory", f"up to {format_bytes(self.memory)} of a budget of {format_bytes(self.resources.budget)}"
        if self.strategies[0].resident is not None:
            held = "plans and passes" if self.strategies[0].gpu else "passes only"
            yield "GPU", f"{held}, up to {format_bytes(self.gpu_memory)} of its memory"

    def _term_rows(self, term: Comparison, strategy: Strategy) -> Iterator[tuple[str, str]]:
        yield "term", f"axes {term.axes}, {term.loss.name} loss"
        for label, tensor in zip(("source", "target"), term.sides, strict=True):
            yield label, f"shape {tensor.shape}, {tensor.nnz:,} entries"
        cached = f", with up to {format_bytes(strategy.cache)} of each side cached" if strategy.cache else ""
        yield "data", _FORMS[strategy.form] + cached
        detail = {"lowrank": f" (rank {strategy.rank})", "sampled": f" ({strategy.samples:,} samples)"}
        yield "route", ROUTE_NAMES[strategy.soft] + detail.get(strategy.soft, "")
        yield "finish", ROUTE_NAMES[strategy.sharp] if strategy.sharp else "none: the plans go to their nearest vertex"
        yield "work", f"about {strategy.step_time:.2g} core-seconds a step, by a nominal cost model"
        if self.resources.remote and strategy.traffic:
            yield "traffic", f"about {format_bytes(strategy.traffic)} a step"

    def __repr__(self) -> str:
        return "\n".join(f"{label:8} {text}" for label, text in self._rows())
