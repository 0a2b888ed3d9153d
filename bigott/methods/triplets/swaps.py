"""Settle which is which of two items that look alike by the answers themselves.

Two embeddings of real data can settle in different optima, which moves some points by more than their covariances
allow. The likelihood of one study's answers at the other's points does not compare the embeddings, and so is spared.
"""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
from scipy.special import expit

from bigott.execution.passes import Passes
from bigott.kernels.ordinal import margins, padded_points
from bigott.matching.beliefs import Belief
from bigott.matching.chances import Chances
from bigott.matching.shortlists import owners_of
from bigott.methods.triplets.verdict import Side
from bigott.tensors.chunk import Chunk

F = np.float32
_TEMPER = 0.2
"""The two directions tell the same story, and each takes the other study's points for exact."""
_BLOCK = 2**16


def swapped(belief: Belief, partners: np.ndarray, sides: Sequence[Side], passes: Passes) -> tuple[np.ndarray, Chances]:
    """The partners after any swaps that the answers favour, and the chances that follow."""
    owners = owners_of(partners, len(belief.given[1]))
    rivals = _rivals(belief.candidates, partners, owners)
    target_rivals = np.where(owners >= 0, partners[rivals[owners]], np.arange(len(owners)))
    jobs = []
    for side, other, cloud, carriers, pairs in zip(
        sides, sides[::-1], belief.given[::-1], (partners, owners), (rivals, target_rivals), strict=True
    ):
        points = padded_points(cloud.points[carriers] * other.embedding.scale)
        gains = partial(_gains, points, pairs, carriers >= 0, side.embedding.lapse, side.study.vote)
        jobs.append((side.study.whole, gains))
    forward, backward = (np.sum(parts, axis=0) for parts in passes.run(jobs))
    halves = _TEMPER * (forward + backward[partners])
    log_odds = halves + halves[rivals] + belief.log_odds_of_swaps(partners, rivals[:, None])[:, 0]
    chances = _divided(belief.candidates, partners, partners[rivals], expit(log_odds))
    return np.where(log_odds > 0, partners[rivals], partners), chances


def _divided(candidates: Chances, first: np.ndarray, second: np.ndarray, share: np.ndarray) -> Chances:
    """Where a source has two targets, the second gets this share of their chances."""
    (columns, chances), either = candidates, candidates.at(first) + candidates.at(second)
    for targets, part in (first, 1 - share), (second, share):
        listed = (columns == targets[:, None]) & (first != second)[:, None]
        chances = np.where(listed, (either * part)[:, None], chances)
    return Chances.ranked(columns, chances)


def _rivals(candidates: Chances, partners: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """For each source, the one that it is likeliest to be confused with if that is mutual, and else itself."""
    sources, others = np.arange(len(partners)), owners[candidates.columns]
    theirs = np.column_stack([candidates.at(partners, rows) for rows in others.T])
    likelihoods = np.where((others >= 0) & (others != sources[:, None]), candidates.chances * theirs, 0)
    wanted = np.where(likelihoods.max(1) > 0, others[sources, likelihoods.argmax(1)], sources)
    return np.where(wanted[wanted] == sources, wanted, sources)


def _gains(
    points: np.ndarray, rivals: np.ndarray, known: np.ndarray, lapse: float, vote: float, chunks: Iterable[Chunk]
) -> np.ndarray:
    """For each item, its half of the log likelihood that is gained if it changes places with its rival."""

    def fits(questions: np.ndarray, votes: np.ndarray) -> np.ndarray:
        leaning = np.tanh(margins(points, questions) * np.sign(votes).astype(F) / 2)
        return np.log(1 + F(1 - 2 * lapse) * leaning) * (abs(votes) / vote)

    gains = np.zeros(len(points))
    for chunk in chunks:
        for start in range(0, len(chunk), _BLOCK):
            questions, votes = chunk.indices[:, start : start + _BLOCK], chunk.values[start : start + _BLOCK]
            votes = votes * known[questions].all(0)
            before, changed = fits(questions, votes), rivals[questions]
            for items, others in zip(questions, changed, strict=True):
                partaking = (questions == items) | (questions == others)
                change = fits(np.where(partaking, changed, questions), votes) - before
                gains += np.bincount(items, change / partaking.sum(0), len(gains))
    return gains
