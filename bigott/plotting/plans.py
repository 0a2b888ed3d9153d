"""A plan as a heat map."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from scipy.sparse import csr_array

from bigott.plans.base import Plan
from bigott.plans.items import Items
from bigott.plotting.canvas import add_colorbar, axes_for, note_if_not_found, pair_of, plan_of
from bigott.plotting.groups import Groups
from bigott.plotting.heatmap import Side, draw_heatmap
from bigott.plotting.seriation import Carry, follow, seriate
from bigott.solution import Solution

_ROUNDING = 1e-7
_BARS = 1.02, 0, 0.1, 1
"""The panel of confidences, in the axes' own coordinates: left, bottom, width and height."""


def plot_plan(
    plan: Plan | Solution, ax: Axes | None = None, *, labels: Any = None, reorder: bool = True, colorbar: bool = True
) -> Axes:
    """The share of each source's mass that goes to each target. In a large plan, a cell adds up a run of items.

    Where the plan has confidences, a bar beside each row shows that of its source's match.

    Parameters
    ----------
    plan
        A plan, or a result with one plan.
    labels
        A pair of the source's and the target's classes, by position or by id, to group the items by. Either may be
        None. Any one-to-one plan can be ordered into a diagonal, so it takes labels to tell a good one from a bad one.
    reorder
        Whether to order the items so that the mass gathers along the diagonal. Otherwise they stay by position.
    """
    alignment, plan = plan, plan_of(plan)
    rows, columns = _sides(plan, (None, None) if labels is None else pair_of(labels, "labels"), reorder)
    shares = np.ma.masked_less(_shares(plan, rows, columns), _ROUNDING)
    ax = axes_for(ax)
    # The root keeps a little stray mass visible beside a sharp diagonal.
    image = draw_heatmap(ax, shares, rows, columns, cmap="Blues", norm=PowerNorm(0.5, vmin=0))
    ax.set(ylabel=_title("sources", rows, reorder), xlabel=_title("targets", columns, reorder))
    if plan.confidence is not None:
        _draw_confidence(ax, plan.confidence, rows)
    if colorbar:
        add_colorbar(ax, image, "share of the row's mass", beyond=0 if plan.confidence is None else _BARS[2] + 0.03)
    note_if_not_found(ax, alignment)
    return ax


def _draw_confidence(ax: Axes, confidence: np.ndarray, rows: Side) -> None:
    """A bar for each row of cells, as long as the mean confidence of its sources."""
    panel = ax.inset_axes(_BARS, sharey=ax)
    means, edges = np.bincount(rows.cells, confidence) / rows.sizes, np.append(0, np.cumsum(rows.sizes)) - 0.5
    panel.stairs(means, edges, orientation="horizontal", fill=True, color="#e08a3c")
    panel.set(xlim=(0, 1), xticks=(0, 1), ylim=(edges[-1], edges[0]))
    panel.set_xlabel("confidence", size="small")
    panel.tick_params(left=False, labelleft=False, labelsize="small")
    panel.grid(False)


def _shares(plan: Plan, rows: Side, columns: Side) -> np.ndarray:
    """Of the weight that a row was given, so that one which a partial plan leaves out stays blank."""
    dtype, source = plan.matrix.dtype, plan.source
    mass = csr_array(rows.summing(dtype) @ plan.matrix @ columns.summing(dtype).T).toarray()
    given = np.bincount(rows.cells, source.weights if source.offered is None else source.offered)
    return mass / np.where(given > 0, given, 1)[:, None]


def _sides(plan: Plan, labels: tuple[Any, Any], reorder: bool) -> tuple[Side, Side]:
    places = seriate(plan) if reorder else [np.arange(length) for length in plan.shape]
    rows = _side(plan.source, places[0], labels[0], "source labels")
    columns = _side(plan.target, places[1], labels[1], "target labels")
    if reorder and rows.groups is not None and columns.groups is None:
        columns = _following(columns, plan.push, rows)
    elif reorder and columns.groups is not None and rows.groups is None:
        rows = _following(rows, plan.pull, columns)
    return rows, columns


def _side(items: Items, places: np.ndarray, labels: Any, what: str) -> Side:
    if labels is None:
        return Side(items, np.argsort(places))
    groups = Groups.of(labels, items, what)
    return Side(items, np.lexsort((places, groups.codes)), groups)


def _following(side: Side, carry: Carry, leader: Side) -> Side:
    """A side without labels, in the order that the other side's groups give it."""
    return Side(side.items, np.argsort(follow(carry, np.argsort(leader.order), side.items)))


def _title(noun: str, side: Side, reordered: bool) -> str:
    order = ", by label" if side.groups is not None else ", reordered" * reordered
    return f"{len(side.items):,} {noun}{order}"
