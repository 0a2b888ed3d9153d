"""The columns of least squared distance plus price, from a tree of boxes around the targets.

For the targets y = c + z in a box with the centre c, a node has slopes a, curvatures s and a base b such that

    |z|^2 + price(y) >= b + sum over the axes of (2 a z + s z^2).

So |x - y|^2 + price(y) >= |x - c|^2 + b + sum of (s z^2 - 2 (x - c - a) z), whose least value in the box is found axis
by axis. Any slopes and curvatures give a true bound, and those of the transport map give a tight one. A tree that knows
only distances, with the price as one more coordinate, rules out less the farther the mass moves.

Nodes are numbered from the leaves up. `FAN` siblings make a group, whose bounds are worked out with vectors.
"""

from typing import NamedTuple

import numpy as np

from bigott.kernels.compiler import bare_strict_kernel, inline, kernel, strict_kernel
from bigott.kernels.pricing import insert

LEAF, FAN = 16, 8
"""The columns in a leaf, and the children of a node. Both are powers of two, as the cells that they stand for are."""
_CENTRE, _HALF, _SLOPE, _CURVATURE, _FLATNESS, FIELDS = range(0, 6 * FAN, FAN)
"""Where a group has its siblings' numbers for an axis, and their count. Flatness is the inverse of curvature."""
_ROUNDING = 2.0**-46
"""A bound is lowered by this share of the terms that it is the sum of, which covers their rounding errors."""
_MOST_WAITING = 16 * FAN

Room = tuple[np.ndarray, np.ndarray, np.ndarray]


class Boxes(NamedTuple):
    leaves: np.ndarray
    """The coordinates, by leaf, axis and column."""
    shapes: np.ndarray
    """By group and axis. The last group is the top one."""
    bases: np.ndarray
    """By node. Infinite for those that pad a group."""
    children: np.ndarray
    """The group below each node, or -1."""
    parents: np.ndarray
    """The node above each group, or -1."""
    prices: np.ndarray
    """Infinite for the columns that pad the last leaf. They may rise without a change to the bases."""
    fine: np.ndarray
    """What rounding took off each price."""
    weight: float
    """A cost is this many times a squared distance."""


class Effort(NamedTuple):
    slack: float
    """A column may be left out that is cheaper than the last one listed by no more than this."""
    nodes: float
    """The most that a search opens."""


class Barred(NamedTuple):
    """The columns that each row may not take, as the pattern of a CSR matrix with sorted indices."""

    indptr: np.ndarray
    indices: np.ndarray


@kernel
def fit_shapes(points: np.ndarray, anchors: np.ndarray, size: int, shapes: np.ndarray) -> None:
    """The groups of the nodes that have `size` points each. Near its anchor, a row would find a point the cheapest."""
    width = points.shape[1]
    low, high, sums = np.empty(width), np.empty(width), np.empty((4, width))
    for node, start in enumerate(range(0, len(points), size)):
        stop = min(start + size, len(points))
        low[:], high[:], sums[:] = np.inf, -np.inf, 0.0
        for i in range(start, stop):
            for axis in range(width):
                low[axis], high[axis] = min(low[axis], points[i, axis]), max(high[axis], points[i, axis])
                y, x = points[i, axis] - points[start, axis], anchors[i, axis] - anchors[start, axis]
                sums[0, axis] += y
                sums[1, axis] += x
                sums[2, axis] += y * y
                sums[3, axis] += x * y
        for axis in range(width):
            y, x = sums[0, axis] / (stop - start), sums[1, axis] / (stop - start)
            variance, covariance = sums[2, axis] - y * sums[0, axis], sums[3, axis] - x * sums[0, axis]
            curvature = covariance / variance if variance > 0 and covariance > _ROUNDING * variance else _ROUNDING
            centre, own = (low[axis] + high[axis]) / 2, shapes[node // FAN, axis, node % FAN :]
            own[_CENTRE], own[_HALF] = centre, max(high[axis] - centre, centre - low[axis])
            own[_SLOPE] = (anchors[start, axis] - centre) + x + curvature * (centre - points[start, axis] - y)
            own[_CURVATURE], own[_FLATNESS] = curvature, 1 / curvature


@strict_kernel
def set_bases(boxes: Boxes) -> None:
    """Make the bounds as tight as the prices allow."""
    leaves, shapes, bases, _, parents, prices, _, weight = boxes
    gaps = np.empty(LEAF)
    bases[:] = np.inf
    for leaf in range(len(leaves)):
        node = leaf
        while node >= 0:
            group, sibling = node // FAN, node % FAN
            for lane in range(LEAF):
                price = prices[leaf * LEAF + lane]
                gaps[lane] = price * (1 - _ROUNDING if price > 0 else 1 + _ROUNDING)
            for axis in range(leaves.shape[1]):
                centre, slope = (
                    shapes[group, axis, _CENTRE + sibling],
                    2 * weight * shapes[group, axis, _SLOPE + sibling],
                )
                flatter = weight * (1 - shapes[group, axis, _CURVATURE + sibling])
                half = shapes[group, axis, _HALF + sibling]
                margin = _ROUNDING * half * (abs(slope) + (abs(flatter) + weight) * half)
                for lane in range(leaves.shape[2]):
                    z = leaves[leaf, axis, lane] - centre
                    gaps[lane] += z * (flatter * z - slope) - margin
            for lane in range(LEAF):
                bases[node] = min(bases[node], gaps[lane])
            node = parents[group]


@inline
def _add_bounds(shapes: np.ndarray, group: int, points: np.ndarray, row: int, sums: np.ndarray) -> None:
    """Without the bases."""
    fan = shapes.shape[2] * FAN // FIELDS  # A loop of constant length would be unrolled, and then not vectorised.
    for axis in range(shapes.shape[1]):
        x, fields = points[row, axis], shapes[group, axis]
        for lane in range(fan):
            apart, half = x - fields[_CENTRE + lane], fields[_HALF + lane]
            pull, curvature = abs(apart - fields[_SLOPE + lane]), fields[_CURVATURE + lane]
            z = pull * fields[_FLATNESS + lane]
            z = z if z < half else half
            sums[lane] += (1 - _ROUNDING) * apart * apart + z * (curvature * z - 2 * pull)


@inline
def _is_barred(barred: Barred, row: int, column: int) -> bool:
    low, high = barred.indptr[row], barred.indptr[row + 1]
    while low < high:
        middle = (low + high) >> 1
        if barred.indices[middle] == column:
            return True
        low, high = (middle + 1, high) if barred.indices[middle] < column else (low, middle)
    return False


def room_to_search() -> Room:
    """The nodes that wait, their bounds, and the sums for one leaf or group."""
    return np.empty(_MOST_WAITING, np.int64), np.empty(_MOST_WAITING), np.empty(LEAF)


@bare_strict_kernel
def search(
    boxes: Boxes,
    points: np.ndarray,
    row: int,
    own: float,
    barred: Barred,
    effort: Effort,
    totals: np.ndarray,
    columns: np.ndarray,
    room: Room,
) -> int:
    """List a row's cheapest columns in order, padded with -1. Returns how many nodes it opened.

    The `totals` include `own`.
    """
    (leaves, shapes, bases, children, _, prices, fine, weight), (waiting, bounds, sums) = boxes, room
    worst, opened, count, lowered = np.inf, 0, 1, own - _ROUNDING * abs(own) + effort.slack
    waiting[0], bounds[0] = -1, -np.inf
    for slot in range(len(totals)):
        totals[slot], columns[slot] = np.inf, -1
    while count and opened < effort.nodes:
        count -= 1
        if bounds[count] >= worst:
            continue
        node, opened = waiting[count], opened + 1
        group = children[node] if node >= 0 else len(shapes) - 1
        for lane in range(LEAF):
            sums[lane] = 0.0
        if group >= 0:
            _add_bounds(shapes, group, points, row, sums)
            first = count
            for lane in range(FAN):
                bound, at = weight * sums[lane] + (lowered + bases[group * FAN + lane]), count
                if bound < worst:
                    while at > first and bounds[at - 1] < bound:
                        waiting[at], bounds[at] = waiting[at - 1], bounds[at - 1]
                        at -= 1
                    waiting[at], bounds[at], count = group * FAN + lane, bound, count + 1
            continue
        for axis in range(leaves.shape[1]):
            x = points[row, axis]
            for lane in range(leaves.shape[2]):
                sums[lane] += (x - leaves[node, axis, lane]) ** 2
        for lane in range(LEAF):
            column = np.uint64(node * LEAF + lane)
            total = (weight * sums[lane] + (own + prices[column])) + fine[column]
            if total < worst and not _is_barred(barred, row, np.int64(column)):
                worst = insert(totals, columns, total, column)
    return opened


@bare_strict_kernel
def search_rows(
    boxes: Boxes,
    points: np.ndarray,
    rows: tuple[int, int],
    own: np.ndarray,
    barred: Barred,
    effort: Effort,
    totals: np.ndarray,
    columns: np.ndarray,
    room: Room,
) -> int:
    """`search` for a range of rows."""
    opened = 0
    for row in range(*rows):
        opened += search(boxes, points, row, own[row], barred, effort, totals[row], columns[row], room)
    return opened
