"""One pass over the source nodes: find candidates among the neighbours of their neighbours' images, and weigh them."""

from typing import NamedTuple

import numpy as np

from bigott.kernels.compiler import bare_kernel, inline
from bigott.kernels.images import Images, Premises, drop_echoes, find_echoes, forget, gather, hits
from bigott.kernels.links import NEARBY, NEARBY_REVERSED, Links
from bigott.kernels.selection import distance
from bigott.kernels.threads import check_stop, over_rows

F = np.float32

CLUES = 12
HITS, SOURCE_MISSES, TARGET_MISSES, PLACE, DEGREE_GAP, DEGREES = range(6)
PROFILE_GAP, FEATURE_GAP, ROLE_GAP, REGION_GAP, CONSTANT, COST = range(6, CLUES)
"""The log odds of a pair are a weighted sum of these. The last is left to the caller."""
WIDTH = 24
"""How many candidates a source has."""
CLOSED = F(-1e30)

_KEPT, _NEW = 6, 16
"""How many of them it keeps, and how many it looks for. One that rests keeps twice as many."""
_RESTING = 0.99
"""A source whose likeliest candidate has this chance looks for no others."""
_HUB = 1000
"""The neighbours of an image become candidates only if it has fewer than this many, times its chance."""
ALIKE_LINKS = 25.0
"""Links are not independent. Past about this many on both ends of a pair, their evidence grows as the root."""
_ROUGH_HITS, _ROUGH_MISSES, _ROUGH_GAP = 0.7, 0.2, 1.0
"""The weights by which candidates are chosen. Fitted ones would choose too much of what they already favour."""
_WIDEST_GAP = 4.5
"""No degree changes by more than this, as a logarithm. Weighing a hub for every node would take their product."""
_LINK_WORK, _PIECE_LINKS = 400, 2**11


class Side(NamedTuple):
    links: Links
    groups: np.ndarray
    """Partners are of the same group."""
    levels: np.ndarray
    """The logarithm of each node's degree over the mean."""
    profiles: np.ndarray
    features: np.ndarray
    roles: np.ndarray
    """What kinds of link each node has, in terms that both sides share."""
    regions: np.ndarray
    """Which pairs lie two links away."""


class Sweep(NamedTuple):
    columns: np.ndarray
    log_odds: np.ndarray
    before: np.ndarray
    """The chance that each candidate had."""
    clues: np.ndarray
    """Those of the sources that were asked for."""


class _Search(NamedTuple):
    """Room for one source's search."""

    totals: np.ndarray
    touched: np.ndarray
    ranks: np.ndarray
    found: np.ndarray
    clues: np.ndarray


def sweep(source: Side, target: Side, given: Premises, hints: np.ndarray, rows: np.ndarray, asked: np.ndarray) -> Sweep:
    """New candidates and their log odds, for the sources `rows`. `hints` lists targets that each should consider."""
    shape, m, links = (len(given.columns), WIDTH), len(target.levels), len(source.links.ends)
    clues = np.zeros((len(asked), WIDTH, CLUES), F)
    out = Sweep(np.full(shape, -1, np.int32), np.full(shape, CLOSED), np.zeros(shape, F), clues)
    slots = np.full(shape[0], -1, np.int32)
    slots[asked] = np.arange(len(asked))
    # Shared by the threads, because rows near hubs take far longer than others.
    pieces = iter(np.array_split(rows, 1 + links // _PIECE_LINKS))

    def fill(_: slice) -> None:
        images = Images.room(m, int(source.links.degrees.max()), given.columns.shape[1])
        touched, found = np.empty(m + 1, np.int32), np.empty(_NEW, np.int32)
        search = _Search(np.zeros(m, F), touched, np.empty(_NEW, F), found, np.zeros(CLUES, F))
        for piece in pieces:
            check_stop()
            _sweep(source, target, given, hints, piece, slots, (images, search), out)

    over_rows(fill, shape[0], min(_LINK_WORK * links, 10**8))
    return out


@bare_kernel
def _sweep(
    source: Side,
    target: Side,
    given: Premises,
    hints: np.ndarray,
    rows: np.ndarray,
    slots: np.ndarray,
    room: tuple[Images, _Search],
    out: Sweep,
) -> None:
    images, search = room
    clues = search.clues
    for i in rows:
        count = gather(source.links, given, i, images)
        find_echoes(source.links, target.links, given, i, images)
        misses, seen = drop_echoes(source.links, given, i, images, count)
        resting, listed = given.chances[i, 0] >= _RESTING, 0
        for k in given.columns[i, : 2 * _KEPT if resting else _KEPT]:
            listed = _add(given, i, k, listed, out)
        if not resting:
            for k in hints[i]:
                listed = _add(given, i, k, listed, out)
            reached = _reach(source.links, target.links, given, images, count, search)
            for k in search.found[: _best(source, target, given, i, reached, search)]:
                listed = _add(given, i, k, listed, out)
        for c in range(listed):
            k = out.columns[i, c]
            nearby, anywhere = hits(source.links, target.links, given.table, i, k, images)
            share = F(1) / np.sqrt(F(1) + (seen + given.seen[k]) / F(ALIKE_LINKS))
            clues[HITS], clues[PLACE] = share * nearby, np.log(F(1 + anywhere))
            clues[SOURCE_MISSES], clues[TARGET_MISSES] = share * misses, share * given.misses[k]
            clues[DEGREE_GAP] = abs(source.levels[i] - target.levels[k])
            clues[DEGREES], clues[CONSTANT] = source.levels[i] + target.levels[k], 1
            clues[PROFILE_GAP] = distance(source.profiles, i, target.profiles, k)
            clues[FEATURE_GAP] = distance(source.features, i, target.features, k)
            clues[ROLE_GAP] = distance(source.roles, i, target.roles, k)
            clues[REGION_GAP] = distance(source.regions, i, target.regions, k)
            out.log_odds[i, c] = _weighed(clues, given.weights)
            for clue in range(CLUES if slots[i] >= 0 else 0):
                out.clues[slots[i], c, clue] = clues[clue]
        forget(images, count)


@inline
def _add(given: Premises, i: int, k: int, listed: int, out: Sweep) -> int:
    if k < 0 or listed == WIDTH or given.free[k] <= CLOSED:
        return listed
    repeats, before = 0, F(0)
    for c in range(WIDTH):
        repeats += out.columns[i, c] == k
    if repeats:
        return listed
    for c in range(given.columns.shape[1]):
        before += given.chances[i, c] * F(given.columns[i, c] == k)
    out.columns[i, listed], out.before[i, listed] = k, before
    return listed + 1


@inline
def _reach(source: Links, target: Links, given: Premises, images: Images, count: int, search: _Search) -> int:
    """Rough evidence for the neighbours of the images. Returns how many those are."""
    reached = 0
    for image in range(count):
        link, end, chance = images.links[image], images.targets[image], images.chances[image]
        if target.starts[end + 1] - target.starts[end] > _HUB * chance:
            continue
        kind = source.kinds[source.reverse[link]]
        scale = chance * source.rarity[link, NEARBY] / (F(1) - given.lasting[kind] * chance)
        for other in range(target.starts[end], target.starts[end + 1]):
            at = np.uint64(other)
            k = np.uint32(target.ends[at])
            ratio = scale * target.rarity[at, NEARBY_REVERSED] * given.table[kind, np.uint16(target.kinds[at])]
            # Writing first and counting after avoids a branch that no processor can predict.
            search.touched[np.uint64(reached)] = k
            reached += search.totals[k] == 0
            search.totals[k] += _rough_log(F(1) + ratio) + F(1e-6)
    return reached


@inline
def _rough_log(value: np.float32) -> np.float32:
    """Within 0.06, from the bits of a number that is at least 1."""
    return F(np.float32(value).view(np.int32) - np.int32(0x3F800000)) * F(np.log(2) / 2**23)


@inline
def _best(source: Side, target: Side, given: Premises, i: int, reached: int, search: _Search) -> int:
    """Put the best of the targets that were reached in `found`, and return how many. Their totals are cleared."""
    ranks, found, count, worst = search.ranks, search.found, 0, CLOSED / F(2)
    by_profile, by_features = min(given.weights[PROFILE_GAP], F(0)), min(given.weights[FEATURE_GAP], F(0))
    by_role = min(given.weights[ROLE_GAP], F(0))
    for t in range(reached):
        k = np.uint32(search.touched[t])
        rank = F(_ROUGH_HITS) * search.totals[k] + given.free[k] + F(_ROUGH_MISSES) * given.misses[k]
        gap = abs(source.levels[i] - target.levels[k])
        rank -= F(_ROUGH_GAP) * gap
        search.totals[k] = 0
        if rank <= worst or gap > _WIDEST_GAP or source.groups[i] != target.groups[k]:
            continue
        rank += by_profile * distance(source.profiles, i, target.profiles, k)
        rank += by_features * distance(source.features, i, target.features, k)
        rank += by_role * distance(source.roles, i, target.roles, k)
        if rank > worst:
            at = min(count, _NEW - 1)
            while at > 0 and ranks[at - 1] < rank:
                ranks[at], found[at] = ranks[at - 1], found[at - 1]
                at -= 1
            ranks[at], found[at], count = rank, k, min(count + 1, _NEW)
            worst = ranks[_NEW - 1] if count == _NEW else worst
    return count


@inline
def _weighed(clues: np.ndarray, weights: np.ndarray) -> np.float32:
    total = F(0)
    for clue in range(CLUES):
        total += clues[clue] * weights[clue]
    return total
