"""Sparse tensors as one graph for each side. Items on the long axes are nodes, and the other axes label the links."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bigott.kernels.links import Links, shared_neighbours
from bigott.problem.posed import Comparison
from bigott.tensors.chunk import Chunk

F = np.float32

MOST_KINDS = 1536
"""Rarer ones are pooled, which bounds the table of how the kinds of the two sides go together."""
_DIRECTIONS = 3
"""A link between two axes goes out, in, or both ways."""
_MOST_PARALLEL = 16
"""Two nodes keep so many links, the rarest, since the work grows with the square."""
_BINS = 6
"""Weights count by their rank, in this many classes."""
_NEARBY = 0.2
"""Among nodes nearby, the chance of a link is this much of the share of neighbours that its ends have in common."""
_LIKELIEST = 0.9


class Graph(NamedTuple):
    links: Links
    forms: np.ndarray
    """For each kind of link, a code of its term, its direction and its weight, which means the same on both sides."""
    triangles: np.ndarray
    """How many each node is in."""
    kind_weights: csr_array
    """For each node and kind, how much its links of that kind say of it: more if the kind is rare."""


def graph_of(terms: Sequence[Comparison], side: int, offsets: Mapping[str, int], nodes: int) -> Graph:
    """`offsets` says where the items of each plan start among the nodes."""
    heads, tails, labels, roles, forms = _labelled(terms, side, offsets)
    keys = (heads.astype(np.int64) * nodes + tails) * len(forms) + labels
    order = np.argsort(keys)
    firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    # Entries that join the same nodes under one label are one link, so a symmetric tensor has one kind.
    roles, kept = np.bitwise_or.reduceat(roles[order], firsts) if len(firsts) else roles, order[firsts]
    pairs = keys[kept] // len(forms)
    few = np.ones(len(kept), bool)
    few[_MOST_PARALLEL:] = pairs[_MOST_PARALLEL:] != pairs[:-_MOST_PARALLEL]
    heads, tails, labels, roles = heads[kept[few]], tails[kept[few]], labels[kept[few]], roles[few]
    codes, kinds = _kinds(labels.astype(np.int64) << 16 | roles)
    starts = np.append(0, np.cumsum(np.bincount(heads, minlength=nodes)))
    reverse = np.argsort(tails, kind="stable").astype(np.int32)
    shared = shared_neighbours(starts, tails)
    shared = np.maximum(shared, shared[reverse])
    rarity = _rarity(np.diff(starts).astype(F), tails, kinds, reverse, shared)
    links = Links(starts, tails, kinds.astype(np.int16), reverse, rarity)
    return Graph(
        links,
        forms[codes >> 16] << 16 | codes & 0xFFFF,
        np.bincount(heads, shared, nodes) / 2,
        _kind_weights(links, len(codes)),
    )


def _kinds(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The codes that are kept, of which there is at least one, and each link's place among them."""
    distinct, places, counts = np.unique(codes, return_inverse=True, return_counts=True)
    kept = np.argsort(-counts, kind="stable")[:MOST_KINDS]
    numbers = np.full(len(distinct), len(kept) - 1)
    numbers[kept] = np.arange(len(kept))
    return distinct[kept] if len(kept) else np.zeros(1, np.int64), numbers[places]


def _labelled(terms: Sequence[Comparison], side: int, offsets: Mapping[str, int]) -> tuple[np.ndarray, ...]:
    """For each entry and each two of its nodes: those, its label and a bit for their axes. Then each label's form."""
    parts: list[tuple[np.ndarray, ...]] = []
    forms = np.empty(0, np.int64)
    for number, term in enumerate(terms):
        entries = term.sides[side].all_entries()
        others = [entries.indices[axis] for axis, name in enumerate(term.axes) if name not in offsets]
        labels, bins = _labels(_bins(term, entries.values), others, max(MOST_KINDS // _DIRECTIONS // len(terms), 1))
        parts += _projections(term, entries, offsets, labels + len(forms))
        forms = np.append(forms, number << 8 | bins)
    return *(np.concatenate(column) for column in zip(*parts, strict=True)), forms


def _projections(
    term: Comparison, entries: Chunk, offsets: Mapping[str, int], labels: np.ndarray
) -> Iterator[tuple[np.ndarray, ...]]:
    ends = [entries.indices[axis] + offsets[name] for axis, name in enumerate(term.axes) if name in offsets]
    for role, (heads, tails) in enumerate(permutations(ends, 2)):
        apart = heads != tails
        yield heads[apart], tails[apart], labels[apart], np.full(apart.sum(), 1 << role, np.int16)


def _bins(term: Comparison, values: np.ndarray) -> np.ndarray:
    source, target = (tensor.summary.distinct for tensor in term.sides)
    if source is not None and target is not None:
        return np.searchsorted(np.union1d(*(tensor.possible_values() for tensor in term.sides)), values)
    sample = values[:: 1 + len(values) // 2**16]
    return np.searchsorted(np.quantile(sample, np.arange(1, _BINS) / _BINS), values)


def _labels(bins: np.ndarray, others: Sequence[np.ndarray], most: int) -> tuple[np.ndarray, np.ndarray]:
    """Each entry's label, the rarest first, and each label's bin."""
    labels = bins
    for indices in others:
        labels = np.unique(labels.astype(np.int64) << 32 | indices, return_inverse=True)[1]
    counts = np.bincount(labels)
    if len(counts) > most:
        labels = np.where(counts[labels] > np.sort(counts)[-most - 1], labels, len(counts) + bins)
        counts = np.bincount(labels)
    used = np.flatnonzero(counts)
    places, label_bins = np.zeros(len(counts), np.int16), np.zeros(len(used), np.int64)
    places[used[np.argsort(counts[used], kind="stable")]] = np.arange(len(used))
    label_bins[places[labels]] = bins
    return places[labels], label_bins


def _rarity(
    degrees: np.ndarray, tails: np.ndarray, kinds: np.ndarray, reverse: np.ndarray, shared: np.ndarray
) -> np.ndarray:
    """A link's other end has some of its kind, and each goes to a node by that node's degree, or to one nearby."""
    own, other = degrees[tails[reverse]], degrees[tails]
    alike = other
    if kinds.any():
        _, places, counts = np.unique(tails.astype(np.int64) << 16 | kinds, return_inverse=True, return_counts=True)
        alike = counts[places].astype(F)
    anywhere = alike * own / F(max(len(tails), 1))
    nearby = anywhere + F(_NEARBY) * shared / np.sqrt(own * other) * alike / other
    return np.minimum(np.column_stack([anywhere, nearby, nearby[reverse]]), F(_LIKELIEST)) ** F(-0.5)


def _kind_weights(links: Links, kinds: int) -> csr_array:
    nodes = len(links.starts) - 1
    if kinds < 2:
        return csr_array((nodes, kinds), dtype=F)
    counts = csr_array((np.ones(len(links.ends), F), links.kinds.astype(np.int32), links.starts.copy()), (nodes, kinds))
    counts.sum_duplicates()
    rarity = np.log1p(nodes / np.bincount(counts.indices)).astype(F)
    counts.data = (1 + np.log(counts.data)) * rarity[counts.indices]
    return counts
