"""Hashes of items and entries that an exact copy has to share, whatever its numbering."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bigott.kernels.isomorphism import Entries, search_bytes, stable_cells
from bigott.kernels.partition import mixed
from bigott.objectives.operands import blocks
from bigott.plans.polytope import Polytope
from bigott.problem.posed import FEATURES, Comparison, Problem
from bigott.tensors.base import Tensor
from bigott.tensors.chunk import Chunk

Colours = dict[str, np.ndarray]
"""By plan, a row of unsigned 64-bit words for the source's items, and one for the target's."""

_BLOCK = 2**14
"""The hashes of so many entries stay in the processor's cache."""
_SAME_WEIGHT = 1e-12
"""Weights are scaled by their sum, whose rounding goes by their order."""
_MOST_ENTRIES = 2**31 - 1
"""The kernels number entries in int32."""


class Held(NamedTuple):
    """A term, with its tensors as they are in memory."""

    term: Comparison
    sides: Sequence[Tensor]

    @property
    def free_axes(self) -> list[int]:
        return [axis for axis, name in enumerate(self.term.axes) if name in self.term.free]

    @property
    def shared_axes(self) -> list[tuple[int, int]]:
        """The pairs of axes that have one free plan."""
        axes = self.term.axes
        return [pair for pair in itertools.combinations(self.free_axes, 2) if axes[pair[0]] == axes[pair[1]]]


class Listing(NamedTuple):
    """What the kernels work on. The items of all free plans are numbered one after the other."""

    entries: Entries
    colours: np.ndarray
    """The source's items, and then the target's."""
    places: dict[str, slice]
    """Where each free plan's items are among those of one side."""


def given_colours(problem: Problem) -> Colours | None:
    """From weights, known pairs and fixed plans. None if those allow no one-to-one plans."""
    colours = {}
    for number, (name, polytope) in enumerate(problem.polytopes.items()):
        pairs = problem.fixed[name].to_sparse() if name in problem.fixed else polytope.known
        ranks, pins = _weight_ranks(polytope), _pins(pairs, polytope.shape[0])
        if ranks is None or pins is None:
            return None
        colours[name] = _colour(ranks, pins, number)
    return colours


def _colour(ranks: np.ndarray, pins: np.ndarray, plan: int) -> np.ndarray:
    return mixed(mixed(mixed(ranks) + pins) + np.uint64(plan))


def _weight_ranks(polytope: Polytope) -> np.ndarray | None:
    p, q = (side.weights for side in polytope.sides)
    alike = np.allclose(np.sort(p), np.sort(q), rtol=_SAME_WEIGHT, atol=0)
    return np.array([_ranks(p), _ranks(q)]) if alike else None


def _ranks(weights: np.ndarray) -> np.ndarray:
    order, ranks = np.argsort(weights), np.empty(len(weights), np.uint64)
    ranks[order] = np.cumsum(np.diff(weights[order], prepend=0) > _SAME_WEIGHT * weights[order], dtype=np.uint64)
    return ranks


def _pins(pairs: csr_array | None, count: int) -> np.ndarray | None:
    """A number for each pair on both of its items, and 0 on other items. None if an item is in two pairs."""
    pins = np.zeros((2, count), np.uint64)
    if pairs is None:
        return pins
    rows, columns = pairs.nonzero()
    pins[0, rows] = pins[1, columns] = np.arange(1, len(rows) + 1)
    return pins if np.count_nonzero(pins) == 2 * len(rows) else None


def refined(terms: Sequence[Held], colours: Colours) -> Colours:
    """One round: each item of a free plan adds a hash of each of its entries, and of its place in it."""
    sums = {name: own.copy() for name, own in colours.items()}
    for held, side, entries, labels in _labelled(terms, colours):
        for axis in held.free_axes:
            np.add.at(sums[held.term.axes[axis]][side], entries.indices[axis], mixed(labels + np.uint64(axis)))
    return sums


def stable_classes(
    terms: Sequence[Held], given: Colours, free: Sequence[str], room: float
) -> dict[str, np.ndarray] | None:
    """By free plan, a row of classes for each side, numbered from 0, once no colour splits. None as in `listing`."""
    if (listed := listing(terms, given, free, room)) is None:
        return None
    if (cells := stable_cells(listed.entries, listed.colours)) is None:
        return None
    by_plan = {name: cells.reshape(2, -1)[:, place] for name, place in listed.places.items()}
    return {name: np.unique(own, return_inverse=True)[1].reshape(2, -1) for name, own in by_plan.items()}


def listing(terms: Sequence[Held], given: Colours, free: Sequence[str], room: float) -> Listing | None:
    """After one round. None if that tells the sides apart, or if the kernels would take more bytes than `room`."""
    first = refined(terms, given)
    if not all(np.array_equal(*np.sort(own)) for own in first.values()):
        return None
    colours = np.hstack([first[name] for name in free])
    ends = [0, *itertools.accumulate(first[name].shape[1] for name in free)]
    places = dict(zip(free, itertools.starmap(slice, itertools.pairwise(ends)), strict=True))
    # One round has said all that a linear term can, and no term adds to colours that all differ.
    count, tied = ends[-1], len(np.unique(colours[0])) < ends[-1]
    terms = [held for held in terms if tied and not held.term.linear]
    total, width = _extent(terms)
    if total > _MOST_ENTRIES or search_bytes(count, total, width) > room:
        return None
    return Listing(_entries(terms, given, places, count), colours.ravel(), places)


def _entries(terms: Sequence[Held], colours: Colours, places: Mapping[str, slice], count: int) -> Entries:
    """All entries in one list, for `count` items a side."""
    total, width = _extent(terms)
    members, labels, start = np.empty((total, width), np.int32), np.empty(total, np.uint64), 0
    for held, side, entries, own in _labelled(terms, colours):
        rows, start = slice(start, start + len(own)), start + len(own)
        labels[rows] = own
        # A term with fewer axes repeats some, which says nothing new.
        for column, axis in enumerate(np.resize(held.free_axes, width)):
            members[rows, column] = entries.indices[axis] + (places[held.term.axes[axis]].start + side * count)
    return Entries(members, labels)


def _extent(terms: Sequence[Held]) -> tuple[int, int]:
    """The number of entries on both sides, and the most items of free plans that one has."""
    return sum(side.nnz for held in terms for side in held.sides), max([1, *(len(held.free_axes) for held in terms)])


def _labelled(terms: Sequence[Held], colours: Colours) -> Iterator[tuple[Held, int, Chunk, np.ndarray]]:
    """Blocks of entries with their term and side, and a hash of each one's term, value and items' colours."""
    for number, held in enumerate(terms):
        for side, tensor in enumerate(held.sides):
            for entries in blocks(tensor.with_implied(tensor.chunks()), _BLOCK):
                labels = mixed(entries.values.astype(np.float64).view(np.uint64)) + np.uint64(number)
                for name, indices in zip(held.term.axes, entries.indices, strict=True):
                    words = indices.astype(np.uint64) if name == FEATURES else colours[name][side].take(indices)
                    labels = mixed(labels + words)
                # Colours alone cannot tell a loop from an edge between two items of one colour.
                for first, second in held.shared_axes:
                    loops = np.flatnonzero(entries.indices[first] == entries.indices[second])
                    labels[loops] = mixed(labels[loops] + np.uint64(first * len(held.term.axes) + second))
                yield held, side, entries, labels
