"""Where a job runs and what it may use, as every entry point sets it up."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

from dask.system import CPU_COUNT
from dask.utils import format_bytes

from bigott.errors import BudgetError, DeviceError, ProblemError
from bigott.execution.budget import memory_budget
from bigott.execution.cluster import ClusterPasses, task_slots, workers_gpu_memory
from bigott.execution.passes import Passes
from bigott.execution.threads import serial_blas
from bigott.gradients.choice import Resources, Wishes, choose_strategies
from bigott.gradients.strategy import Strategy
from bigott.kernels.cuda.launch import gpu_memory
from bigott.problem.posed import Problem
from bigott.tensors.base import Tensor

_GPU_SHARE = 0.8
"""The share of a GPU's free memory that a job may take. CuPy's pool and its libraries need the rest."""
_WORTH_A_GPU = 0.25
"""Nominal core-seconds a step, below which starting CUDA costs more than it saves."""


@dataclass(frozen=True)
class Runtime:
    resources: Resources
    client: Any = None
    memory: int | None = None
    """The budget, if the caller set one. It then holds for a GPU's memory too."""

    @classmethod
    def of(cls, memory: int | str | None, client: Any = None) -> Runtime:
        budget = memory_budget(memory)
        resources = Resources(budget, CPU_COUNT)
        if client is not None:
            slots = task_slots(client)
            resources = Resources(budget, len(slots), max(slot.threads for slot in slots))
        return cls(resources, client, None if memory is None else budget)

    def strategies(self, problem: Problem, wishes: Wishes, device: str) -> list[Strategy]:
        if device not in ("auto", "cpu", "gpu"):
            raise ProblemError(f"device={device!r} must be 'auto', 'cpu' or 'gpu'.")
        if device == "gpu":
            return choose_strategies(problem, self._with_gpus(), wishes)
        try:
            on_cpu = choose_strategies(problem, self.resources, wishes)
        except BudgetError:
            with suppress(DeviceError):
                if device == "auto":
                    return choose_strategies(problem, self._with_gpus(), wishes)
            raise
        if device == "auto" and _worth_a_gpu(problem, on_cpu):
            with suppress(DeviceError, BudgetError):
                on_gpu = choose_strategies(problem, self._with_gpus(), wishes)
                if on_gpu[0].dense_plans:
                    return on_gpu
        return on_cpu

    def _with_gpus(self) -> Resources:
        """On a cluster every worker must own a GPU, and the driver uses one if it has one."""
        if self.client is None:
            driver = workers = gpu_memory()
        else:
            driver, workers = 0, workers_gpu_memory(self.client)
            with suppress(DeviceError):
                driver = gpu_memory()
        driver, workers = (int(min(_GPU_SHARE * free, self.memory or math.inf)) for free in (driver, workers))
        return replace(self.resources, gpu=driver, workers_gpu=workers)

    @contextmanager
    def passes(self, tensors: Sequence[Tensor]) -> Iterator[Passes]:
        """Run a job's passes over these tensors. What workers kept is released at the end."""
        if self.client is not None and all(tensor.in_memory for tensor in tensors):
            raise ProblemError(
                "A cluster's workers read their chunks from stores, and these tensors are in memory. Write them with "
                "bigott.save, or leave `client` out."
            )
        with closing(Passes() if self.client is None else ClusterPasses(self.client)) as passes, serial_blas():
            try:
                yield passes
            except BudgetError:
                raise
            except MemoryError as error:  # CuPy's is one too, and gives the bytes asked for and held.
                sizes = ", ".join(f"shape {tensor.shape} with {tensor.nnz:,} entries" for tensor in tensors)
                raise BudgetError(
                    f"Memory ran out ({error}) on tensors of {sizes}, under a budget of "
                    f"{format_bytes(self.resources.budget)}. Something else may be using it: lower `memory`."
                ) from error


def _worth_a_gpu(problem: Problem, strategies: Sequence[Strategy]) -> bool:
    """Sparse plans and users' loss functions run on the CPU anyway."""
    cells = sum(math.prod(problem.polytopes[name].shape) for name in problem.free)
    suited = strategies[0].dense_plans and all(term.loss.built_in for term in problem.comparisons)
    return suited and not problem.linear and sum(each.step_time for each in strategies) + 5e-9 * cells >= _WORTH_A_GPU


def checked_count(value: Any, name: str, least: int) -> Any:
    if value is not None and not (hasattr(value, "__index__") and value >= least):
        raise ProblemError(f"{name}={value!r} must be a whole number, {least} or more.")
    return value if value is None else int(value)
