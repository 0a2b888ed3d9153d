"""What the neighbours of a source node, with their likely partners, say about its own partner.

For a pair (i, k), a link (i, j) of kind r has the likelihood ratio

    1 - s[r] * B[j] + sum over links (k, l) of kind r' of b[j, l] * table[r, r'] * rarity(i, j) * rarity(k, l)

where b[j, l] is the chance that j is l, B[j] that j has a partner, and s[r] that such a link is conserved.
"""

from typing import NamedTuple

import numpy as np

from bigott.kernels.compiler import inline
from bigott.kernels.links import ANYWHERE, NEARBY, NEARBY_REVERSED, Links

F = np.float32

_FAINT = 0.05
"""A candidate with less than this share of the likeliest one's chance tells the neighbours nothing."""


class Premises(NamedTuple):
    """What is believed before a sweep."""

    columns: np.ndarray
    chances: np.ndarray
    """The likeliest first."""
    paired: np.ndarray
    """For each source, the chance that it has a partner."""
    heed: np.ndarray
    """For each source, the power in which the ratio of one of its links is in its odds."""
    table: np.ndarray
    lasting: np.ndarray
    """For each kind of source link, the chance that it is conserved."""
    free: np.ndarray
    """For each target, the log of the chance that no source has it."""
    misses: np.ndarray
    """For each target, the log of the chance that none of its links is conserved."""
    seen: np.ndarray
    """For each target, how many of its neighbours have a partner."""
    weights: np.ndarray
    """Those of the clues."""


class Images(NamedTuple):
    """Room for the likely partners of one source's neighbours, which are chained by target."""

    latest: np.ndarray
    """For each target, its last image, or -1."""
    earlier: np.ndarray
    links: np.ndarray
    targets: np.ndarray
    chances: np.ndarray
    echoes: np.ndarray
    """What the source itself added to the ratio of an image's link."""
    scales: np.ndarray
    """For each link, its rarity over the ratio of a miss."""
    sums: np.ndarray
    hit: np.ndarray

    @classmethod
    def room(cls, targets: int, links: int, width: int) -> Images:
        earlier, own, ends = np.empty((3, links * width), np.int32)
        chances, echoes = np.empty((2, links * width), F)
        scales, sums = np.zeros((2, links), F)
        hit = np.empty(links + 1, np.int32)
        return cls(np.full(targets, -1, np.int32), earlier, own, ends, chances, echoes, scales, sums, hit)


@inline
def gather(links: Links, given: Premises, i: int, images: Images) -> int:
    """Returns how many images there are. Those of a link follow one another."""
    count = 0
    for link in range(links.starts[i], links.starts[i + 1]):
        j = links.ends[link]
        for c in range(given.columns.shape[1]):
            end, chance = given.columns[j, c], given.chances[j, c]
            if chance <= _FAINT * given.chances[j, 0]:
                break
            images.earlier[count], images.latest[end] = images.latest[end], count
            images.links[count], images.targets[count], images.chances[count] = link, end, chance
            images.echoes[count], count = 0, count + 1
    return count


@inline
def forget(images: Images, count: int) -> None:
    for image in range(count):
        images.latest[images.targets[image]] = -1


@inline
def find_echoes(source: Links, target: Links, given: Premises, i: int, images: Images) -> None:
    for c in range(given.columns.shape[1]):
        k, chance = given.columns[i, c], given.chances[i, c]
        if chance <= _FAINT * given.chances[i, 0]:
            break
        for other in range(target.starts[k], target.starts[k + 1]):
            image = images.latest[np.uint32(target.ends[np.uint64(other)])]
            while image >= 0:
                link = images.links[image]
                rarity = source.rarity[link, NEARBY_REVERSED] * target.rarity[other, NEARBY_REVERSED]
                images.echoes[image] += chance * rarity * given.table[source.kinds[link], target.kinds[other]]
                image = images.earlier[image]


@inline
def drop_echoes(source: Links, given: Premises, i: int, images: Images, count: int) -> tuple[np.float32, np.float32]:
    """Take what i told each neighbour out of its chances.

    Returns the log of the chance that no link of i is conserved, and how many of its neighbours have a partner.
    """
    image, misses, seen = 0, F(0), F(0)
    for link in range(source.starts[i], source.starts[i + 1]):
        first, heed, lasting = image, given.heed[source.ends[link]], given.lasting[source.kinds[link]]
        miss = F(1) - lasting * given.paired[i]
        unheard, single, paired = np.exp(-heed * np.log(miss)), F(1), F(0)
        while image < count and images.links[image] == link:
            echo, single = images.echoes[image], single - images.chances[image]
            images.chances[image] *= np.exp(-heed * np.log(miss + echo)) if echo > 0 else unheard
            paired, image = paired + images.chances[image], image + 1
        whole = F(1) / (paired + max(single, F(1e-7)))
        for own in range(first, image):
            images.chances[own] *= whole
        lost = F(1) - lasting * paired * whole
        images.scales[link - source.starts[i]] = source.rarity[link, NEARBY] / lost
        misses, seen = misses + np.log(lost), seen + paired * whole
    return misses, seen


@inline
def hits(source: Links, target: Links, table: np.ndarray, i: int, k: int, images: Images) -> tuple[float, float]:
    """Over the links of i: the sum of log(ratio / that of a miss); and that of the ratios among all nodes."""
    count, anywhere, first = 0, F(0), source.starts[i]
    for other in range(target.starts[k], target.starts[k + 1]):
        image = images.latest[np.uint32(target.ends[np.uint64(other)])]
        while image >= 0:
            link = images.links[image]
            ratio = images.chances[image] * table[source.kinds[link], target.kinds[other]]
            images.hit[count] = link - first
            count += images.sums[link - first] == 0
            images.sums[link - first] += ratio * target.rarity[other, NEARBY] + F(1e-20)
            anywhere += ratio * source.rarity[link, ANYWHERE] * target.rarity[other, ANYWHERE]
            image = images.earlier[image]
    total, product = 0.0, 1.0
    for own in images.hit[:count]:
        product *= 1.0 + images.sums[own] * images.scales[own]
        images.sums[own] = 0
        if product > 1e200:
            total, product = total + np.log(product), 1.0
    return total + np.log(product), float(anywhere)
