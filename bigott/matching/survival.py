"""How often links are conserved, and as links of which kind, counted on the likely pairs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bigott.kernels.links import NEARBY, conserved
from bigott.matching.links import Graph

F = np.float32

_USUAL, _USUAL_LINKS = 0.7, 20.0
"""The share of links that is taken to be conserved before any are seen, and how many links that counts for."""
_KIND_LINKS = 2.0
"""How many links the share over all kinds counts for in that of one kind."""
_MOST = 0.99
_OTHER_FORM = 0.1
"""Before any are seen, a link is this much less likely to change its direction or weight than to keep them."""


class Survival(NamedTuple):
    table: np.ndarray
    """For two kinds, the geometric mean of the chances that a link of either is conserved as one of the other."""
    lasting: list[np.ndarray]
    """For each side and kind, the chance that a link is conserved."""
    shares: list[float]
    """The same over all kinds."""
    evidence: float
    """The log likelihood ratio of the links among the pairs, beside links that fall by chance."""


def survival(graphs: Sequence[Graph], partners: np.ndarray) -> Survival:
    source, target = (graph.links for graph in graphs)
    pairs, taken = conserved(source, target, partners), np.zeros(len(target.starts) - 1, bool)
    taken[partners[partners >= 0]] = True
    shape = len(graphs[0].forms), len(graphs[1].forms)
    kinds = source.kinds[pairs[0]].astype(np.int64), target.kinds[pairs[1]]
    counts = np.bincount(kinds[0] * shape[1] + kinds[1], minlength=shape[0] * shape[1]).reshape(shape).astype(F)
    fitting = np.where(graphs[0].forms[:, None] == graphs[1].forms, F(1), F(_OTHER_FORM))
    tables, lasting, shares, lost = [], [], [], 0.0
    for side, paired in enumerate((partners >= 0, taken)):
        links, others = graphs[side].links, graphs[1 - side].links
        kept = np.zeros(len(links.ends), bool)
        kept[pairs[side]] = True
        seen = np.bincount(links.kinds, paired[links.ends] & np.repeat(paired, links.degrees), shape[side])
        hits = np.bincount(links.kinds, kept, shape[side])
        share = (hits.sum() + _USUAL * _USUAL_LINKS) / (seen.sum() + _USUAL_LINKS)
        usual = (fitting.T if side else fitting) * (
            np.bincount(others.kinds, minlength=shape[1 - side]) + F(0.5)
        ).astype(F)
        usual *= F(_KIND_LINKS * share) / usual.sum(1, keepdims=True)
        tables.append(((counts.T if side else counts) + usual) / (seen + _KIND_LINKS).astype(F)[:, None])
        lasting.append(np.minimum((hits + _KIND_LINKS * share) / (seen + _KIND_LINKS), _MOST).astype(F))
        shares.append(min(float(share), _MOST))
        lost += float((seen - hits) @ np.log1p(-lasting[side])) / 2
    table = np.sqrt(tables[0] * tables[1].T)
    # A link is no witness to how its own kinds go together.
    unseen = table[kinds] * np.maximum(1 - 1 / counts[kinds], 1 / counts.size)
    ratios = np.bincount(pairs[0], unseen * source.rarity[pairs[0], NEARBY] * target.rarity[pairs[1], NEARBY])
    # Every link was counted from both of its ends.
    return Survival(table, lasting, shares, (float(np.log(ratios[ratios > 0]).sum()) + lost) / 2)
