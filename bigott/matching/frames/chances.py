"""The chance of each pair of neighbours in a frame."""

from dataclasses import dataclass, replace

import numpy as np

from bigott.kernels.neighbours import squared_distances
from bigott.matching.chances import Chances
from bigott.matching.frames.frame import Pairs
from bigott.matching.frames.spaces import Spaces
from bigott.matching.frames.strangers import partnered
from bigott.matching.odds import Odds
from bigott.matching.shortlists import Allowed, Evidence, Shortlist
from bigott.plans.exact import ExactCosts, Rows, Table

F = np.float32

LISTED = 16
_SEARCHED = 128
"""Candidates are sought along so many axes, and weighed along all. The others change few lists."""
_FOLDS = 8
_ROUNDS = 3
_SURE = 0.98
"""With this sureness, a frame that is fitted to the chances would be the same again."""
_TRUSTED = 0.95
"""A source that is less sure than this to have a partner may be a stranger."""
_RELISTED = 2**26
"""Up to this many pairs, each round lists its own candidates."""


@dataclass(frozen=True, eq=False)
class _Squares(Table):
    """The squared distances between two sides' points."""

    source: np.ndarray
    target: np.ndarray
    gpu = False

    def band(self, rows: Rows) -> np.ndarray:
        source = self.source[rows]
        return squared_distances(source, self.target, np.tile(np.arange(len(self.target)), (len(source), 1)))

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        parts = np.array_split(np.arange(len(rows)), 1 + len(rows) * self.source.shape[1] // 2**20)
        found = (squared_distances(self.source[rows[part]], self.target, columns[part, None]) for part in parts)
        return np.concatenate(list(found))[:, 0]


def weighed(spaces: Spaces, pairs: Pairs, allowed: Allowed, rng: np.random.Generator) -> tuple[Chances, Pairs]:
    """Each round fits the frame to the chances of the last. Also returns those as pairs."""
    shape = len(allowed.sources), len(allowed.targets)
    everything, columns = spaces.everything, None
    for done in range(_ROUNDS):
        frame = spaces.frame(pairs, everything, folds=rng.integers(_FOLDS, size=shape[0]))
        if columns is None or shape[0] * shape[1] <= _RELISTED:
            leading = replace(frame, source=frame.source[:, :_SEARCHED], target=frame.target[:, :_SEARCHED])
            columns, prices = _candidates(spaces, *spaces.with_features(leading, pairs, everything), allowed)
        sides = [(frame.source, frame.target), *[spaces.features] * (spaces.features is not None)]
        terms = [Evidence(ExactCosts(shape, (_Squares(*own),))) for own in sides if own]
        listed = Shortlist(terms, allowed, columns)
        odds = Odds.fitted(listed, _mutual(listed), rng)
        true = np.ones((shape[0], 1)) if spaces.thin else partnered(odds, prices)[:, None]
        chances = odds.chances * true
        # Once, strangers are left out altogether. Two swapped clusters hold the frame their way at any weight.
        rows, places = np.nonzero((chances > 1 / (4 * LISTED)) & (true > (0 if done else _TRUSTED)))
        pairs = Pairs(rows, columns[rows, places], chances[rows, places]) if len(rows) else pairs
        if odds.sureness > _SURE and (done or true.mean() > _SURE):
            break
    return Chances.ranked(listed.columns, chances), pairs


def _candidates(
    spaces: Spaces, source: np.ndarray, target: np.ndarray, allowed: Allowed
) -> tuple[np.ndarray, np.ndarray]:
    """Each source's, and the price of each target as a hub."""
    rows, targets = np.flatnonzero(allowed.sources), np.flatnonzero(allowed.targets)
    queries, points = source[rows], target[targets]
    hubs, prices = spaces.finder.hub_prices(queries, points), np.zeros(len(target))
    found, prices[targets] = targets[spaces.finder(queries, points, LISTED, hubs)], 0 if hubs is None else hubs
    barred = np.isinf(allowed.barred.at(rows.repeat(found.shape[1]), found.ravel())).reshape(found.shape)
    columns = np.full((len(source), found.shape[1]), -1, np.int32)
    columns[rows] = np.where(barred, -1, found)
    return columns, prices


def _mutual(listed: Shortlist) -> np.ndarray:
    """Each source's first candidate, unless that is closer to another source of which it is the first."""
    order = np.argsort(listed.values[0, :, 0], kind="stable")
    rows, partners = order[np.unique(listed.columns[order, 0], return_index=True)[1]], np.full(len(order), -1)
    partners[rows] = listed.columns[rows, 0]
    return partners
