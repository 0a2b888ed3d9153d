"""Matrices of any size as images, in which a cell may stand for a run of items."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator, StrMethodFormatter
from scipy.sparse import csr_array

from bigott.plans.items import Items
from bigott.plotting.canvas import literal
from bigott.plotting.groups import Groups

CELLS = 150
"""The most cells along a side. Axes of a usual size have over two pixels for each, so none is lost."""
_MOST_NAMES = 25
_MOST_GROUPS = 50


@dataclass(frozen=True)
class Side:
    """The rows or the columns of an image."""

    items: Items
    order: np.ndarray
    """The item in each place."""
    groups: Groups | None = None
    most_cells: int = CELLS

    @property
    def run(self) -> int:
        """How many items share a cell. Only the last cell may have fewer."""
        return -(-len(self.items) // self.most_cells)

    @cached_property
    def cells(self) -> np.ndarray:
        """The cell of each item."""
        return np.argsort(self.order) // self.run

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of items in each cell."""
        return np.bincount(self.cells)

    def summing(self, dtype: Any) -> csr_array:
        """The matrix that adds up the items of each cell."""
        return csr_array((np.ones(len(self.items), dtype), (self.cells, np.arange(len(self.items)))))


def draw_heatmap(ax: Axes, values: np.ndarray, rows: Side, columns: Side, **style: Any) -> AxesImage:
    """Show a value for each pair of cells. The coordinates are the items' places."""
    bottom, right = (len(side.sizes) * side.run - 0.5 for side in (rows, columns))
    image = ax.imshow(values, extent=(-0.5, right, bottom, -0.5), origin="upper", aspect="auto", **style)
    image.set_interpolation("nearest")
    ax.set(xlim=(-0.5, len(columns.items) - 0.5), ylim=(len(rows.items) - 0.5, -0.5))
    ax.grid(False)
    for axis, side, line in (ax.yaxis, rows, ax.axhline), (ax.xaxis, columns, ax.axvline):
        for border in _mark(axis, side):
            line(border, color="#444444", linewidth=0.6)
    return image


def _mark(axis: Axis, side: Side) -> np.ndarray:
    """Name the groups, else the items if they are few, else count places. Returns the borders between groups."""
    if side.groups is not None and len(side.groups.names) <= _MOST_GROUPS:
        sizes = np.bincount(side.groups.codes)
        ends = np.cumsum(sizes) - 0.5
        _name(axis, ends - sizes / 2, side.groups.names, len(side.items))
        return ends[:-1]
    if len(side.items) <= _MOST_NAMES:
        names = [literal(name) for name in side.items.names(side.order)]
        _name(axis, np.arange(len(names)), names, len(names))
    else:
        axis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 2.5, 5]))
        axis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    return np.empty(0)


def _name(axis: Axis, places: np.ndarray, names: list[str], length: int) -> None:
    """Put names at places, leaving out any that would run into the one before."""
    kept = [0]
    for at in range(1, len(places)):
        if places[at] - places[kept[-1]] >= length / (_MOST_NAMES + 1):
            kept.append(at)
    axis.set_ticks(places[kept], [names[at] for at in kept])
    room = np.diff(places[kept]).min(initial=length) / length
    crowded = max(len(names[at]) for at in kept) > 40 * room
    axis.set_tick_params(length=0, labelsize="small", labelrotation=90 * (crowded and isinstance(axis, XAxis)))
