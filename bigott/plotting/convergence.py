"""The objective along a solve."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bigott.errors import ProblemError
from bigott.objectives.routes.base import routes
from bigott.plotting.canvas import GREY, axes_for
from bigott.solution import Solution

_ESTIMATING = {name for name, route in routes().items() if not route.exact}


def plot_convergence(result: Solution, ax: Axes | None = None) -> Axes:
    """The objective at each step, with a curve for each attempt, beside the value of the plans that were returned.

    While plans are soft, the low-rank and sampled routes only estimate the objective, so a curve may end far from that.
    `align_triplets` judges its attempts by the share of held-out answers that they miss, so that is drawn instead.
    """
    if not isinstance(result, Solution):
        raise ProblemError(f"plot_convergence needs the result of a solve, not {type(result).__name__}.")
    if not result.records:
        raise ProblemError("The result took no steps, so there is no convergence to draw.")
    history = result.history
    ax = axes_for(ax, (5.6, 3.4))
    for _, attempt in history.groupby("attempt"):
        ax.plot(attempt.index, attempt["value"], color=GREY, linewidth=0.8)
    size = float(np.clip(40 / np.sqrt(len(history)), 2, 5))
    for number, (phase, steps) in enumerate(history.groupby("phase")):
        label = f"{phase} (estimates)" if steps["route"].isin(_ESTIMATING).any() else str(phase)
        ax.plot(steps.index, steps["value"], "os^"[number % 3], color=f"C{number}", markersize=size, label=label)
    quantity, levels = _levels(result)
    for (name, level), colour in zip(levels.items(), ("C2", "C3"), strict=False):
        ax.axhline(level, color=colour, linestyle="--", linewidth=1, zorder=1, label=f"{name}: {level:.4g}")
    ax.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    ax.set(xlabel="step", ylabel=quantity)
    # Attempts fill the axes from top to bottom, so no corner is sure to be free.
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False, fontsize="small", handletextpad=0.4)
    return ax


def _levels(result: Solution) -> tuple[str, dict[str, float]]:
    """What the steps' values measure, and the levels to compare them with."""
    if result.held_out is None:
        return "objective", {"result": result.value}
    return "held-out answers missed", {"result": 1 - result.held_out.agreement, "chance": 1 - result.held_out.chance}
