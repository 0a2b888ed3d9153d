"""Whether a job uses a GPU."""

import warnings
from collections.abc import Callable

from bigott.errors import BudgetError, DeviceError, DeviceWarning, GpuFaultError, ProblemError
from bigott.planning.budget import ShortfallError, within_budget
from bigott.planning.resources import Resources

_WORTH_A_GPU = 0.25
"""Nominal core-seconds a step, below which starting CUDA costs more than it saves."""


class Devices:
    """What the caller asked for, and whether a GPU has been given work."""

    def __init__(self, asked: str) -> None:
        if asked not in ("auto", "cpu", "gpu"):
            raise ProblemError(f"device={asked!r} must be 'auto', 'cpu' or 'gpu'.")
        self.asked, self.gpu_in_use = asked, False

    def fitted[T](
        self, fit: Callable[[Resources], T], resources: Resources, job: str, movable: Callable[[T], float]
    ) -> T:
        """`within_budget`, with or without GPUs. `movable` gives the nominal seconds of a step that have a GPU form."""
        if self.asked != "auto":
            self.gpu_in_use = self.asked == "gpu"
            return within_budget(fit, resources.with_gpus() if self.gpu_in_use else resources, job)
        try:
            on_cpu = within_budget(fit, resources, job)
        except BudgetError:
            if (on_gpu := self._on_any_gpu(fit, resources)) is None:
                raise
            return on_gpu
        on_gpu = self._on_any_gpu(fit, resources) if movable(on_cpu) >= _WORTH_A_GPU else None
        return on_cpu if on_gpu is None else on_gpu

    def _on_any_gpu[T](self, fit: Callable[[Resources], T], resources: Resources) -> T | None:
        try:
            fitted = fit(resources.with_gpus())
        except GpuFaultError as fault:
            self.give_up(fault)
            return None
        except DeviceError, ShortfallError:
            return None
        self.gpu_in_use = True
        return fitted

    def give_up(self, fault: GpuFaultError) -> None:
        self.asked, self.gpu_in_use = "cpu", False
        message = f"{fault} The work goes on on the CPU. To leave the GPU alone, pass device='cpu'."
        warnings.warn(message, DeviceWarning, stacklevel=2)
