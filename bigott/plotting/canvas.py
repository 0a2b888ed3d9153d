"""What every picture starts from: checked arguments, axes, colour scales and literal text."""

from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage

from bigott.errors import ProblemError
from bigott.markup import short
from bigott.plans.base import Plan
from bigott.solution import NOT_FOUND, Solution

GREY = "#999999"


def axes_for(ax: Axes | None, size: tuple[float, float] = (5.6, 4.4)) -> Axes:
    """The given axes, or those of a new figure with this size in inches."""
    if ax is None:
        from matplotlib import pyplot

        return pyplot.subplots(figsize=size, layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise ProblemError(f"`ax` must be one Matplotlib Axes, not {type(ax).__name__}.")
    return ax


def plan_of(alignment: Any) -> Plan:
    """A plan, or the only plan of a result."""
    if isinstance(alignment, Plan):
        return alignment
    if not isinstance(alignment, Solution):
        raise ProblemError(f"The thing to draw must be a plan or a result, not {type(alignment).__name__}.")
    first, *others = alignment.plans
    if others:
        raise ProblemError(f"The result has the plans {list(alignment.plans)}. Pick one, as in plans[{first!r}].")
    return alignment.plans[first]


def note_if_not_found(ax: Axes, alignment: Plan | Solution) -> None:
    """A picture of chance matches can look as orderly as one of true ones."""
    if isinstance(alignment, Solution) and alignment.found is False:
        ax.set_title(NOT_FOUND)


def pair_of(value: Any, name: str) -> tuple[Any, Any]:
    if not (isinstance(value, tuple | list) and len(value) == 2):
        raise ProblemError(f"`{name}` must be a pair: (source {name}, target {name}).")
    return value[0], value[1]


def literal(name: Any, limit: int = 18) -> str:
    """A user's id or label, as text that Matplotlib does not read as mathematics."""
    text = short(name, limit)
    return text.replace("$", r"\$") if matplotlib.rcParams["text.parse_math"] else text


def scale_for(values: np.ndarray) -> dict[str, Any]:
    """The colours of a heat map: diverging about 0 if the values reach well to both sides of it."""
    lesser, greater = sorted([-values.min(), values.max()])
    if lesser > greater / 3:
        return {"cmap": "RdBu_r", "vmin": -greater, "vmax": greater}
    return {"cmap": "Blues"}


def add_colorbar(ax: Axes, image: AxesImage, label: str, beyond: float = 0) -> None:
    """`beyond` is the room to leave beside the axes, as a share of their width."""
    # As an inset, it is as tall as the picture and leaves the caller's grid of axes alone.
    ax.figure.colorbar(image, cax=ax.inset_axes((1.03 + beyond, 0, 0.035, 1)), label=label)
