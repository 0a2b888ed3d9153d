"""Other libraries' arrays as tensors, checked."""

import math
import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

import dask.base
import dask.threaded
import numpy as np
import scipy.sparse
from dask.utils import format_bytes

from bigott.errors import BudgetError, DataError
from bigott.execution.memory import memory_budget
from bigott.kernels.threads import pool
from bigott.tensors.base import MAX_AXIS_LENGTH, MAX_ORDER, Tensor
from bigott.tensors.dense import RUN_CELLS, DenseTensor, over_runs
from bigott.tensors.memory import SparseTensor
from bigott.tensors.sorting import canonical


def as_tensor(data: Any, name: str = "array", budget: int | None = None, infinite: bool = False) -> Tensor:
    """A tensor from a NumPy, SciPy, pydata/sparse or Dask array, or from a DataFrame read as a labelled matrix.

    `infinite` lets plus infinity through, as costs may hold it.
    """
    if isinstance(data, Tensor):
        return data.written_out(name, budget)
    if is_instance(data, "dask.array", "Array"):
        return _from_dask(data, name, budget or memory_budget(None), infinite)
    if is_instance(data, "pandas", "DataFrame") or is_instance(data, "pandas", "Series"):
        check_expansion(data, name, budget)
        ids = [np.asarray(labels.to_flat_index() if labels.nlevels == 1 else labels.map(str)) for labels in data.axes]
        return _from_dense(data.to_numpy(na_value=np.nan), name, infinite, ids)
    if scipy.sparse.issparse(data):
        entries = data.tocoo()
        return _from_entries(np.array(entries.coords), entries.data, entries.shape, name, infinite)
    if is_instance(data, "sparse", "SparseArray"):
        entries = data.asformat("coo")
        if entries.fill_value != 0:
            check_fits(8 * entries.size, name, budget or memory_budget(None))
            return _from_dense(entries.todense(), name, infinite)
        return _from_entries(entries.coords, entries.data, entries.shape, name, infinite)
    # A contiguous array of floats is used where it lies, in a mapped file too.
    if not (isinstance(data, np.ndarray) and data.dtype in (np.float32, np.float64) and data.flags.c_contiguous):
        check_expansion(data, name, budget)
    return _from_dense(data, name, infinite)


def check_expansion(data: Any, name: str, budget: int | None) -> None:
    """Refuse a lazy, mapped, broadcast or sparse-column array whose cells would not fit in memory."""
    cells, held = math.prod(getattr(data, "shape", (0,))), 0
    if hasattr(data, "memory_usage"):
        held = np.sum(data.memory_usage(index=False))
    elif isinstance(data, np.ndarray) and not isinstance(data, np.memmap):
        start, end = np.lib.array_utils.byte_bounds(data)
        held = end - start
    if cells > held:
        check_fits(8 * cells, name, budget or memory_budget(None))


def is_instance(data: Any, module: str, name: str) -> bool:
    """Whether `data` is of a library's type, without importing a library that the user has not."""
    return isinstance(data, getattr(sys.modules.get(module), name, ()))


def _check_shape(shape: Sequence[int], name: str) -> None:
    if not 1 <= len(shape) <= MAX_ORDER:
        raise DataError(f"The {name} has {len(shape)} axes. A tensor has 1 to {MAX_ORDER}.")
    if min(shape) == 0:
        raise DataError(f"The {name} is empty: its shape is {tuple(shape)}.")
    if max(shape) > MAX_AXIS_LENGTH:
        raise DataError(f"The {name} has an axis of length {max(shape):,}. The limit is {MAX_AXIS_LENGTH:,}.")


def check_fits(
    size: int, name: str, budget: int, advice: str = "write its entries to Parquet and pass that to bigott.ingest"
) -> None:
    if size > budget:
        raise BudgetError(
            f"The {name} needs over {format_bytes(size)} in memory, and the budget is {format_bytes(budget)}. "
            f"Raise `memory`, or {advice}."
        )


def _real(data: Any, name: str) -> np.ndarray:
    if np.ma.is_masked(data):
        raise DataError(f"The {name} has masked cells. Fill them first, as in array.filled(0).")
    try:
        array = np.asarray(data)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"its type is {array.dtype}")
        return array if array.dtype == np.float32 else array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise DataError(
            f"The {name} must be an array of real numbers ({error}). For a table with one entry a row, or for a "
            "graph, use bigott.ingest."
        ) from error


def _allowed(values: np.ndarray, infinite: bool) -> np.ndarray:
    return values > -np.inf if infinite else np.isfinite(values)


def _first_refused(infinite: bool, values: np.ndarray) -> int | None:
    allowed = _allowed(values, infinite)
    return None if allowed.all() else int(allowed.argmin())


def _refuse_value(value: float, position: Any, name: str) -> DataError:
    shown = "NaN" if np.isnan(value) else value
    return DataError(f"The {name} holds {shown} at position {tuple(map(int, position))}. Values must be finite.")


def _from_dense(data: Any, name: str, infinite: bool, ids: Sequence[np.ndarray] | None = None) -> DenseTensor:
    array = _real(data, name)
    _check_shape(array.shape, name)
    array = np.ascontiguousarray(array)
    for number, at in enumerate(over_runs(partial(_first_refused, infinite), array)):
        if at is not None:
            position = np.unravel_index(number * RUN_CELLS + at, array.shape)
            raise _refuse_value(float(array[position]), position, name)
    return DenseTensor(array, ids)


def _from_entries(
    indices: np.ndarray, values: np.ndarray, shape: Sequence[int], name: str, infinite: bool
) -> SparseTensor:
    _check_shape(shape, name)
    values = _real(values, name)
    outside = ((indices < 0) | (indices >= np.array(shape)[:, None])).any(axis=0)
    if outside.any():
        position = tuple(indices[:, outside.argmax()].tolist())
        raise DataError(f"The {name} has an entry at {position}, which is out of range for its shape {tuple(shape)}.")
    entries = canonical(indices.astype(np.int32), values, shape)
    if not _allowed(entries.values, infinite).all():
        first = np.argmin(_allowed(entries.values, infinite))
        raise _refuse_value(entries.values[first], entries.indices[:, first], name)
    return SparseTensor(entries, shape)


def computed(array: Any) -> Any:
    """Dask's own pool of threads does not outlive a fork."""
    threaded = dask.base.get_scheduler(collections=[array]) is dask.threaded.get
    return array.compute(pool=pool("arrays")) if threaded else array.compute()


def _from_dask(array: Any, name: str, budget: int, infinite: bool) -> Tensor:
    """Dense blocks that fit are computed at once. Otherwise only each block's non-zero entries are kept."""
    if np.isnan(array.size):
        array = array.copy().compute_chunk_sizes()
    _check_shape(array.shape, name)
    if isinstance(array._meta, np.ndarray) and 32 * array.size <= budget:
        return _from_dense(computed(array), name, infinite)
    if isinstance(array._meta, np.ndarray):
        cell = array.itemsize + (0 if array.dtype in (np.float32, np.float64) else 8)
        advice = "make the array with smaller chunks"
        check_fits(cell * math.prod(array.chunksize), f"{name}'s block of shape {array.chunksize}", budget, advice)
    corners = [np.cumsum([0, *lengths]) for lengths in array.chunks]
    indices, values, size = [np.empty((array.ndim, 0), np.int64)], [np.empty(0)], 0
    for block in np.ndindex(array.numblocks):
        corner = np.array([starts[at] for starts, at in zip(corners, block, strict=True)])
        if array.blocks[block].size:
            tensor = as_tensor(
                computed(array.blocks[block]), f"{name}'s block from {tuple(corner.tolist())}", budget, infinite
            )
            size += tensor.nnz * (24 * array.ndim + 40)
            check_fits(size, name, budget)
            for chunk in tensor.chunks():
                indices.append(chunk.indices + corner[:, None])
                values.append(chunk.values)
    return _from_entries(np.concatenate(indices, axis=1), np.concatenate(values), array.shape, name, infinite)
