"""Optimal Tensor Transport: align two tensors of any order, in memory or out of core."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bigott.errors import BigottError, BudgetError, ConvergenceWarning, DataError, ProblemError, StoreError

if TYPE_CHECKING:
    from bigott.api import align, explain, objective
    from bigott.plans.base import Plan
    from bigott.reading.files import ingest
    from bigott.reading.triplets import from_triplets
    from bigott.result import Result
    from bigott.storage.opening import open

# Names load on first use, so that `import bigott` does not wait for Numba, Dask and Zarr.
_HOMES = {
    "Plan": "plans.base",
    "Result": "result",
    "align": "api",
    "explain": "api",
    "from_triplets": "reading.triplets",
    "ingest": "reading.files",
    "objective": "api",
    "open": "storage.opening",
}

__all__ = [
    "BigottError",
    "BudgetError",
    "ConvergenceWarning",
    "DataError",
    "Plan",
    "ProblemError",
    "Result",
    "StoreError",
    "align",
    "explain",
    "from_triplets",
    "ingest",
    "objective",
    "open",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bigott' has no attribute {name!r}")
    return getattr(import_module(f"bigott.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
