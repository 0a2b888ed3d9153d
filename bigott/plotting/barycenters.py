"""A small dense tensor, such as a barycenter, as a sheet of slices."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.image import AxesImage
from matplotlib.patches import Rectangle

from bigott.errors import ProblemError
from bigott.plans.items import Items
from bigott.plotting.canvas import GREY, add_colorbar, axes_for, scale_for
from bigott.plotting.heatmap import CELLS, Side, draw_heatmap
from bigott.storage.opening import tensor_of

_MOST_SLICES = 16
_MOST_CELLS = 2**27
_PITCH = 1.1, 1.25
"""From one slice to the next, across and down, in slices."""


def plot_barycenter(
    barycenter: Any, ax: Axes | None = None, *, plane: tuple[int, int] | None = None, colorbar: bool = True
) -> Axes:
    """A barycenter as a heat map or, from order 3 on, as a heat map for each slice, on one scale of colours.

    Parameters
    ----------
    barycenter
        What `bigott.barycenter` returns, or its tensor, or an estimator's `barycenter_`.
    plane
        The two axes that run down and across a slice. The default is the first two where only they have equal
        lengths, as in a collection of graphs, and else the last two. Of over 16 slices, an even spread is shown.
    """
    array = _array(barycenter)
    plane = _plane(array.shape, plane)
    values = np.moveaxis(array, plane, (-2, -1))
    if array.ndim == 2:
        means, *sides = _binned(values, CELLS)
        ax = axes_for(ax) if len(means) > 1 else axes_for(ax, (5.6, 1.4))
        image = draw_heatmap(ax, means, *sides, **scale_for(means))
        if max(means.shape) <= 10:
            _write_values(ax, [image])
    else:
        ax, image = _draw_slices(ax, values, plane)
    if colorbar:
        add_colorbar(ax, image, "value")
    return ax


def _array(barycenter: Any) -> np.ndarray:
    tensor = tensor_of(getattr(barycenter, "tensor", barycenter), "barycenter")
    if tensor.size > _MOST_CELLS:
        raise ProblemError(f"The barycenter has shape {tensor.shape}, which is too large to draw. Try plot_clusters.")
    return np.atleast_2d(tensor.to_dense())


def _plane(shape: tuple[int, ...], plane: Any) -> tuple[int, int]:
    order = len(shape)
    if plane is None:
        return (0, 1) if shape[0] == shape[1] and shape[-2] != shape[-1] else (order - 2, order - 1)
    if not (isinstance(plane, tuple | list) and len(plane) == 2 == sum(axis in plane for axis in range(order))):
        raise ProblemError(f"plane={plane!r} must be two different axes, from 0 to {order - 1}.")
    return int(plane[0]), int(plane[1])


def _binned(matrix: np.ndarray, most_cells: int) -> tuple[np.ndarray, Side, Side]:
    rows, columns = (Side(Items(np.ones(length)), np.arange(length), None, most_cells) for length in matrix.shape)
    sums = rows.summing(matrix.dtype) @ matrix @ columns.summing(matrix.dtype).T
    return sums / np.outer(rows.sizes, columns.sizes), rows, columns


def _draw_slices(ax: Axes | None, values: np.ndarray, plane: tuple[int, int]) -> tuple[Axes, AxesImage]:
    """`values` has the plane's axes last."""
    total = math.prod(values.shape[:-2])
    shown = np.linspace(0, total - 1, min(total, _MOST_SLICES)).round().astype(int)
    across = len(shown) if len(shown) <= 5 else math.ceil(math.sqrt(len(shown)))
    down = math.ceil(len(shown) / across)
    indices = list(zip(*np.unravel_index(shown, values.shape[:-2]), strict=True))
    slices = [_binned(values[index], 2 * CELLS // across)[0] for index in indices]
    scale = {"vmin": np.min(slices), "vmax": np.max(slices)} | scale_for(np.array(slices))
    norm, inches = Normalize(scale["vmin"], scale["vmax"]), min(2.2, 6.5 / across, 5 / down)
    ax = axes_for(ax, (inches * across * _PITCH[0] + 0.8, inches * down * _PITCH[1] + 0.2))
    for number, (index, means) in enumerate(zip(indices, slices, strict=True)):
        left, top = _PITCH[0] * (number % across), _PITCH[1] * (number // across)
        extent = left, left + 1, top + 1, top
        image = ax.imshow(means, scale["cmap"], norm, extent=extent, origin="upper", interpolation="nearest")
        ax.add_patch(Rectangle((left, top), 1, 1, fill=False, edgecolor=GREY, linewidth=0.6, clip_on=False))
        ax.text(left + 0.5, top - 0.03, _subscript(index, plane), ha="center", va="bottom", size="small")
    ax.set(xlim=(0, _PITCH[0] * (across - 1) + 1), ylim=(_PITCH[1] * (down - 1) + 1, 1 - _PITCH[1]))
    ax.set_aspect("auto")
    ax.set_axis_off()
    if max(values.shape[-2:]) * across <= 16:
        _write_values(ax, ax.images[-len(slices) :])
    return ax, image


def _subscript(index: tuple[int, ...], plane: tuple[int, int]) -> str:
    """The slice as NumPy would index it."""
    rest = iter(index)
    return "[" + ", ".join(":" if axis in plane else str(next(rest)) for axis in range(len(index) + 2)) + "]"


def _write_values(ax: Axes, images: list[AxesImage]) -> None:
    """Write each value in its cell, to the second digit of the largest, so that rounding errors read as 0."""
    exponent = math.floor(math.log10(0.999 * np.abs(images[0].get_clim()).max() or 1))
    unit = 0 if -1 <= exponent <= 2 else exponent
    if unit:
        note = f"numbers in cells are in units of {10.0**unit:g}"
        ax.annotate(note, (1, 0), (0, -6 - 12 * ax.axison), "axes fraction", "offset points", ha="right", va="top")
    for image in images:
        values, (left, right, bottom, top) = np.asarray(image.get_array()), image.get_extent()
        colours = np.where(image.to_rgba(values)[..., :3].mean(axis=-1) < 0.5, "white", "black")
        for (row, column), value in np.ndenumerate((values / 10.0**unit).round(1 + unit - exponent) + 0.0):
            x = left + (right - left) * (column + 0.5) / values.shape[1]
            y = top + (bottom - top) * (row + 0.5) / values.shape[0]
            ax.text(x, y, f"{value:g}", color=colours[row, column], size="x-small", ha="center", va="center")
