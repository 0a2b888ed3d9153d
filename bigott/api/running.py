"""Where a job runs and what it may use, as every entry point sets it up."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

from dask.system import CPU_COUNT

from bigott.errors import ProblemError
from bigott.execution.budget import memory_budget
from bigott.execution.passes import Passes
from bigott.execution.threads import serial_blas
from bigott.gradients.choice import Resources
from bigott.tensors.base import Tensor


@dataclass(frozen=True)
class Runtime:
    resources: Resources
    client: Any = None

    @classmethod
    def of(cls, memory: int | str | None, client: Any = None) -> Runtime:
        if client is None:
            return cls(Resources(memory_budget(memory), CPU_COUNT))
        from bigott.execution.cluster import task_slots

        slots = task_slots(client)
        return cls(Resources(memory_budget(memory), len(slots), max(slot.threads for slot in slots)), client)

    @contextmanager
    def passes(self, tensors: Sequence[Tensor]) -> Iterator[Passes]:
        """Run a job's passes over these tensors. What workers kept is released at the end."""
        if self.client is None:
            passes = Passes()
        elif all(tensor.in_memory for tensor in tensors):
            raise ProblemError(
                "A cluster's workers read their chunks from stores, and these tensors are in memory. Write them with "
                "bigott.save, or leave `client` out."
            )
        else:
            from bigott.execution.cluster import ClusterPasses

            passes = ClusterPasses(self.client)
        with closing(passes), serial_blas():
            yield passes


def checked_count(value: Any, name: str, least: int) -> Any:
    if value is not None and not (hasattr(value, "__index__") and value >= least):
        raise ProblemError(f"{name}={value!r} must be a whole number, {least} or more.")
    return value if value is None else int(value)
