"""Other ways round in which a space lies on another just as well, as a grid or a symmetric mesh does."""

import itertools

import numpy as np

from bigott.kernels.neighbours import nearest
from bigott.matching.frames.frame import Pairs
from bigott.matching.frames.search import WIDTH, paired_again
from bigott.matching.frames.spaces import Spaces, some_of
from bigott.matching.frames.verdict import is_identified

_AXES, _TELLING = 3, 0.3
"""So many leading axes are flipped, if they hold this share of the variance. With less they would give no start."""
_POOL, _STEPS = 2**12, 3
_AS_GOOD = 0.97
"""The share of the best pose's score that another needs before its items are looked at."""
_SAME = 0.9
"""Two poses are one if they take the sources to places with this correlation."""


def poses(spaces: Spaces, pairs: Pairs, rng: np.random.Generator) -> int:
    """How many identify the items, among that of `pairs` and those that flip some of its leading axes."""
    pool = some_of(spaces.seen, _POOL, rng)
    frame = spaces.frame(pairs, pool)
    source, target = frame.source[:, :_AXES], frame.target[:, :_AXES]
    if len(spaces.known.sources) or source.var(0).sum() < _TELLING * frame.source.var(0).sum():
        return 1
    best = _improved(spaces, pairs, rng)[1]
    found = [frame.target[nearest(frame.source, frame.target, 1)[:, 0]]]
    for signs in list(itertools.product(np.array([1, -1], np.float32), repeat=source.shape[1]))[1:]:
        flipped = Pairs(pool[0], pool[1][nearest(source * signs, target, 1)[:, 0]], np.ones(len(source)))
        rival, score = _improved(spaces, flipped, rng)
        if score < _AS_GOOD * best:
            continue
        own = spaces.frame(rival, pool)
        places = frame.target[nearest(own.source, own.target, 1)[:, 0]]
        new = all(np.vdot(places, other) < _SAME * np.vdot(other, other) for other in found)
        if new and is_identified(spaces, paired_again(spaces, rival, None, rng).pairs, rng):
            found.append(places)
    return len(found)


def _improved(spaces: Spaces, pairs: Pairs, rng: np.random.Generator) -> tuple[Pairs, float]:
    for _ in range(_STEPS):
        pairs, score, _ = paired_again(spaces, pairs, WIDTH, rng)
    return pairs, score
