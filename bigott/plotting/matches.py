"""Two data sets side by side, with their matches."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import hsv_to_rgb, to_rgba
from matplotlib.lines import Line2D

from bigott.errors import ProblemError
from bigott.plans.base import Plan
from bigott.plans.items import Items
from bigott.plans.posterior import SURE
from bigott.plotting.canvas import GREY, axes_for, literal, note_if_not_found, pair_of, plan_of
from bigott.plotting.groups import Groups
from bigott.plotting.layouts import points_of, side_by_side
from bigott.problem.checks import checked_count
from bigott.solution import Solution

_MOST_NAMES = 20
_UNMATCHED = to_rgba("#cccccc")
_FAINTEST = 0.3
"""What a wholly doubtful match keeps of its colour, since its class or its region may still be right."""
_PALETTE = np.vstack(
    [colormaps["tab20"]([first, *range(first + 2, 14, 2), first + 16, first + 18]) for first in (0, 1)]
)
"""Matplotlib's usual colours and then their light twins, without the greys."""


def plot_matches(
    alignment: Plan | Solution,
    ax: Axes | None = None,
    *,
    points: Any = None,
    labels: Any = None,
    lines: int = 20,
    names: tuple[str, str] = ("source", "target"),
    turn: bool = True,
) -> Axes:
    """The source's items beside the target's. Each target takes the colour of its match, or grey if it has none.

    Where the plan has confidences, a target's colour fades towards that grey with doubt, and only sure matches have
    solid lines.

    Parameters
    ----------
    alignment
        A plan, or a result with one plan.
    points
        A pair of arrays or of `Points`, with a row for each source and for each target. The default is the result's
        `embeddings`. Points in more than two dimensions are projected.
    labels
        The sources' classes, by position or by id. Without them, a source's colour says where it lies.
    lines
        How many matches to draw as lines. They are picked at random, so they flatter nothing.
    names
        The captions of the two sides.
    turn
        Whether to rotate or mirror the target, so that it looks most like the source.
    """
    plan, lines, names = plan_of(alignment), checked_count(lines, "lines", 0), pair_of(names, "names")
    source, target = _points(alignment, plan, points)
    groups = None if labels is None else Groups.of(labels, plan.source, "labels")
    matching = plan.matching()
    left, right = side_by_side(source, target, matching, turn)
    colours = _by_place(left) if groups is None else _by_group(groups)[groups.codes]
    matched = np.random.default_rng(0).permutation(np.flatnonzero(matching >= 0))
    carried = np.tile(_UNMATCHED, (len(right), 1))
    confidence = np.ones(len(left)) if plan.confidence is None else np.minimum(plan.confidence, 1)
    kept = _FAINTEST + (1 - _FAINTEST) * confidence[matched, None]
    carried[matching[matched]] = np.minimum(kept * colours[matched] + (1 - kept) * np.array(_UNMATCHED), 1)

    ax = axes_for(ax, (8, 4))
    drawn = matched[:lines]
    _draw_arcs(ax, left[drawn], right[matching[drawn]], colours[drawn], confidence[drawn] >= SURE)
    _draw_cloud(ax, left, np.where(matching[:, None] >= 0, colours, _UNMATCHED), plan.source, names[0])
    _draw_cloud(ax, right, carried, plan.target, names[1])
    ax.axvline((left[:, 0].max() + right[:, 0].min()) / 2, color=GREY, linewidth=0.6, linestyle=":", zorder=0)
    ax.set_aspect("equal")
    ax.set_axis_off()
    if groups is not None and groups.labelled <= len(_PALETTE):
        _add_legend(ax, groups)
    if (confidence[matched] < SURE).any():
        key = f"Targets fade with doubt. Dashed: confidence below {SURE}."
        ax.annotate(key, (0.5, 0), (0, -20), "axes fraction", "offset points", ha="center", va="top", size="small")
    note_if_not_found(ax, alignment)
    return ax


def _points(alignment: Plan | Solution, plan: Plan, points: Any) -> tuple[np.ndarray, np.ndarray]:
    if points is None and isinstance(alignment, Solution):
        points = alignment.embeddings
    if points is None:
        raise ProblemError(
            "The items have no coordinates. Give points=(source points, target points), or a result of align_triplets."
        )
    source, target = pair_of(points, "points")
    return points_of(source, plan.source, "source"), points_of(target, plan.target, "target")


def _by_place(points: np.ndarray) -> np.ndarray:
    """A hue for the direction from the centre, and a darker shade near it."""
    x, y = (points / np.maximum(points.std(axis=0), 1e-12)).T
    hue, distance = np.arctan2(y, x) / (2 * np.pi) % 1, np.minimum(np.hypot(x, y) / 1.5, 1)
    shades = np.column_stack([hue, 0.45 + 0.35 * distance, 0.5 + 0.38 * distance])
    return np.column_stack([hsv_to_rgb(shades), np.ones(len(points))])


def _by_group(groups: Groups) -> np.ndarray:
    numbers = np.arange(len(groups.names))
    return np.where(numbers[:, None] < groups.labelled, _PALETTE[numbers % len(_PALETTE)], to_rgba("#555555"))


def _draw_arcs(ax: Axes, starts: np.ndarray, ends: np.ndarray, colours: np.ndarray, sure: np.ndarray) -> None:
    """Join matches by arcs, with a ring at each end. Straight lines between like clouds would lie on each other."""
    along = np.linspace(0, 1, 24)[:, None]
    arcs = starts[:, None] + along * (ends - starts)[:, None] + along * (1 - along) * np.array([0, 0.5])
    shades, styles = colours * [0.7, 0.7, 0.7, 0.55], ["solid" if own else "dashed" for own in sure] or "solid"
    ax.add_collection(LineCollection(list(arcs), colors=shades, linestyles=styles, linewidths=0.7, zorder=2))
    x, y = np.vstack([starts, ends]).T
    ax.scatter(x, y, s=30, c=np.vstack([colours, colours]), edgecolors="#222222", linewidths=0.7, zorder=3)


def _draw_cloud(ax: Axes, points: np.ndarray, colours: np.ndarray, items: Items, name: str) -> None:
    # In the items' own order, the last class of a sorted data set would cover the others.
    order = np.random.default_rng(0).permutation(len(points))
    size = float(np.clip(5000 / len(points), 1, 30))
    x, y = points[order].T
    ax.scatter(x, y, s=size, c=colours[order], linewidths=0, zorder=1, rasterized=len(points) > 5000)
    middle = (points[:, 0].min() + points[:, 0].max()) / 2
    caption = f"{literal(name, 40)} ({len(points):,} items)"
    ax.annotate(caption, (middle, 0), (0, -4), ax.get_xaxis_transform(), "offset points", ha="center", va="top")
    if len(points) <= _MOST_NAMES:
        for item, point in zip(items.names(np.arange(len(points))), points, strict=True):
            ax.annotate(literal(item), tuple(point), (0, 5), textcoords="offset points", ha="center", size="x-small")


def _add_legend(ax: Axes, groups: Groups) -> None:
    handles = [Line2D([], [], marker="o", linestyle="", color=tuple(colour)) for colour in _by_group(groups)]
    ax.legend(handles, groups.names, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize="small")
