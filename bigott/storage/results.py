"""Plans and results as named arrays."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from bigott.errors import StoreError
from bigott.plans.base import Plan
from bigott.plans.dense import DensePlan
from bigott.plans.items import Items
from bigott.plans.sparse import SparsePlan
from bigott.redaction import shown
from bigott.solution import HeldOut, Record, Solution
from bigott.storage.bundles import read_bundle, write_bundle
from bigott.storage.folders import Folder, PathLike
from bigott.storage.overlap import check_apart

Arrays = dict[str, np.ndarray]

_SIDES = "source", "target"
_ITEM_FIELDS = "weights", "ids", "offered"
_SPARSE_FIELDS = "data", "indices", "indptr"
_BY_SOURCE = "confidence", "known", "partners"
_MOST_CHANCE = 1.001
"""Sums in float32 may pass 1 by a little."""


def under(prefix: str, arrays: Mapping[str, Any]) -> Arrays:
    """The arrays that are there, each named within a group."""
    return {f"{prefix}/{name}": array for name, array in arrays.items() if array is not None}


def within(prefix: str, arrays: Arrays) -> Arrays:
    return {name[len(prefix) + 1 :]: array for name, array in arrays.items() if name.startswith(f"{prefix}/")}


def _sparse_arrays(matrix: csr_array) -> Arrays:
    return {field: getattr(matrix, field) for field in _SPARSE_FIELDS}


def _plan_arrays(plan: Plan) -> dict[str, Any]:
    arrays = _sparse_arrays(plan.matrix) if isinstance(plan, SparsePlan) else {"matrix": plan.matrix}
    arrays |= {field: getattr(plan, field) for field in _BY_SOURCE} | {"seed": np.array([plan.seed])}
    if plan.candidates is not None:
        arrays |= under("candidates", _sparse_arrays(plan.candidates))
    for side, items in zip(_SIDES, plan.sides, strict=True):
        arrays |= under(side, {field: getattr(items, field) for field in _ITEM_FIELDS})
    return arrays


def _sparse_from(arrays: Arrays, shape: tuple[int, int]) -> csr_array:
    if missing := [field for field in _SPARSE_FIELDS if field not in arrays]:
        raise ValueError(f"a sparse matrix lacks its {missing[0]}")
    matrix = csr_array(tuple(arrays[field] for field in _SPARSE_FIELDS), shape=shape)
    matrix.check_format(full_check=True)
    return matrix


def _check_range(name: str, array: np.ndarray, length: int, kinds: str, least: float, most: float) -> None:
    if array.shape != (length,) or array.dtype.kind not in kinds or not ((array >= least) & (array <= most)).all():
        raise ValueError(f"the array {name} does not hold {length:,} numbers from {least:,.0f} to {most:,.0f}")


def _check_matches(plan: Plan) -> None:
    sources, targets = plan.shape
    for name, positions in ("known", plan.known), ("partners", plan.partners):
        if positions is not None:
            _check_range(name, positions, sources, "iu", -1, targets - 1)
    if plan.confidence is not None:
        _check_range("confidence", plan.confidence, sources, "fiu", 0, _MOST_CHANCE)
    if plan.candidates is not None:
        _check_range("candidates/data", plan.candidates.data, plan.candidates.nnz, "fiu", 0, _MOST_CHANCE)


def plan_from(arrays: Arrays, source: Items, target: Items) -> Plan:
    shape, listed = (len(source), len(target)), within("candidates", arrays)
    more: dict[str, Any] = {field: arrays.get(field) for field in _BY_SOURCE}
    more |= {"seed": int(arrays.get("seed", [0])[0]), "candidates": _sparse_from(listed, shape) if listed else None}
    if "matrix" in arrays:
        return DensePlan(arrays["matrix"], source, target, **more)
    return SparsePlan(_sparse_from(arrays, shape), source, target, **more)


def _stored_plan(path: PathLike, name: str, arrays: Arrays) -> Plan:
    try:
        plan = plan_from(arrays, *(Items(**within(side, arrays)) for side in _SIDES))
        _check_matches(plan)
    except ValueError as error:
        raise StoreError(
            f"{shown(path)} is damaged: in plan {name!r}, {error}. Restore it or write it again."
        ) from error
    return plan


def _stored_verdict(path: PathLike, found: np.ndarray | None) -> bool | None:
    if found is not None and found.tolist() not in ([0], [1]):
        raise StoreError(f"{shown(path)} is damaged: its array found is not one 0 or 1. Restore it or write it again.")
    return None if found is None else bool(found[0])


def _stored_gap(path: PathLike, gap: np.ndarray | None) -> float | None:
    if gap is not None and not (gap.shape == (1,) and gap.dtype.kind == "f" and gap[0] >= 0):
        raise StoreError(
            f"{shown(path)} is damaged: its array gap is not one number of 0 or more. Restore it or write it again."
        )
    return None if gap is None else float(gap[0])


def save_result(result: Solution, path: PathLike, *, overwrite: bool = False) -> None:
    # A temporary store may be gone by now, and its place is then free.
    check_apart(path, [store for store in result.inputs if not Folder(store).local or os.path.exists(store)])
    arrays: Arrays = {}
    for name, plan in result.plans.items():
        arrays |= under(name, _plan_arrays(plan))
    # Version 0.1.0 passes over an array that it does not know, but fails on such an attribute.
    if result.found is not None:
        arrays["found"] = np.array([result.found], np.int8)
    if result.gap is not None:
        arrays["gap"] = np.array([result.gap], float)
    arrays |= under("embeddings", dict(zip(_SIDES, result.embeddings or (), strict=False)))
    attributes = {**vars(result), "plans": list(result.plans)}
    del attributes["embeddings"], attributes["inputs"], attributes["found"], attributes["gap"]
    write_bundle(path, "result", attributes, arrays, overwrite=overwrite)


def open_result(path: PathLike) -> Solution:
    attributes, arrays = read_bundle(path, "result")
    plans = {name: _stored_plan(path, name, within(name, arrays)) for name in attributes["plans"]}
    held_out, points = attributes.get("held_out"), within("embeddings", arrays)
    restored: dict[str, Any] = {
        "plans": plans,
        "records": tuple(Record(*row) for row in attributes["records"]),
        "term_weights": tuple(attributes["term_weights"]),
        "held_out": held_out and HeldOut(*held_out),
        "found": _stored_verdict(path, arrays.get("found")),
        "gap": _stored_gap(path, arrays.get("gap")),
        "embeddings": (points["source"], points["target"]) if points else None,
    }
    return Solution(**(attributes | restored))
