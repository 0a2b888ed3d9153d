"""The product of two sparse matrices, added to a dense one."""

import numpy as np
from scipy.sparse import csr_array

from bigott.kernels.cuda import entries as cuda
from bigott.kernels.placement import on_gpu
from bigott.kernels.threads import over_rows

_BAND = 2**20
"""Cells at a time, because a sparse product that comes out nearly full takes several times a dense one's room."""


def add_product(matrix: np.ndarray, left: csr_array, right: csr_array) -> None:
    if on_gpu(matrix):
        return cuda.add_product(matrix, left, right)
    height = max(1, _BAND // matrix.shape[1])

    def add(rows: slice) -> None:
        for start in range(rows.start, rows.stop, height):
            band = slice(start, min(start + height, rows.stop))
            matrix[band] += (left[band] @ right).toarray()

    over_rows(add, len(matrix), 4 * matrix.size)
