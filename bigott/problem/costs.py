"""A `Cost`'s matrix: in the order of the plan's items, as sparse as it was given, and with its infinities set apart."""

import numpy as np
from scipy.sparse import csr_array

from bigott.errors import ProblemError
from bigott.plans.items import Items
from bigott.plans.ragged import with_values
from bigott.tensors.base import Tensor
from bigott.tensors.dense import DenseTensor


def cost_items(tensor: Tensor, name: str) -> tuple[Items, Items]:
    if tensor.order != 2:
        raise ProblemError(f"The cost matrix of plan {name!r} must have two axes, not shape {tensor.shape}.")
    source, target = (Items(np.broadcast_to(1.0, tensor.shape[axis]), tensor.ids(axis)) for axis in (0, 1))
    return source, target


def cost_matrix(
    tensor: Tensor, sides: tuple[Items, Items], name: str
) -> tuple[np.ndarray | csr_array, csr_array | None]:
    """The finite costs, and the pairs that cost infinity."""
    what, shape = f"cost matrix of plan {name!r}", tuple(map(len, sides))
    if tensor.shape != shape:
        raise ProblemError(f"The {what} must have shape {shape}, not {tensor.shape}.")
    matrix = _matrix(tensor)
    for axis, items in enumerate(sides):
        if (order := items.order_in(tensor.ids(axis), f"labels of the {what}")) is not None:
            matrix = matrix[:, order] if axis else matrix[order]
    if matrix.max() < np.inf:
        return matrix, None
    if isinstance(matrix, np.ndarray):
        barred = np.isinf(matrix)
        ordinary = 0.0 if barred.all() else np.median(matrix[~barred])
        return np.where(barred, ordinary, matrix), csr_array(barred).astype(float)
    barred = np.isinf(matrix.data)
    return _listed(matrix, np.where(barred, 0.0, matrix.data)), _listed(matrix, barred * 1.0)


def _matrix(tensor: Tensor) -> np.ndarray | csr_array:
    if isinstance(tensor, DenseTensor) or tensor.filled:
        return tensor.to_dense()
    if not tensor.nnz:
        return csr_array(tensor.shape)
    entries = tensor.all_entries()
    return csr_array((entries.values.astype(float), tuple(entries.indices)), shape=tensor.shape)


def _listed(matrix: csr_array, values: np.ndarray) -> csr_array:
    listed = with_values(matrix, values).copy()
    listed.eliminate_zeros()
    return listed
