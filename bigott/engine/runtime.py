"""Where a job runs and what it may use, as every front door sets it up."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from dask.utils import format_bytes

from bigott.engine.loop import Callback, Run, solve
from bigott.engine.method import Job
from bigott.engine.recovery import Recovery
from bigott.engine.state import State
from bigott.errors import BudgetError, DataError, GpuFaultError, ProblemError, StoreError
from bigott.execution.cluster import ClusterPasses
from bigott.execution.passes import Passes
from bigott.execution.progress import progress_bar
from bigott.kernels.threads import serial_blas
from bigott.planning.devices import Devices
from bigott.planning.resources import Resources
from bigott.problem.checks import checked_count
from bigott.storage.overlap import paths_in
from bigott.tensors.base import Tensor

if TYPE_CHECKING:
    from bigott.engine.checkpoints import Checkpoint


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
        self.inputs, self._devices, self.progress = paths_in(inputs), Devices(device), progress
        self.checkpoint = None if checkpoint is None else _opened(checkpoint, self.inputs)
        if memory is None and self.checkpoint:
            memory = self.checkpoint.budget  # What is free changes from run to run, and the route must not.
        self.seed, self.resources = self._seed(seed), Resources.of(memory, client)
        self.passes = self._new_passes()

    def _new_passes(self) -> Passes:
        return ClusterPasses(self.resources.client) if self.resources.remote else Passes()

    def _seed(self, given: Any) -> int:
        """A seed that is drawn comes from the checkpoint, once there is one."""
        if not isinstance(given, np.random.Generator | np.random.RandomState | None):
            return checked_count(given, "seed", 0)
        if self.checkpoint and self.checkpoint.seed is not None:
            return self.checkpoint.seed
        if isinstance(given, np.random.RandomState):
            return int(given.randint(2**31 - 1))
        return int(np.random.default_rng(given).integers(2**63))

    def plan[T](self, fit: Callable[[Resources], T], job: str, movable: Callable[[T], float]) -> T:
        """What `fit` makes of the budget, on the device that suits."""
        return self._devices.fitted(fit, self.resources, job, movable)

    def solve[T](self, pose: Callable[[], Job[Any, T]]) -> T:
        """`pose` plans the job. If a GPU that was not asked for fails, it plans it again, for the CPU."""
        recovery = Recovery()
        try:
            return self._solved(pose(), recovery)
        except DataError, ProblemError, StoreError:
            raise
        except Exception as error:
            if self._devices.asked == "gpu" and type(error).__module__.startswith("cupy"):
                raise GpuFaultError.of(error) from error
            if self._devices.asked != "auto" or not self._devices.gpu_in_use:
                raise
            # Whose fault it was cannot be told from its class. One that is not the GPU's comes up again.
            self._devices.give_up(GpuFaultError.of(error))
        if not recovery.rescue() and self.checkpoint:
            self.checkpoint = _opened(self.checkpoint.path, self.inputs)
        self.passes = self._new_passes()
        return self._solved(pose(), recovery)

    def _solved[T](self, job: Job[Any, T], recovery: Recovery) -> T:
        run = Run(job)
        with self.working_on(job.tensors), progress_bar(job.name, self.progress, unit=" steps") as bar:
            state = recovery.state_for(run) or self._first_state(job, run)
            callbacks: list[Callback] = [partial(recovery.note, run)]
            callbacks += [] if bar.disable else [partial(_report, bar)]
            callbacks += [partial(self.checkpoint.keep, run)] if self.checkpoint else []
            return solve(run, state, callbacks)

    def _first_state[T](self, job: Job[Any, T], run: Run[Any, T]) -> State[Any]:
        if self.checkpoint:
            return self.checkpoint.resume(job, run, self.resources.budget, self.seed)
        return run.first_state()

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
