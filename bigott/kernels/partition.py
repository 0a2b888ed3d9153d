"""Cells that hold as many items of the source as of the target, and that can be split and put back together.

Items 0 to n - 1 are the source's, and n to 2n - 1 the target's. A cell's largest piece stays where it is, so an item
moves at most log2(n) times, and a split takes time only for the items that were touched.
"""

from typing import Any, NamedTuple

import numpy as np

from bigott.kernels.compiler import inline, kernel

CELLS, MOVES, TOUCHED = range(3)
_NONE = -1
_MIXERS = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


def mixed(words: Any) -> Any:
    """SplitMix64's hash of unsigned 64-bit words."""
    words = words + _MIXERS[0]
    words = (words ^ (words >> np.uint64(30))) * _MIXERS[1]
    words = (words ^ (words >> np.uint64(27))) * _MIXERS[2]
    return words ^ (words >> np.uint64(31))


mix = kernel(mixed)


class Partition(NamedTuple):
    items: np.ndarray
    """Records of `_ITEM`."""
    cells: np.ndarray
    """Records of `_CELL`, in the order in which they were split off."""
    order: np.ndarray
    """The item in each slot. A cell has `size` slots from `start`, and as many from n + `start`."""
    trail: np.ndarray
    """For each move: the item, and the slot that it left."""
    touched: np.ndarray
    table: np.ndarray
    counts: np.ndarray
    """Of `CELLS`, `MOVES` and `TOUCHED`."""

    @classmethod
    def whole(cls, n: int) -> Partition:
        """One cell, with n items of each side."""
        items, cells, order = np.zeros(2 * n, _ITEM), np.zeros(n, _CELL), np.arange(2 * n, dtype=np.int32)
        items["slot"], items["leader"], cells["keeper"], cells["size"][0] = order, _NONE, _NONE, n
        trail = np.empty((2 * n * n.bit_length(), 2), np.int32)
        return cls(
            items, cells, order, trail, np.empty(2 * n, np.int32), np.empty(8 * n, np.int32), np.array([1, 0, 0])
        )

    @staticmethod
    def bytes_for(n: int) -> int:
        return n * (2 * _ITEM.itemsize + _CELL.itemsize + 16 * n.bit_length() + 48)

    def partners(self) -> np.ndarray:
        """Each source item's target, once every cell is one pair."""
        n = len(self.cells)
        return self.order[self.items["slot"][:n] + n] - n


def records(names: str, *others: tuple[Any, ...]) -> np.dtype:
    """A record of whole numbers with these names, and of any other fields."""
    return np.dtype([*others, *((name, np.int32) for name in names.split())], align=True)


_ITEM = records("cell slot leader goal", ("key", np.uint64), ("led", np.int32, 2))
"""Touched items with one cell and one key are a piece. Its `leader` has its count on each side, and its new cell."""
_CELL = records("start size parent hits keeper")
"""`hits` counts its touched items. If that is all of them, `keeper` leads the piece that stays."""


@inline
def touch(p: Partition, x: int, word: np.uint64) -> None:
    """Add to an item's key."""
    item = p.items[x]
    item.key += word
    if item.leader == _NONE:
        item.leader = x
        p.cells[item.cell].hits += 1
        p.touched[p.counts[TOUCHED]] = x
        p.counts[TOUCHED] += 1


@kernel
def split(p: Partition, wanted: bool) -> bool:
    """Split cells by their items' keys, and clear those. If not `wanted`, or if the sides differ, only clear them."""
    if wanted:
        _touch_minorities(p)
        wanted = _grouped(p)
    if wanted:
        _make_cells(p)
    _move(p, wanted)
    return wanted


@inline
def _touch_minorities(p: Partition) -> None:
    """Where most of a cell is touched, the rest is a piece that may have to move."""
    n = len(p.cells)
    for t in range(p.counts[TOUCHED]):
        cell = p.cells[p.items[p.touched[t]].cell]
        if cell.size < cell.hits < 2 * cell.size:
            for k in range(2 * cell.size):
                touch(p, p.order[cell.start + k // 2 + k % 2 * n], np.uint64(0))


@inline
def _grouped(p: Partition) -> bool:
    """Give each touched item its leader. Returns whether every piece has as many items on each side."""
    n, slots, uneven = len(p.cells), 1, 0
    while slots < 2 * p.counts[TOUCHED]:
        slots *= 2
    for k in range(slots):
        p.table[k] = _NONE
    for t in range(p.counts[TOUCHED]):
        x = p.touched[t]
        item = p.items[x]
        at = np.int64(mix(item.key + np.uint64(item.cell))) & (slots - 1)
        while p.table[at] != _NONE and (p.items[p.table[at]].key != item.key or p.items[p.table[at]].cell != item.cell):
            at = (at + 1) & (slots - 1)
        if p.table[at] == _NONE:
            p.table[at] = x
        item.leader = p.table[at]
        led, cell = p.items[item.leader].led, p.cells[item.cell]
        uneven -= abs(led[0] - led[1])
        led[int(x >= n)] += 1
        uneven += abs(led[0] - led[1])
        if cell.hits == 2 * cell.size and (cell.keeper == _NONE or led[0] > p.items[cell.keeper].led[0]):
            cell.keeper = item.leader
    return uneven == 0


@inline
def _make_cells(p: Partition) -> None:
    """Each piece that moves takes the last slots of its cell."""
    for t in range(p.counts[TOUCHED]):
        x = p.touched[t]
        item = p.items[x]
        item.goal, old = item.cell, p.cells[item.cell]
        if item.leader == x and old.keeper != x:
            item.goal, new = p.counts[CELLS], p.cells[p.counts[CELLS]]
            p.counts[CELLS] += 1
            old.size -= item.led[0]
            new.start, new.size, new.parent = old.start + old.size, item.led[0], item.cell


@inline
def _move(p: Partition, wanted: bool) -> None:
    n = len(p.cells)
    for t in range(p.counts[TOUCHED]):
        x = p.touched[t]
        item, side = p.items[x], int(x >= n)
        leader, old = p.items[item.leader], p.cells[item.cell]
        leader.led[side] = max(leader.led[side] - 1, 0)
        item.key, item.leader, old.hits, old.keeper = 0, _NONE, 0, _NONE
        if wanted and leader.goal != item.cell:
            p.trail[p.counts[MOVES], 0], p.trail[p.counts[MOVES], 1] = x, item.slot
            p.counts[MOVES] += 1
            _put(p, x, side * n + p.cells[leader.goal].start + leader.led[side], leader.goal)
    p.counts[TOUCHED] = 0


@inline
def _put(p: Partition, x: int, slot: int, cell: int) -> None:
    item, other = p.items[x], p.order[slot]
    p.order[item.slot], p.items[other].slot = other, item.slot
    p.order[slot], item.slot, item.cell = x, slot, cell


@inline
def undo(p: Partition, cells: int, moves: int) -> None:
    """Go back to when there were so many cells and moves. Every item returns to its very slot."""
    for move in range(p.counts[MOVES] - 1, moves - 1, -1):
        x = p.trail[move, 0]
        _put(p, x, p.trail[move, 1], p.cells[p.items[x].cell].parent)
    for c in range(p.counts[CELLS] - 1, cells - 1, -1):
        p.cells[p.cells[c].parent].size += p.cells[c].size
    p.counts[CELLS], p.counts[MOVES] = cells, moves
