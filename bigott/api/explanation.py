"""What `align` would do, in words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from dask.utils import format_bytes

from bigott.engine.method import Job
from bigott.engine.runtime import Runtime
from bigott.methods.transport.method import JUDGE_GIVEN
from bigott.methods.transport.setting import Setting
from bigott.objectives.footprint import plan_bytes
from bigott.objectives.routes.base import routes
from bigott.objectives.strategy import Strategy
from bigott.planning.resources import Resources
from bigott.problem.posed import Comparison, Problem
from bigott.redaction import shown


@dataclass(frozen=True, repr=False)
class Explanation:
    """Print it, or read `route` and `memory`."""

    problem: Problem
    strategies: Sequence[Strategy]
    resources: Resources
    stages: dict[str, bool]
    """The stages that may run, and whether each does on a GPU."""
    notes: Sequence[tuple[str, str]]
    reserved: int
    """Bytes for the stages other than the transport solve."""
    smooth: bool = False
    framed: bool = False
    """Whether frames make the plan by themselves, so that no route is taken."""

    @classmethod
    def of(
        cls, job: Job[Any, Any], setting: Setting, runtime: Runtime, reserved: int = 0, framed: bool = False
    ) -> Explanation:
        """`setting` is that of the job's transport solve."""
        lead, options, checkpoint = setting.lead, setting.options, runtime.checkpoint
        with_gpu = lead.gpu or lead.resident is not None or framed
        stages = {stage.name: stage.gpu and with_gpu for stage in job.schedule().stages}
        if not options.given:
            stages.pop(JUDGE_GIVEN, None)
        limits = {"restarts": options.restarts, "steps": options.max_iterations}
        notes = [(name, f"at most {limit:,}") for name, limit in limits.items() if limit is not None]
        if options.smoothing is not None:
            notes.append(("entropy", f"smoothing of {options.smoothing:g}"))
        if checkpoint:
            checkpoint.check(job)
            notes.append(("state", f"{'resumed from' if checkpoint.begun else 'kept in'} {shown(checkpoint.path)}"))
        return cls(
            setting.problem,
            setting.strategies,
            runtime.resources,
            stages,
            notes,
            reserved,
            bool(options.smoothing),
            framed,
        )

    @property
    def route(self) -> str:
        """The first term's gradient route while plans are soft: a name that `gradient` takes, or "frame"."""
        return "frame" if self.framed else self.strategies[0].soft

    @property
    def memory(self) -> int:
        """The most bytes that the solve expects to hold on the host."""
        dense = self.strategies[0].dense_plans and not self.strategies[0].gpu
        return self.reserved + plan_bytes(self.problem, dense) + sum(each.memory for each in self.strategies)

    @property
    def gpu_memory(self) -> int:
        """The same on a GPU, which is 0 if it uses none."""
        plans = plan_bytes(self.problem, True) if self.strategies[0].gpu else 0
        return plans + sum(each.gpu_memory for each in self.strategies)

    def _rows(self) -> Iterator[tuple[str, str]]:
        for term, strategy in zip(self.problem.comparisons, self.strategies, strict=False):
            yield from self._term_rows(term, strategy)
        layout = "dense, then sparse" if self.strategies[0].dense_plans else "sparse"
        layout = "dense" if self.smooth else layout
        for name, polytope in self.problem.polytopes.items():
            rows, columns = polytope.shape
            yield f"plan {name}", f"{rows:,} x {columns:,}, {'fixed' if name in self.problem.fixed else layout}"
        yield "stages", ", ".join(self.stages)
        yield from self.notes
        where = "tasks on the cluster" if self.resources.remote else "threads"
        yield "runs on", f"{self.resources.workers} {where}"
        yield "memory", f"up to {format_bytes(self.memory)} of a budget of {format_bytes(self.resources.budget)}"
        if self.strategies[0].gpu or self.strategies[0].resident is not None:
            yield from self._gpu_rows()
        elif any(self.stages.values()):
            yield "GPU", "the searches for nearest neighbours"

    def _gpu_rows(self) -> Iterator[tuple[str, str]]:
        parts = "plans and passes" if self.strategies[0].gpu else "passes only"
        yield "GPU", f"{parts}, up to {format_bytes(self.gpu_memory)} of its memory"
        hosted = [name for name, on_gpu in self.stages.items() if not on_gpu]
        hosted += [] if self.strategies[0].dense_plans else ["the steps of sparse plans"]
        yield "host", f"{', '.join(hosted)}: no GPU form"

    def _term_rows(self, term: Comparison, strategy: Strategy) -> Iterator[tuple[str, str]]:
        yield "term", f"axes {term.axes}, {term.loss.name} loss"
        for label, tensor in zip(("source", "target"), term.sides, strict=True):
            yield (
                label,
                repr(tensor)[1:-1] if tensor in term.points else f"shape {tensor.shape}, {tensor.nnz:,} entries",
            )
        if self.framed:
            yield from [("route", "nearest neighbours in one frame, with no finish")] * (not term.linear)
            return
        cached = f", with up to {format_bytes(strategy.cache)} of each side cached" if strategy.cache else ""
        yield "data", strategy.form.value + cached
        yield "route", routes()[strategy.soft].described(strategy.size)
        finish = routes()[strategy.sharp].title if strategy.sharp else "none: the plans go to their nearest vertex"
        yield "finish", "none: the plans stay soft" if self.smooth else finish
        yield "work", f"about {strategy.step_time:.2g} core-seconds a step, by a nominal cost model"
        if self.resources.remote and strategy.traffic:
            yield "traffic", f"about {format_bytes(strategy.traffic)} a step"

    def __repr__(self) -> str:
        return "\n".join(f"{label:8} {text}" for label, text in self._rows())
