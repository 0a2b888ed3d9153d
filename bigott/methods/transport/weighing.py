"""Which item is which, and how surely, from what each pair would cost given the partners of the others."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from bigott.matching.chances import Chances
from bigott.matching.mirrors import mirror_images
from bigott.matching.odds import Odds
from bigott.matching.shortlists import Shortlist, Weighted
from bigott.matching.trials import Trial
from bigott.methods.transport.pairing import Pairing, Partners
from bigott.methods.transport.setting import Setting
from bigott.plans.base import Plan
from bigott.plans.ragged import from_padded, row_numbers

_WIDTH = 16
_MOST_ROUNDS, _MOST_SHAKES = 4, 3
"""Each works the costs out anew. One is usual: strangers take more rounds, and coincidences more shakes."""
_COPIES = 32
"""Bytes for each cell of two arrays: the paired fibers, and their factors either way round."""
_SLIGHT = 0.05
"""A change in this share of the pairs is not worth working the costs out again."""
_FEWEST = 4
"""Fewer pairs than this can agree closely by luck."""
_HELD = 1.1
"""The plans' own way round counts this much more than a mirror image, so that the matching keeps to one of them."""
_WORSE = 3.0
"""The standard errors by which a mirror image has to fit worse to count as worse."""


def weighed(
    setting: Setting, plans: Mapping[str, Plan], rng: np.random.Generator
) -> tuple[dict[str, Chances], bool] | None:
    """Each free plan's chances, and whether they are beyond chance.

    None if exact costs are out of reach, or if there are too few items to tell signal from noise.
    """
    pairings = {name: Pairing(setting, name) for name in setting.problem.free}
    # The largest plan has the verdict: its freedom can make a small one look sure even between unrelated data.
    largest = max(pairings, key=lambda name: pairings[name].allowed.most_pairs, default=None)
    if not _in_reach(setting) or largest is None or pairings[largest].allowed.most_pairs < _FEWEST:
        return None
    odds = _settled(pairings, {name: own.start(plans[name]) for name, own in pairings.items()}, rng)
    trials = _tried(pairings, odds, rng)
    found = trials[largest].found(rng)
    mirrored = list(_mirrored(pairings, odds, largest, rng)) if found else []
    return {name: _mean([trials[name].chances, *(own[name] for own in mirrored)]) for name in odds}, found


def _in_reach(setting: Setting) -> bool:
    """Dense plans leave their room to the costs. Beside sparse ones, arrays need room to spare."""
    terms = zip(setting.problem.comparisons, setting.strategies, strict=False)
    fit = (_COPIES * (term.source.size + term.target.size) <= own.spare for term, own in terms if own.filled)
    return setting.polishes and (setting.lead.dense_plans or all(fit))


def _settled(pairings: Mapping[str, Pairing], partners: Partners, rng: np.random.Generator) -> dict[str, Odds]:
    """The odds under the likeliest matchings, which may leave out items that the plans had to move."""
    odds: dict[str, Odds] = {}
    partners, sureness = dict(partners), 0.0
    for _ in range(_MOST_ROUNDS):
        progress = 0.0
        for name, own in pairings.items():
            # The last round's costs go first, since they may be as large as the data.
            weights = odds.pop(name).weights if name in odds else own.weights
            start = partners[name]
            odds[name] = Odds.fitted(
                Shortlist.of(own.evidence(partners, pairings, True), weights, start, own.allowed, rng), start, rng
            )
            partners[name] = odds[name].best
            progress = max(progress, odds[name].support(partners[name]) - odds[name].support(start))
        last, sureness = sureness, min(own.sureness for own in odds.values())
        if progress < _SLIGHT or sureness < last:
            break
    return odds


def _tried(pairings: Mapping[str, Pairing], odds: Mapping[str, Odds], rng: np.random.Generator) -> dict[str, Trial]:
    """Shake the pairs until that takes nothing more from them."""
    first = hot = {name: own.heated(pairings[name].heat) for name, own in odds.items()}
    shaken, movable = dict(odds), max(own.sureness - own.pairs.sureness(hot[name]) for name, own in odds.items())
    for _ in range(_MOST_SHAKES if movable > _SLIGHT else 0):
        before = {name: own.sureness for name, own in shaken.items()}
        drawn, shaken = {name: own.pairs.drawn(hot[name], rng) for name, own in odds.items()}, {}
        for name, own in odds.items():
            shaken[name] = own.under(pairings[name].evidence(drawn, pairings, False), rng)
        if all(before[name] - own.sureness < _SLIGHT for name, own in shaken.items()):
            break
        hot = {name: own.heated(pairings[name].heat) for name, own in shaken.items()}
    return {name: Trial(odds[name], first[name], shaken[name]) for name in odds}


def _mirrored(
    pairings: Mapping[str, Pairing], odds: Mapping[str, Odds], name: str, rng: np.random.Generator
) -> Iterator[dict[str, Chances]]:
    """The chances under each mirror image of one plan's items that fits as well."""
    own, best = odds[name], {key: each.best for key, each in odds.items()}
    costs, seen = Weighted([term.costs for term in own.pairs.terms], own.weights), [own.best]
    for guess in mirror_images(costs, own.best, own.pairs.shape[1], rng) if costs.quick else ():
        rival = _settled(pairings, {**best, name: guess}, rng)
        theirs = {key: each.best for key, each in rival.items()}
        if any(rival[name].support(known) > rival[name].support(theirs[name]) / 2 for known in seen):
            continue
        seen.append(theirs[name])
        rows = np.flatnonzero((best[name] >= 0) & (theirs[name] >= 0))
        if len(rows) > np.sum(best[name] >= 0) / 2:
            excess = own.weights @ (_paid(pairings, theirs, name, rows) - _paid(pairings, best, name, rows))
            if excess.sum() <= _WORSE * (1 + excess.std() * math.sqrt(len(rows))):
                yield {key: each.listed for key, each in rival.items()}


def _paid(pairings: Mapping[str, Pairing], partners: Partners, name: str, rows: np.ndarray) -> np.ndarray:
    """What each term charges each of these sources, if only they are paired."""
    some = np.full(len(partners[name]), -1)
    some[rows] = partners[name][rows]
    terms = pairings[name].evidence({**partners, name: some}, pairings, False)
    return np.array([term.at(rows, some[rows]) for term in terms])


def _mean(versions: list[Chances]) -> Chances:
    """The likeliest targets under several equally likely posteriors."""
    shares = np.array([_HELD, *[1.0] * (len(versions) - 1)])
    columns = np.hstack([own.columns for own in versions])
    chances = np.hstack([share * own.chances for share, own in zip(shares / shares.sum(), versions, strict=True)])
    total = from_padded(columns, chances, columns >= 0, int(columns.max()) + 2)
    total.sum_duplicates()
    rows, columns, chances = row_numbers(total), np.full(columns.shape, -1), np.zeros(columns.shape)
    places = np.arange(total.nnz) - total.indptr[rows]
    columns[rows, places], chances[rows, places] = total.indices, total.data
    return Chances(*(part[:, :_WIDTH].copy() for part in Chances.ranked(columns, chances)))
