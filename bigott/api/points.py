"""Coordinates, as users give them to `align`."""

import os
from typing import Any

from bigott.storage.opening import tensor_of
from bigott.tensors.points.tensor import PointTensor


class Points(PointTensor):
    """Stands for the matrix of the distances between the rows of `coordinates`, without writing it out.

    >>> import numpy as np
    >>> from bigott import align
    >>> plane = np.array([[0.0, 0.0], [1.0, 0.0], [0.0, 3.0], [5.0, 5.0]])
    >>> space = 10 * np.column_stack([np.ones(4), plane])[::-1]
    >>> align(Points(plane), Points(space)).plans["a"].matching()
    array([3, 2, 1, 0])

    Parameters
    ----------
    coordinates
        A row for each point: an array of NumPy, SciPy, pydata/sparse, Dask or Zarr, a DataFrame whose index has the
        ids, a tensor with two axes, or the path of its store.
    metric
        "euclidean"; "cosine", which is 1 less the cosine; or "geodesic", the length of the shortest path from
        neighbour to neighbour.
    """

    def __init__(self, coordinates: Any, metric: str = "euclidean") -> None:
        stored = isinstance(coordinates, str | os.PathLike)
        super().__init__(tensor_of(coordinates, "table of points") if stored else coordinates, metric)
