"""Plans and results as named arrays."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from bigott.plans.base import Plan
from bigott.plans.dense import DensePlan
from bigott.plans.items import Items
from bigott.plans.sparse import SparsePlan
from bigott.solution import HeldOut, Record, Solution
from bigott.storage.bundles import read_bundle, write_bundle
from bigott.storage.folders import Folder, PathLike
from bigott.storage.overlap import check_apart

Arrays = dict[str, np.ndarray]

_SIDES = "source", "target"
_ITEM_FIELDS = "weights", "ids", "offered"
_SPARSE_FIELDS = "data", "indices", "indptr"


def under(prefix: str, arrays: Mapping[str, Any]) -> Arrays:
    """The arrays that are there, each named within a group."""
    return {f"{prefix}/{name}": array for name, array in arrays.items() if array is not None}


def within(prefix: str, arrays: Arrays) -> Arrays:
    return {name[len(prefix) + 1 :]: array for name, array in arrays.items() if name.startswith(f"{prefix}/")}


def matrix_arrays(plan: Plan) -> Arrays:
    if isinstance(plan, SparsePlan):
        return {field: getattr(plan.matrix, field) for field in _SPARSE_FIELDS}
    return {"matrix": plan.matrix}


def plan_from(arrays: Arrays, source: Items, target: Items) -> Plan:
    more = arrays.get("confidence"), arrays.get("known"), int(arrays.get("seed", [0])[0])
    if "matrix" in arrays:
        return DensePlan(arrays["matrix"], source, target, *more)
    matrix = csr_array(tuple(arrays[field] for field in _SPARSE_FIELDS), shape=(len(source), len(target)))
    matrix.check_format(full_check=True)
    return SparsePlan(matrix, source, target, *more)


def save_result(result: Solution, path: PathLike, *, overwrite: bool = False) -> None:
    # A temporary store may be gone by now, and its place is then free.
    check_apart(path, [store for store in result.inputs if not Folder(store).local or os.path.exists(store)])
    arrays: Arrays = {}
    for name, plan in result.plans.items():
        arrays |= under(name, {**matrix_arrays(plan), "confidence": plan.confidence, "known": plan.known})
        arrays |= under(name, {"seed": np.array([plan.seed])})
        for side, items in zip(_SIDES, plan.sides, strict=True):
            arrays |= under(f"{name}/{side}", {field: getattr(items, field) for field in _ITEM_FIELDS})
    arrays |= under("embeddings", dict(zip(_SIDES, result.embeddings or (), strict=False)))
    attributes = {**vars(result), "plans": list(result.plans)}
    del attributes["embeddings"], attributes["inputs"]
    write_bundle(path, "result", attributes, arrays, overwrite=overwrite)


def open_result(path: PathLike) -> Solution:
    attributes, arrays = read_bundle(path, "result")
    plans = {
        name: plan_from(within(name, arrays), *(Items(**within(f"{name}/{side}", arrays)) for side in _SIDES))
        for name in attributes["plans"]
    }
    held_out, points = attributes.get("held_out"), within("embeddings", arrays)
    restored: dict[str, Any] = {
        "plans": plans,
        "records": tuple(Record(*row) for row in attributes["records"]),
        "term_weights": tuple(attributes["term_weights"]),
        "held_out": held_out and HeldOut(*held_out),
        "embeddings": (points["source"], points["target"]) if points else None,
    }
    return Solution(**(attributes | restored))
