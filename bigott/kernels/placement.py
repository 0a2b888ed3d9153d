"""Arrays on the host and on the GPU, and every transfer between the two.

Only tensors and matrices the size of a plan live on the GPU. Vectors and narrow factors stay with the host, and each
primitive uploads those that it needs.
"""

import sys
from typing import Any

import numpy as np

_GPU_BATCH = 2**24
"""Cells. With fewer, starting a kernel takes longer than running it."""


def on_gpu(array: Any) -> bool:
    return isinstance(array, getattr(sys.modules.get("cupy"), "ndarray", ()))


def namespace(gpu: bool) -> Any:
    """CuPy or NumPy."""
    if not gpu:
        return np
    import cupy

    return cupy


def placed(array: Any, gpu: bool) -> Any:
    """The array on the GPU or on the host, copied only if it is not there."""
    if on_gpu(array):
        return array if gpu else array.get()
    return namespace(True).asarray(array) if gpu else array


def on_host(array: Any) -> Any:
    return placed(array, False)


def like(array: Any, other: Any) -> Any:
    """The array, where the other one is."""
    return placed(array, on_gpu(other))


def contiguous(array: Any, dtype: Any = None) -> Any:
    return namespace(on_gpu(array)).ascontiguousarray(array, dtype)


def batch_cells(gpu: bool, cached: int) -> int:
    """How many cells to work on at a time, where `cached` would stay in a CPU's cache."""
    return _GPU_BATCH if gpu else cached


def sparse_on_gpu(matrix: Any) -> Any:
    """A SciPy matrix as one for cuSPARSE."""
    import cupyx.scipy.sparse

    rows = matrix.tocsr()
    arrays = rows.data.astype(np.float32), rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
    return cupyx.scipy.sparse.csr_matrix(tuple(placed(array, True) for array in arrays), shape=rows.shape)
