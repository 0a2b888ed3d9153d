"""Optimal Tensor Transport: align two tensors of any order, in memory or out of core."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bigott.errors import (
    BigottError,
    BudgetError,
    ConvergenceWarning,
    DataError,
    DeviceError,
    DeviceWarning,
    EstimateWarning,
    ProblemError,
    StoreError,
)

if TYPE_CHECKING:
    from bigott.api.alignment import align, explain, objective
    from bigott.api.barycenter import barycenter
    from bigott.api.points import Points
    from bigott.api.stores import open, save
    from bigott.api.triplets import align_triplets
    from bigott.estimators.adaptation import DomainAdaptation
    from bigott.estimators.clustering import TripletClustering
    from bigott.estimators.coclustering import CoClustering
    from bigott.estimators.preferences import preference_tensor
    from bigott.problem.terms import ClassPenalty, Cost, Term
    from bigott.reading.files import ingest
    from bigott.reading.triplets import from_triplets
    from bigott.result import Plan, Result
    from bigott.tensors.base import Tensor

# Names load on first use, so that `import bigott` does not wait for Numba, Dask and Zarr.
_HOMES = {
    "ClassPenalty": "problem.terms",
    "CoClustering": "estimators.coclustering",
    "DomainAdaptation": "estimators.adaptation",
    "Cost": "problem.terms",
    "Plan": "result",
    "Points": "api.points",
    "Result": "result",
    "Tensor": "tensors.base",
    "Term": "problem.terms",
    "TripletClustering": "estimators.clustering",
    "align": "api.alignment",
    "align_triplets": "api.triplets",
    "barycenter": "api.barycenter",
    "explain": "api.alignment",
    "from_triplets": "reading.triplets",
    "ingest": "reading.files",
    "objective": "api.alignment",
    "open": "api.stores",
    "preference_tensor": "estimators.preferences",
    "save": "api.stores",
}

__all__ = [
    "BigottError",
    "BudgetError",
    "ClassPenalty",
    "CoClustering",
    "ConvergenceWarning",
    "Cost",
    "DataError",
    "DeviceError",
    "DeviceWarning",
    "DomainAdaptation",
    "EstimateWarning",
    "Plan",
    "Points",
    "ProblemError",
    "Result",
    "StoreError",
    "Tensor",
    "Term",
    "TripletClustering",
    "align",
    "align_triplets",
    "barycenter",
    "explain",
    "from_triplets",
    "ingest",
    "objective",
    "open",
    "preference_tensor",
    "save",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bigott' has no attribute {name!r}")
    return getattr(import_module(f"bigott.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
