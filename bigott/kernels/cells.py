"""Cells of points: runs of consecutive rows, which are halved along their widest axis."""

import numpy as np

from bigott.kernels.compiler import inline, kernel, strict_kernel

_DEEPEST = 64
_NEAR = 4
"""Cells that touch have their centres within this many radii, even if they differ in size."""


@kernel
def split(
    points: np.ndarray, order: np.ndarray, bounds: np.ndarray, limits: np.ndarray, least: int, starts: np.ndarray
) -> None:
    """Halve each cell until its parts have `least` points, or a squared radius within its limit. Marks their `starts`.

    Rows of `points` and `order` are moved. The first half has a power of two, so that most cells weigh the same.
    """
    ends, low, high = np.empty(_DEEPEST, np.int64), np.empty(points.shape[1]), np.empty(points.shape[1])
    for cell in range(len(limits)):
        start, ends[0], count = bounds[cell], bounds[cell + 1], 1
        while count:
            stop = ends[count - 1]
            if stop - start > least and _box(points, start, stop, low, high) > limits[cell]:
                half, widest = 1, 0
                while 2 * half < stop - start:
                    half *= 2
                for axis in range(len(low)):
                    widest = axis if high[axis] - low[axis] > high[widest] - low[widest] else widest
                _select(points, order, widest, start, stop - 1, start + half)
                ends[count] = start + half
                count += 1
            else:
                starts[start] = True
                start, count = stop, count - 1


@kernel
def describe(points: np.ndarray, weights: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell's centre of mass, its mass, and the squared radius of its box."""
    count, width = len(bounds) - 1, points.shape[1]
    centres, masses, sizes = np.zeros((count, width)), np.zeros(count), np.zeros(count)
    low, high = np.empty(width), np.empty(width)
    for cell in range(count):
        sizes[cell] = _box(points, bounds[cell], bounds[cell + 1], low, high)
        for i in range(bounds[cell], bounds[cell + 1]):
            masses[cell] += weights[i]
            for axis in range(width):
                centres[cell, axis] += weights[i] * (points[i, axis] - low[axis])
        for axis in range(width):
            centres[cell, axis] = low[axis] + centres[cell, axis] / masses[cell]
    return centres, masses, sizes


@inline
def _box(points: np.ndarray, start: int, stop: int, low: np.ndarray, high: np.ndarray) -> float:
    for axis in range(len(low)):
        low[axis] = high[axis] = points[start, axis]
    for i in range(start + 1, stop):
        for axis in range(len(low)):
            value = points[np.uint64(i), axis]
            low[axis], high[axis] = min(low[axis], value), max(high[axis], value)
    size = 0.0
    for axis in range(len(low)):
        size += (high[axis] - low[axis]) ** 2
    return size / 4


@inline
def _select(points: np.ndarray, order: np.ndarray, axis: int, first: int, last: int, rank: int) -> None:
    """Hoare's selection."""
    while first < last:
        i, j, pivot = first, last, points[(first + last) >> 1, axis]
        while i <= j:
            while points[i, axis] < pivot:
                i += 1
            while points[j, axis] > pivot:
                j -= 1
            if i <= j:
                order[i], order[j] = order[j], order[i]
                for other in range(points.shape[1]):
                    points[i, other], points[j, other] = points[j, other], points[i, other]
                i, j = i + 1, j - 1
        first, last = i if j < rank else first, j if rank < i else last


@strict_kernel
def deal(
    weights: np.ndarray, bounds: np.ndarray, cells: np.ndarray, mass: np.ndarray, dust: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Share lots of `mass`, sorted by their `cells`, among the points there. Gives each piece's point, lot and mass."""
    most = len(weights) + len(mass)
    items, lots, pieces = np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most)
    count, item, room = 0, 0, 0.0
    for lot in range(len(mass)):
        if not lot or cells[lot] != cells[lot - 1]:
            item = bounds[cells[lot]]
            room = weights[item]
        left = mass[lot]
        while left > 0:
            last = item + 1 == bounds[cells[lot] + 1]
            piece = left if last or left <= room + dust * weights[item] else room
            items[count], lots[count], pieces[count] = item, lot, piece
            count, left, room = count + 1, left - piece, room - piece
            if not last and room <= dust * weights[item]:
                item += 1
                room = weights[item]
    return items[:count], lots[:count], pieces[:count]


@kernel
def images(
    cells: np.ndarray,
    partners: np.ndarray,
    mass: np.ndarray,
    centres: np.ndarray,
    sizes: tuple[np.ndarray, np.ndarray],
    out: np.ndarray,
) -> np.ndarray:
    """Put in `out` where each cell's partners lie, if it has any. Returns their squared radius about that place.

    `centres` are the partners', and `sizes` the cells' and the partners'. The place is the mean of the partners near
    the heaviest one: where the map tears, the mean of all lies where no partner does.
    """
    heaviest, held, spreads = np.full(len(out), -1), np.zeros(len(out)), np.zeros(len(out))
    for lot, cell in enumerate(cells):
        if heaviest[cell] < 0 or mass[lot] > mass[heaviest[cell]]:
            heaviest[cell] = lot
    for lot, cell in enumerate(cells):
        partner, main = partners[lot], partners[heaviest[cell]]
        if _apart(centres, partner, centres, main) <= _NEAR**2 * max(sizes[0][cell], sizes[1][main]):
            held[cell] += mass[lot]
            for axis in range(out.shape[1]):
                mean = out[cell, axis] if held[cell] > mass[lot] else 0.0
                out[cell, axis] = mean + (centres[partner, axis] - mean) * (mass[lot] / held[cell])
    for lot, cell in enumerate(cells):
        spreads[cell] = max(spreads[cell], sizes[1][partners[lot]] + _apart(centres, partners[lot], out, cell))
    return spreads


@inline
def _apart(first: np.ndarray, i: int, second: np.ndarray, k: int) -> float:
    total = 0.0
    for axis in range(first.shape[1]):
        total += (first[i, axis] - second[k, axis]) ** 2
    return total
