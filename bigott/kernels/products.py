"""The product of two sparse matrices added to a dense one, and bases from products."""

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


def orthonormal(columns: np.ndarray) -> np.ndarray:
    """A basis for the columns, padded with zeros if they span less. On tall matrices it is much quicker than QR."""
    wide = columns.astype(float)
    wide /= np.maximum(np.linalg.norm(wide, axis=0), 1e-300)
    variances, directions = np.linalg.eigh(wide.T @ wide)
    return (wide @ (directions / np.sqrt(np.where(variances > 1e-10, variances, np.inf)))).astype(np.float32)
