"""The objective along a solve."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bigott.errors import ProblemError
from bigott.gradients.strategy import EXACT
from bigott.plotting.canvas import GREY, axes_for
from bigott.result import Result


def plot_convergence(result: Result, ax: Axes | None = None) -> Axes:
    """The objective at each step, with a curve for each attempt, beside the value of the plans that were returned.

    While plans are soft, the low-rank and sampled routes only estimate the objective, so a curve may end far from that.
    """
    if not isinstance(result, Result):
        raise ProblemError(f"plot_convergence needs the result of a solve, not {type(result).__name__}.")
    if not result.records:
        raise ProblemError("The result took no steps, so there is no convergence to draw.")
    history = result.history
    ax = axes_for(ax, (5.6, 3.4))
    for _, attempt in history.groupby("attempt"):
        ax.plot(attempt.index, attempt["value"], color=GREY, linewidth=0.8)
    size = float(np.clip(40 / np.sqrt(len(history)), 2, 5))
    for number, (phase, steps) in enumerate(history.groupby("phase")):
        label = str(phase) if steps["route"].isin(EXACT).all() else f"{phase} (estimates)"
        ax.plot(steps.index, steps["value"], "os^"[number % 3], color=f"C{number}", markersize=size, label=label)
    ax.axhline(result.value, color="C2", linestyle="--", linewidth=1, zorder=1, label=f"result: {result.value:.4g}")
    ax.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    ax.set(xlabel="step", ylabel="objective")
    # Attempts fill the axes from top to bottom, so no corner is sure to be free.
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False, fontsize="small", handletextpad=0.4)
    return ax
