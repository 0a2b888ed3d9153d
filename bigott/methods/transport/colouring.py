"""Hashes of items and entries that an exact copy has to share, whatever its numbering."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bigott.kernels.isomorphism import Entries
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


class Held(NamedTuple):
    """A term, with its tensors as they are in memory."""

    term: Comparison
    sides: Sequence[Tensor]

    @property
    def free_axes(self) -> list[int]:
        return [axis for axis, name in enumerate(self.term.axes) if name in self.term.free]


def given_colours(problem: Problem) -> Colours | None:
    """From weights, known pairs and fixed plans. None if those allow no one-to-one plans."""
    colours = {}
    for number, (name, polytope) in enumerate(problem.polytopes.items()):
        pairs = problem.fixed[name].to_sparse() if name in problem.fixed else polytope.known
        ranks, pins = _weight_ranks(polytope), _pins(pairs, polytope.shape[0])
        if ranks is None or pins is None:
            return None
        colours[name] = mixed(mixed(mixed(ranks) + pins) + np.uint64(number))
    return colours


def _weight_ranks(polytope: Polytope) -> np.ndarray | None:
    p, q = (np.sort(side.weights) for side in polytope.sides)
    if not np.allclose(p, q, rtol=_SAME_WEIGHT, atol=0):
        return None
    levels = np.cumsum(np.diff(p, prepend=0) > _SAME_WEIGHT * p, dtype=np.uint64)
    ranks = np.empty((2, len(p)), np.uint64)
    for own, side in zip(ranks, polytope.sides, strict=True):
        own[np.argsort(side.weights)] = levels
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


def listed(terms: Sequence[Held], colours: Colours, firsts: Mapping[str, int], count: int) -> Entries:
    """All entries in one list. A free plan's items are numbered from its place in `firsts`, among `count` a side."""
    total, width = extent(terms)
    members, labels, start = np.empty((total, width), np.int32), np.empty(total, np.uint64), 0
    for held, side, entries, own in _labelled(terms, colours):
        rows, start = slice(start, start + len(own)), start + len(own)
        labels[rows] = own
        # A term with fewer axes repeats some, which says nothing new.
        for column, axis in enumerate(np.resize(held.free_axes, width)):
            members[rows, column] = entries.indices[axis] + (firsts[held.term.axes[axis]] + side * count)
    return Entries(members, labels)


def extent(terms: Sequence[Held]) -> tuple[int, int]:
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
                yield held, side, entries, labels
