"""A renumbering that takes one side's entries to the other's: refine colours, pin one pair, and refine again.

A pin *owes* the cells that it splits off. Once those are all single pairs, what is left does not depend on the pin, so
it is never tried again. That keeps twins, symmetric subtrees and separate parts from multiplying each other's trials.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bigott.kernels.compiler import inline, kernel
from bigott.kernels.partition import CELLS, MOVES, Partition, mix, records, split, touch, undo
from bigott.kernels.threads import aside, check_stop, stop_flag

_LEFT, _DRAWN, _OWED, _TURN = range(4)
_SPLIT_VISITS = 4
"""A split of next to nothing takes about as long as so many visits to entries."""
_UNLIMITED = 2**62
"""Refinement without pins needs no limit on its visits, since an item moves at most log2(n) times."""
_PIN = records("cell size anchor tries offset stride cells owed", ("moves", np.int64), ("quickest", np.int64))
"""`anchor` is tried with the other side's items in its `cell`. `cells`, `moves` and `owed` are the counts before."""


class Entries(NamedTuple):
    """Those of both sides. The target's items are numbered after the source's."""

    members: np.ndarray
    """For each entry, a row of its items, in int32."""
    labels: np.ndarray
    """For each entry, a hash of all else about it."""


class Effort(NamedTuple):
    """How many visits to entries a search may make."""

    visits: int
    reward: int
    """So many more for each pair that a pin settles for good."""


class _Search(NamedTuple):
    members: np.ndarray
    labels: np.ndarray
    starts: np.ndarray
    listed: np.ndarray
    """Item x is in the entries listed[starts[x]:starts[x + 1]]."""
    forbidden: np.ndarray
    owed: np.ndarray
    """A stack of the cells that the open pins owe."""
    turns: np.ndarray
    """The turn at which each cell was last put on that stack."""
    counts: np.ndarray
    """The visits that are `_LEFT`, the state of what is `_DRAWN`, the cells `_OWED`, and the `_TURN`."""
    stop: np.ndarray


def search_bytes(n: int, entries: int, width: int) -> int:
    """For n items a side, and so many entries on both together, those included."""
    return Partition.bytes_for(n) + n * (_PIN.itemsize + 36) + entries * (8 * width + 8)


def isomorphism(
    entries: Entries, colours: np.ndarray, forbidden: np.ndarray, seed: int, effort: Effort
) -> np.ndarray | None:
    """Each source item's target, or None if none is found with that effort.

    Items of one colour must already have equal sums over their entries' labels. `forbidden` is sorted, and holds
    source * n + target. Where several renumberings fit, the seed picks one.
    """
    n = len(colours) // 2

    def run() -> np.ndarray | None:
        search, partition = _search(entries, n, forbidden, seed, effort.visits), Partition.whole(n)
        found = _stable(search, partition, colours) and _solved(search, partition, np.zeros(n, _PIN), effort.reward)
        check_stop()
        return partition.partners() if found else None

    return aside(run, effort.visits)


def stable_cells(entries: Entries, colours: np.ndarray) -> np.ndarray | None:
    """Each item's cell before any pin, or None if the sides differ. The arguments are those of `isomorphism`."""
    n = len(colours) // 2

    def run() -> np.ndarray | None:
        search, partition = _search(entries, n, np.empty(0, np.int64), 0, _UNLIMITED), Partition.whole(n)
        agreed = _stable(search, partition, colours)
        check_stop()
        return partition.items["cell"].copy() if agreed else None

    return aside(run, _UNLIMITED)


def _search(entries: Entries, n: int, forbidden: np.ndarray, seed: int, visits: int) -> _Search:
    starts, listed = np.zeros(2 * n + 2, np.int64), np.empty(entries.members.size, np.int32)
    stack, turns, counts = np.empty(3 * n, np.int32), np.zeros(n, np.int64), np.array([visits, seed, 0, 0])
    return _Search(*entries, starts, listed, forbidden, stack, turns, counts, stop_flag())


@kernel
def _stable(s: _Search, p: Partition, colours: np.ndarray) -> bool:
    _list_entries(s)
    for x in range(len(colours)):
        touch(p, x, colours[x])
    s.owed[0], s.counts[_OWED] = 0, 1
    return bool(_refined(s, p))


@kernel
def _solved(s: _Search, p: Partition, pins: np.ndarray, reward: int) -> bool:
    depth = 0
    while s.counts[_OWED]:
        cell = s.owed[s.counts[_OWED] - 1]
        if depth and pins[depth - 1].owed == s.counts[_OWED]:
            depth -= 1
            s.counts[_LEFT] += 0 if depth else reward * (p.counts[CELLS] - pins[0].cells)
        elif p.cells[cell].size == 1:
            s.counts[_OWED] -= 1
        else:
            _open(s, p, pins[depth], cell)
            while not _pinned(s, p, pins[depth]):
                if not depth:
                    return False
                depth -= 1
            depth += 1
    return True


@inline
def _list_entries(s: _Search) -> None:
    """A counting sort. `starts` has a place to spare, so that filling the lists moves each start into place."""
    for x in s.members.flat:
        s.starts[x + 2] += 1
    for x in range(2, len(s.starts)):
        s.starts[x] += s.starts[x - 1]
    for e in range(len(s.members)):
        for axis in range(s.members.shape[1]):
            after = s.members[e, axis] + 1
            s.listed[s.starts[after]] = e
            s.starts[after] += 1


@inline
def _open(s: _Search, p: Partition, pin: Any, cell: int) -> None:
    """The anchor is drawn evenly, so every renumbering that fits is as likely, whatever the order of the slots."""
    pin.cell, pin.size, pin.quickest = cell, p.cells[cell].size, 0
    pin.cells, pin.moves, pin.owed = p.counts[CELLS], p.counts[MOVES], s.counts[_OWED]
    _anchor(s.counts, pin, p.order[p.cells[cell].start + _draw(s.counts, pin.size)])


@inline
def _anchor(counts: np.ndarray, pin: Any, x: int) -> None:
    pin.anchor, pin.tries, pin.offset, pin.stride = x, 0, _draw(counts, pin.size), _draw(counts, pin.size)
    while math.gcd(pin.stride, pin.size) != 1:
        pin.stride += 1


@kernel
def _draw(counts: np.ndarray, size: int) -> Any:
    counts[_DRAWN] += 1
    return np.int64(mix(np.uint64(counts[_DRAWN])) >> np.uint64(1)) % size


@inline
def _pinned(s: _Search, p: Partition, pin: Any) -> bool:
    """Pin the anchor to its next partner that refinement does not rule out.

    A partner that fails twice as soon as any before is more distinctive, and becomes the anchor. On a random regular
    graph that leads to an item on a short cycle, so a trial takes a few visits rather than about √n.
    """
    n = len(p.cells)
    while pin.tries < pin.size and s.counts[_LEFT] > 0:
        undo(p, pin.cells, pin.moves)
        s.counts[_OWED], before = pin.owed, s.counts[_LEFT]
        slot = p.cells[pin.cell].start + (pin.offset + np.int64(pin.tries) * pin.stride) % pin.size
        partner = p.order[slot + n * (pin.anchor < n)]
        pin.tries += 1
        for x in pin.anchor, partner:
            touch(p, x, np.uint64(1))
        if _refined(s, p):
            return True
        taken = before - s.counts[_LEFT]
        if 2 * taken <= pin.quickest:
            _anchor(s.counts, pin, partner)
        if 2 * taken <= pin.quickest or not pin.quickest:
            pin.quickest = taken
    return False


@kernel
def _refined(s: _Search, p: Partition) -> bool:
    """Split by the keys, and then by each new cell's entries in turn. Returns whether the sides still agree."""
    first = cell = p.counts[CELLS]
    agreed = s.counts[_LEFT] > 0
    while split(p, agreed):
        if cell == p.counts[CELLS]:
            _owe(s, p, first)
            return _allowed(s, p, first)
        agreed = _spread(s, p, cell) and s.counts[_LEFT] > 0
        cell += 1
    return False


@inline
def _spread(s: _Search, p: Partition, c: int) -> bool:
    """Tell the other members of a cell's entries of their colours. Returns whether both sides have the same entries."""
    n, cell, balance = len(p.cells), p.cells[c], np.uint64(0)
    for k in range(2 * cell.size):
        x = p.order[cell.start + k // 2 + k % 2 * n]
        s.counts[_LEFT] -= s.starts[x + 1] - s.starts[x]
        for at in range(s.starts[x], s.starts[x + 1]):
            e = s.listed[at]
            word = s.labels[e]
            for axis in range(s.members.shape[1]):
                word = mix(word + np.uint64(p.items[s.members[e, axis]].cell))
            balance = balance + word if x < n else balance - word
            for axis in range(s.members.shape[1]):
                y = s.members[e, axis]
                if y != x and p.cells[p.items[y].cell].size > 1:
                    touch(p, y, mix(word + np.uint64(axis)))
    s.counts[_LEFT] = 0 if s.stop[0] else s.counts[_LEFT] - _SPLIT_VISITS
    return bool(balance == 0)


@inline
def _allowed(s: _Search, p: Partition, first: int) -> bool:
    """Whether none of the pairs that the cells from `first` on have settled is forbidden."""
    n = len(p.cells)
    for c in range(first, p.counts[CELLS] if len(s.forbidden) else first):
        for cell in p.cells[c], p.cells[p.cells[c].parent]:
            pair = np.int64(p.order[cell.start]) * n + p.order[cell.start + n] - n
            if cell.size == 1 and _holds(s.forbidden, pair):
                return False
    return True


@inline
def _holds(ordered: np.ndarray, value: np.int64) -> bool:
    """Numba's `searchsorted` takes most of a second to compile."""
    low, size = 0, len(ordered)
    while size > 1:
        half = size // 2
        low += half * (ordered[low + half] <= value)
        size -= half
    return bool(ordered[low] == value)


@inline
def _owe(s: _Search, p: Partition, first: int) -> None:
    s.counts[_TURN] += 1
    for c in range(first, p.counts[CELLS] if s.members.shape[1] > 2 else first):
        if p.cells[c].size == 1:
            _owe_linked(s, p, p.order[p.cells[c].start])
    for c in range(first, p.counts[CELLS]):
        s.owed[s.counts[_OWED]] = c
        s.counts[_OWED] += 1


@inline
def _owe_linked(s: _Search, p: Partition, x: int) -> None:
    """A settled item can link two others without splitting a cell, as a regular layer does. Their cells are owed."""
    for at in range(s.starts[x], s.starts[x + 1]):
        e, other = s.listed[at], x
        for axis in range(s.members.shape[1]):
            y = s.members[e, axis]
            c = p.items[y].cell
            if p.cells[c].size == 1:
                continue
            # The last third of the stack is kept for new cells, which must all be settled.
            if other != x and other != y and s.turns[c] != s.counts[_TURN] and s.counts[_OWED] < 2 * len(p.cells):
                s.owed[s.counts[_OWED]], s.turns[c] = c, s.counts[_TURN]
                s.counts[_OWED] += 1
            other = y
