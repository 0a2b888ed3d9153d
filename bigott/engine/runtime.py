"""Where a job runs and what it may use, as every front door sets it up."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from dask.utils import format_bytes

from bigott.engine.loop import Callback, Run, solve
from bigott.engine.method import Job
from bigott.engine.state import State
from bigott.errors import BudgetError, ProblemError
from bigott.execution.cluster import ClusterPasses
from bigott.execution.passes import Passes
from bigott.execution.progress import progress_bar
from bigott.kernels.threads import serial_blas
from bigott.planning.devices import checked_device, on_device
from bigott.planning.resources import Resources
from bigott.problem.checks import checked_count
from bigott.storage.overlap import paths_in
from bigott.tensors.base import Tensor

if TYPE_CHECKING:
    from bigott.engine.checkpoints import Checkpoint

T = TypeVar("T")

RUNNING = "memory", "client", "device", "checkpoint", "progress"
"""The options of every front door. They say where and how it runs, and never what it does."""


class Runtime:
    def __init__(
        self,
        inputs: Any = (),
        seed: Any = 0,
        *,
        memory: int | str | None = None,
        client: Any = None,
        device: str = "auto",
        checkpoint: str | PathLike[str] | None = None,
        progress: bool | None = None,
    ) -> None:
        """`inputs` are the caller's arguments that may name stores. `seed` is a number, a generator or None."""
        self.inputs, self.device, self.progress = paths_in(inputs), checked_device(device), progress
        self.checkpoint = None if checkpoint is None else _opened(checkpoint, self.inputs)
        if memory is None and self.checkpoint:
            memory = self.checkpoint.budget  # What is free changes from run to run, and the route must not.
        self.seed, self.resources = self._seed(seed), Resources.of(memory, client)
        self.passes = Passes() if client is None else ClusterPasses(client)

    def _seed(self, given: Any) -> int:
        """A seed that is drawn comes from the checkpoint, once there is one."""
        if not isinstance(given, np.random.Generator | np.random.RandomState | None):
            return checked_count(given, "seed", 0)
        if self.checkpoint and self.checkpoint.seed is not None:
            return self.checkpoint.seed
        if isinstance(given, np.random.RandomState):
            return int(given.randint(2**31 - 1))
        return int(np.random.default_rng(given).integers(2**63))

    def plan(self, fit: Callable[[Resources], T], job: str, movable: Callable[[T], float]) -> T:
        """What `fit` makes of the budget, on the device that suits."""
        return on_device(fit, self.resources, job, self.device, movable)

    def solve(self, job: Job[Any, T]) -> T:
        run = Run(job)
        with self.working_on(job.tensors), progress_bar(job.name, self.progress, unit=" steps") as bar:
            callbacks: list[Callback] = [] if bar.disable else [partial(_report, bar)]
            if not self.checkpoint:
                return solve(run, run.first_state(), callbacks)
            state = self.checkpoint.resume(job, run, self.resources.budget, self.seed)
            return solve(run, state, [*callbacks, partial(self.checkpoint.keep, run)])

    @contextmanager
    def working_on(self, tensors: Sequence[Tensor]) -> Iterator[None]:
        """For as long as `passes` go over these tensors. What workers kept is released at the end."""
        if self.resources.remote and all(tensor.in_memory for tensor in tensors):
            raise ProblemError(
                "A cluster's workers read their chunks from stores, and these tensors are in memory. Write them with "
                "bigott.save, or leave `client` out."
            )
        with closing(self.passes), serial_blas():
            try:
                yield
            except BudgetError:
                raise
            except MemoryError as error:  # CuPy's is one too, and gives the bytes asked for and held.
                sizes = ", ".join(f"shape {tensor.shape} with {tensor.nnz:,} entries" for tensor in tensors)
                raise BudgetError(
                    f"Memory ran out ({error}) on tensors of {sizes}, under a budget of "
                    f"{format_bytes(self.resources.budget)}. Something else may be using it: lower `memory`."
                ) from error


def _opened(path: str | PathLike[str], inputs: Sequence[str]) -> Checkpoint:
    from bigott.engine.checkpoints import Checkpoint  # Zarr takes a while to load.

    return Checkpoint(path, inputs)


def _report(bar: Any, state: State[Any]) -> None:
    words = [state.stage]
    while state.inner:
        state = state.inner
        words.append(state.stage)
    if state.history:
        words += [f"value {state.history[-1].value:.4g}", f"sharpness {state.history[-1].sharpness:.2f}"]
    bar.set_postfix_str(", ".join(words), refresh=False)
    bar.update()
