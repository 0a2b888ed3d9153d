"""The matrix of the distances between some points, which is written out only where it is small."""

from functools import cached_property
from typing import Any

import numpy as np

from bigott.errors import DataError, ProblemError
from bigott.execution.memory import memory_budget
from bigott.execution.passes import Passes
from bigott.markup import card, fact_table, size_text
from bigott.tensors.base import Tensor, ValueSummary, items_text
from bigott.tensors.chunk import Chunk
from bigott.tensors.convert import as_tensor, check_fits, is_instance
from bigott.tensors.dense import DenseTensor, as_column
from bigott.tensors.points.metrics import METRICS
from bigott.tensors.points.rows import BLOCK_CELLS, LazyRows, Rows, TensorRows, check_table

_WRITING_BYTES = 20
"""For each distance, while all are written out."""


class PointTensor(Tensor):
    """Its entries are all the cells off the diagonal, so points that coincide give entries of 0."""

    kind, axes = "points", "aa"

    def __init__(self, data: Any, metric: str) -> None:
        if not isinstance(metric, str) or metric.lower() not in METRICS:
            raise ProblemError(f"metric={metric!r} must be one of: {', '.join(METRICS)}.")
        if isinstance(data, PointTensor):
            raise DataError("These are Points already. Give their coordinates.")
        self.path = getattr(data, "path", None) if isinstance(data, Tensor) else _place_of(data)
        rows: Rows
        if is_instance(data, "dask.array", "Array") or is_instance(data, "zarr", "Array"):
            rows = LazyRows(data)
        else:
            rows = TensorRows(_table(data))
        self.metric, self.measure = metric.lower(), METRICS[metric.lower()](rows)
        self.shape, self.in_memory = (rows.shape[0],) * 2, isinstance(rows, TensorRows) and rows.in_memory

    @property
    def nnz(self) -> int:
        return self.size - self.shape[0]

    @cached_property
    def _height(self) -> int:
        return max(1, BLOCK_CELLS // self.shape[0])

    @cached_property
    def chunk_sizes(self) -> tuple[int, ...]:
        n = self.shape[0]
        return tuple(min(self._height, n - start) * (n - 1) for start in range(0, n, self._height))

    @cached_property
    def summary(self) -> ValueSummary:
        """Only roughly, since the true range takes every pair."""
        return ValueSummary(0.0, self.measure.longest or 1.0, None)

    @cached_property
    def fingerprint(self) -> str:
        return f"{self.metric} {self.measure.rows.fingerprint}"

    def chunk(self, number: int) -> Chunk:
        points = np.arange(self.shape[0])
        rows = points[number * self._height :][: self._height]
        i, k = np.nonzero(rows[:, None] != points)
        return Chunk(np.array([rows[i], k], np.int32), self.measure.between(rows, points, Passes())[i, k])

    def ids(self, axis: int) -> np.ndarray | None:
        rows = self.measure.rows
        return rows.tensor.ids(0) if isinstance(rows, TensorRows) else None

    def to_dense(self) -> np.ndarray:
        """All the distances, as one array."""
        return self.written_out("matrix of distances", None).to_dense()

    def written_out(self, name: str, budget: int | None) -> Tensor:
        advice = "give the Points to `align`, which needs no matrix"
        check_fits(_WRITING_BYTES * self.size, name, budget or memory_budget(None), advice)
        return self.matrix(Passes())

    def matrix(self, passes: Passes) -> DenseTensor:
        points = np.arange(self.shape[0])
        distances = self.measure.between(points, points, passes)
        # Rounding must not tell (i, j) from (j, i), which would double the work of every gradient.
        tensor = DenseTensor(np.minimum(distances, distances.T), [self.ids(0)] * 2)
        tensor.axes = self.axes
        return tensor

    def _repr_html_(self) -> str:
        facts = [("metric", self.metric), ("points", items_text(self, 0))]
        return card("Points", size_text(self.measure.rows.shape), fact_table(facts))

    def __repr__(self) -> str:
        return "<Points: {:,} in {:,} dimensions, {}>".format(*self.measure.rows.shape, self.metric)


def _table(data: Any) -> Tensor:
    table = as_tensor(data, "table of points")
    table = as_column(table) if table.order == 1 else table
    check_table(table.shape)
    if not table.nnz or table.antisymmetric:
        raise DataError("The table of points must hold coordinates, and not only zeros or comparisons.")
    return table


def _place_of(data: Any) -> str | None:
    """Where a Zarr array lies on disk, so that no output replaces it."""
    root = getattr(data.store, "root", None) if is_instance(data, "zarr", "Array") else None
    return None if root is None else str(root)
