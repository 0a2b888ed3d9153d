"""The GPU forms of the primitives on entries and fibers."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from bigott.errors import BudgetError
from bigott.kernels.cuda.launch import blocks, launch, upload, zeros
from bigott.kernels.placement import namespace


class Contraction:
    """`kernels.contraction.Contraction` for chunks on the GPU."""

    def __init__(self, factors: Sequence[np.ndarray], mirror: int = 0) -> None:
        self._mirror, ranks = mirror, [factor.shape[1] for factor in factors]
        offsets = np.cumsum([0, *(factor.size for factor in factors)])
        if offsets[-1] >= 2**31:
            raise BudgetError(f"Factors of {offsets[-1]:,} numbers are past the GPU's limit of 2^31. Lower `rank`.")
        flat = np.concatenate([factor.ravel() for factor in factors])
        self._factors = upload(flat), upload(offsets, np.int64), upload(np.array(ranks), np.int64)
        self._sums = [zeros((len(factor), *ranks[:axis], *ranks[axis + 1 :])) for axis, factor in enumerate(factors)]

    def add(self, indices: Any, values: Any) -> None:
        order, count = indices.shape
        for axis, sums in enumerate(self._sums):
            width = math.prod(sums.shape[1:])
            where = np.int32(order), np.int32(axis)
            launch(
                "contract", blocks(count * width // 1024), indices, values, count, *where, *self._factors, width, sums
            )

    def result(self) -> list[np.ndarray]:
        sums = [array.get() for array in self._sums]
        if not self._mirror:
            return sums
        last = sums[-2] + self._mirror * sums[-1]
        return [*(array + self._mirror * array.swapaxes(-1, -2) for array in sums[:-2]), last, self._mirror * last]


class TupleFinder:
    """A `TupleTable`'s arrays on the GPU."""

    def __init__(
        self, slots: np.ndarray, rows: np.ndarray, lengths: np.ndarray, direct: bool, golden: np.uint64
    ) -> None:
        arrays = upload(slots, np.int32), len(slots), upload(rows, np.int32), upload(lengths, np.uint64)
        self._table = *arrays, np.int32(direct), golden

    def __call__(self, indices: Any, axes: Sequence[int]) -> Any:
        count = indices.shape[1]
        numbers, chosen = zeros(count, np.int32), upload(np.array(axes), np.int64)
        launch("find", blocks(count // 256), indices, count, chosen, np.int32(len(axes)), *self._table, numbers)
        return numbers


def _rows(matrix: csr_array) -> tuple[Any, Any, Any]:
    return upload(matrix.indptr, np.int64), upload(matrix.indices, np.int32), upload(matrix.data)


def add_product(matrix: Any, left: csr_array, right: csr_array) -> None:
    launch("add_product", blocks(len(matrix)), *_rows(left), *_rows(right), *matrix.shape, matrix)


def unfolded_product(unfolding: csr_array, fibers: np.ndarray, matrices: Sequence[Any], columns: np.ndarray) -> Any:
    (n, _), m, held = unfolding.shape, columns.shape[1], [upload(matrix) for matrix in matrices]
    rows = *_rows(unfolding), int(n)
    addresses = upload(np.array([matrix.data.ptr for matrix in held], np.uint64), np.uint64)
    strides = upload(np.array([matrix.shape[1] for matrix in held]), np.int64)
    out, lookup = zeros((n, m)), (upload(fibers, np.int32), fibers.shape[1], np.int32(len(held)), addresses, strides)
    launch("unfolded_product", blocks(n * m // 256), *rows, *lookup, upload(columns, np.int32), m, out)
    return upload(out.T)


def absolute_distances(source: np.ndarray, target: np.ndarray) -> Any:
    out = zeros((source.shape[1], target.shape[1]))
    launch("absolute_distances", blocks(out.size // 1024), upload(source), upload(target), len(source), *out.shape, out)
    return out


class Uploader:
    """Copies arrays to the GPU through a pinned buffer, on a stream of its own, so that kernels run meanwhile."""

    def __init__(self) -> None:
        self._stream = namespace(True).cuda.Stream(non_blocking=True)
        self._pinned = np.empty(0, np.uint8)

    def __call__(self, array: np.ndarray) -> Any:
        import cupyx

        if len(self._pinned) < array.nbytes:
            self._pinned = cupyx.empty_pinned(array.nbytes, np.uint8)
        staged = self._pinned[: array.nbytes].view(array.dtype).reshape(array.shape)
        staged[...] = array
        # Within the stream, CuPy reuses only memory that was allocated for it, never a running kernel's scratch.
        with self._stream:
            copy = namespace(True).empty(array.shape, array.dtype)
            copy.set(staged, stream=self._stream)
        self._stream.synchronize()
        return copy

    @staticmethod
    def wait_for_kernels() -> None:
        """Call before dropping an uploaded array, whose memory the next upload may take."""
        namespace(True).cuda.get_current_stream().synchronize()
