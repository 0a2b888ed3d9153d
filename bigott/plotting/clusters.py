"""Data as a heat map, with its items sorted into their clusters."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bigott.errors import ProblemError
from bigott.plans.items import Items
from bigott.plotting.canvas import add_colorbar, axes_for, scale_for
from bigott.plotting.groups import Groups
from bigott.plotting.heatmap import CELLS, Side, draw_heatmap
from bigott.storage.opening import tensor_of
from bigott.tensors.base import Tensor

_ENTRIES_IN_A_CELL = 12


def plot_clusters(data: Any, labels: Any, ax: Axes | None = None, *, colorbar: bool = True) -> Axes:
    """Items against items, sorted by their labels, so that good clusters show as blocks on the diagonal.

    `data` is a tensor, an array or a store whose first two axes hold the items; a store is read a chunk at a time.
    For triplets, a cell shows how often its column was the closer option for the anchor in its row. For anything
    else, it shows the mean of the data, over any further axes too. `labels` go by position, or by id.
    """
    tensor = tensor_of(data, "data")
    if tensor.order < 2 or tensor.shape[0] != tensor.shape[1]:
        raise ProblemError(
            f"The data have shape {tensor.shape}, but their first two axes must hold the same items. For rows of "
            "triplets, pass bigott.from_triplets(rows); for a table, use plot_coclusters."
        )
    side = _side(tensor, 0, labels, "labels")
    ax = _draw(tensor, side, side, ax, colorbar)
    rows, columns = ("anchors", "options") if _compares(tensor) else ("items", "items")
    ax.set(ylabel=f"{tensor.shape[0]:,} {rows}, by cluster", xlabel=f"{tensor.shape[1]:,} {columns}, by cluster")
    return ax


def plot_coclusters(
    data: Any, row_labels: Any, column_labels: Any, ax: Axes | None = None, *, colorbar: bool = True
) -> Axes:
    """A matrix with its rows and its columns sorted by their labels, so that co-clusters show as a chequerboard.

    `data` is a tensor, an array or a store. Any axes after the first two are averaged. Labels go by position, or by id.
    """
    tensor = tensor_of(data, "data")
    if tensor.order < 2:
        raise ProblemError(f"The data have shape {tensor.shape}, but co-clusters need rows and columns.")
    rows, columns = _side(tensor, 0, row_labels, "row labels"), _side(tensor, 1, column_labels, "column labels")
    ax = _draw(tensor, rows, columns, ax, colorbar)
    ax.set(ylabel=f"{tensor.shape[0]:,} rows, by cluster", xlabel=f"{tensor.shape[1]:,} columns, by cluster")
    return ax


def _side(tensor: Tensor, axis: int, labels: Any, what: str) -> Side:
    items = Items(np.ones(tensor.shape[axis]), tensor.ids(axis))
    groups = Groups.of(labels, items, what)
    side = Side(items, np.argsort(groups.codes, kind="stable"), groups)
    if 2 * tensor.nnz > tensor.size:
        return side
    # With few entries to a cell, sparse data would show only noise.
    return replace(side, most_cells=int(np.clip(math.isqrt(tensor.nnz // _ENTRIES_IN_A_CELL), 50, CELLS)))


def _compares(tensor: Tensor) -> bool:
    return tensor.antisymmetric and tensor.order == 3


def _draw(tensor: Tensor, rows: Side, columns: Side, ax: Axes | None, colorbar: bool) -> Axes:
    sums, magnitudes = _cell_sums(tensor, rows, columns)
    if _compares(tensor):
        values = 0.5 + sums / np.where(magnitudes > 0, 2 * magnitudes, np.nan)
        style, label = {"cmap": "RdBu_r", "vmin": 0, "vmax": 1}, "share of answers that call the option closer"
    else:
        values = sums / np.outer(rows.sizes, columns.sizes) / float(math.prod(tensor.shape[2:]))
        style, label = scale_for(values), "mean value"
    ax = axes_for(ax)
    image = draw_heatmap(ax, values, rows, columns, **style)
    if colorbar:
        add_colorbar(ax, image, label)
    return ax


def _cell_sums(tensor: Tensor, rows: Side, columns: Side) -> np.ndarray:
    """The sum of the entries in each cell, and the sum of their magnitudes."""
    shape = len(rows.sizes), len(columns.sizes)
    sums = np.zeros((2, math.prod(shape)))
    for chunk in tensor.with_implied(tensor.chunks()):
        cells = rows.cells[chunk.indices[0]] * shape[1] + columns.cells[chunk.indices[1]]
        sums += [np.bincount(cells, values, sums.shape[1]) for values in (chunk.values, np.abs(chunk.values))]
    return sums.reshape(2, *shape)
