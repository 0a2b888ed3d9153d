"""From first pairs to good ones: fit a frame to the pairs, pair nearest neighbours in it, and go on."""

import math
from typing import NamedTuple

import numpy as np

from bigott.kernels.neighbours import FEW_COLUMNS
from bigott.matching.frames.frame import Pairs
from bigott.matching.frames.spaces import Spaces, both_ways, mutual_share, some_of
from bigott.matching.frames.verdict import is_identified

WIDTH = 96
"""While most pairs are wrong, more axes would only let the frame fit them."""
_SAMPLE = 2000
"""Each side's items that seek a partner in a step. New ones each time keep pairs from confirming themselves."""
_THIN_POOL, TREE_POOL = 2**12, 2**17
"""On a surface any close neighbour serves as well as the partner, so they look among only this many. In few columns,
where nothing but the partners may tell which way a round cloud lies, a tree takes the larger number."""
MOST_STEPS = 64
_SPAN, _RISE = 4, 0.005
"""A start is spent when the mean score of so many steps is not above that of the ones before by this share."""
_LONG_SPAN = 8
"""In many dimensions, right pairs multiply for many steps before they lift the score."""
_MUTUAL = 0.8
"""It is done at once when this share of the pairs are each other's nearest, as only the right ones are."""
_WIDE_STEPS = 2


class Search(NamedTuple):
    waiting: list[Pairs]
    """The pairs that are being improved, and then the starts that have yet to be."""
    scores: list[float]
    """Those of the present start's steps."""
    best: Pairs | None = None
    best_score: float = -math.inf
    identified: bool = False
    """Whether the best pairs are of the same items."""
    settled: bool = True
    """Whether their steps had stopped gaining."""


def advanced(spaces: Spaces, search: Search, limit: int, rng: np.random.Generator) -> Search:
    """After a step, of which a start takes at most `limit`. Once items are identified, no start is left waiting."""
    pairs, *others = search.waiting
    pairs, score, mutual = paired_again(spaces, pairs, WIDTH, rng)
    scores = [*search.scores, score]
    settled = (mutual >= _MUTUAL and len(scores) > 1) or _spent(scores, _SPAN if spaces.thin else _LONG_SPAN)
    if not settled and len(scores) < limit:
        return search._replace(waiting=[pairs, *others], scores=scores)
    score = float(np.mean(scores[-2:])) + spaces.known_agreement(pairs)
    for _ in range(_WIDE_STEPS):
        pairs, _, mutual = paired_again(spaces, pairs, None, rng)
        if mutual >= _MUTUAL:
            break
    if is_identified(spaces, pairs, rng):
        return Search([], [], pairs, score, identified=True)
    if score > search.best_score:
        return Search(others, [], pairs, score, settled=settled)
    return search._replace(waiting=others, scores=[])


class Paired(NamedTuple):
    pairs: Pairs
    score: float
    """That of the pairs before the step, in which those that crowd together count for less."""
    mutual: float
    """0 in a thin space, where any two samples have many mutual neighbours."""


def paired_again(spaces: Spaces, pairs: Pairs, width: int | None, rng: np.random.Generator) -> Paired:
    few = min(len(spectrum.spreads) for spectrum in spaces.spectra) <= FEW_COLUMNS
    pool = some_of(spaces.seen, _THIN_POOL if width and not few else TREE_POOL, rng) if spaces.thin else spaces.seen
    frame, count = spaces.frame(pairs, pool, width), min(_SAMPLE, (1 + min(map(len, pool))) // 2)
    points, own = spaces.with_features(frame, pairs, pool), spaces.smaller
    found = both_ways(spaces.finder, points, pool, count, rng)
    mutual = (
        0.0
        if spaces.thin
        else mutual_share(spaces.finder, points[own], points[1 - own], rng.permutation(len(pool[own])))
    )
    return Paired(found, frame.agreement * float(pairs.weights.mean()), mutual)


def _spent(scores: list[float], span: int) -> bool:
    # The first score is the start's own.
    return len(scores) > 2 * span and sum(scores[-span:]) <= (1 + _RISE) * sum(scores[-2 * span : -span])
