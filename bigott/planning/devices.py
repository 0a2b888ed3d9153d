"""Whether a job uses a GPU."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from bigott.errors import BudgetError, DeviceError, ProblemError
from bigott.planning.budget import ShortfallError, within_budget
from bigott.planning.resources import Resources

T = TypeVar("T")

_WORTH_A_GPU = 0.25
"""Nominal core-seconds a step, below which starting CUDA costs more than it saves."""


def checked_device(device: str) -> str:
    if device not in ("auto", "cpu", "gpu"):
        raise ProblemError(f"device={device!r} must be 'auto', 'cpu' or 'gpu'.")
    return device


def on_device(
    fit: Callable[[Resources], T], resources: Resources, job: str, device: str, movable: Callable[[T], float]
) -> T:
    """`within_budget`, with or without GPUs. `movable` gives the nominal seconds of a step that have a GPU form."""
    if device != "auto":
        return within_budget(fit, resources.with_gpus() if device == "gpu" else resources, job)
    try:
        on_cpu = within_budget(fit, resources, job)
    except BudgetError:
        with suppress(DeviceError, ShortfallError):
            return fit(resources.with_gpus())
        raise
    if movable(on_cpu) >= _WORTH_A_GPU:
        with suppress(DeviceError, ShortfallError):
            return fit(resources.with_gpus())
    return on_cpu
