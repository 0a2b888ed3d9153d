"""Which item is which on an axis that labels the links, such as relations or layers, once the nodes are paired."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.sparse import csr_array

from bigott.kernels.marginals import marginals
from bigott.kernels.partition import mixed
from bigott.matching.chances import Chances
from bigott.plans.ragged import entries_at, padded_greatest, row_numbers
from bigott.problem.posed import Comparison

_WIDTH = 16
_ALIKE_ENTRIES = 4.0
"""Entries are not independent: the evidence of more than about so many grows as the root."""
_TOLERANCE = 0.003


def label_chances(terms: Sequence[Comparison], name: str, partners: Mapping[str, np.ndarray]) -> Chances:
    """Two labels are likely partners as far as the same nodes have entries under both. `partners` are the nodes'."""
    terms = [term for term in terms if name in term.axes]
    polytope = terms[0].polytopes[name]
    source, target = _incidence(terms, name, partners)
    common = (source @ target.T).tocsr()
    rows, columns, counts = row_numbers(common), common.indices, common.data
    ours, theirs = source.sum(1), target.sum(1)
    # The chance that an entry meets one of the other label, if the labels are the same and if they are not.
    by_chance = np.sqrt(
        common.sum(1)[rows] / ours[rows] * common.sum(0)[columns] / theirs[columns] / np.prod(common.shape)
    )
    lasting = min(common.max(axis=1).sum() / max(min(ours.sum(), theirs.sum()), 1), 0.95)
    lost = (ours[rows] + theirs[columns]) / 2 - counts
    evidence = counts * np.log(np.maximum(lasting / by_chance, 1)) + lost * np.log1p(-lasting) / 2
    log_odds = evidence / np.sqrt(1 + (counts + lost) / _ALIKE_ENTRIES)
    allowed = np.all([free[ends] > 0 for free, ends in zip(polytope.free, (rows, columns), strict=True)], axis=0)
    if polytope.forbidden is not None:
        allowed &= entries_at(polytope.forbidden, rows, columns) == 0
    listed, listed_odds = padded_greatest(rows[allowed], columns[allowed], log_odds[allowed], (len(ours), _WIDTH))
    return Chances.ranked(listed, marginals(listed, listed_odds, common.shape[1], _TOLERANCE)[0])


def _incidence(terms: Sequence[Comparison], name: str, partners: Mapping[str, np.ndarray]) -> list[csr_array]:
    """For each side, a row for each label, with a 1 for each set of paired nodes that has an entry under it."""
    sides = [[_placed(term, number, side, name, partners) for number, term in enumerate(terms)] for side in (0, 1)]
    (source_labels, source_keys), (target_labels, target_keys) = (
        map(np.concatenate, zip(*own, strict=True)) for own in sides
    )
    keys, places = np.unique(np.concatenate([source_keys, target_keys]), return_inverse=True)
    cells = (source_labels, places[: len(source_keys)]), (target_labels, places[len(source_keys) :])
    return [
        csr_array((np.ones(len(own[0]), bool), own), shape=(length, max(len(keys), 1))).astype(float)
        for own, length in zip(cells, terms[0].polytopes[name].shape, strict=True)
    ]


def _placed(
    term: Comparison, number: int, side: int, name: str, partners: Mapping[str, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The entries whose nodes all have partners: their labels, and a hash of their term and their targets."""
    entries = term.sides[side].all_entries()
    keys, paired = np.full(len(entries), number, np.uint64), np.ones(len(entries), bool)
    for own, indices in zip(term.axes, entries.indices, strict=True):
        if own in partners:
            targets = indices if side else partners[own][indices]
            paired &= np.isin(targets, partners[own][partners[own] >= 0])
            keys = mixed(mixed(keys) + targets.astype(np.uint64))
    return entries.indices[term.axes.index(name)][paired], keys[paired]
