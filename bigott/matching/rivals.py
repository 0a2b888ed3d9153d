"""Confidence, shared among matchings that fit about equally well.

Nothing here knows what the data are. A matching is each source's candidates with their chances, and its evidence.

Likelihoods cannot weigh rivals as they stand. Those of two mirror images of one symmetric design differ by noise
alone, but by the root of the number of items, so one would always seem far the likelier. A rival therefore keeps its
share until it is behind by more than the scatter of the items' evidence explains.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import log_expit, softmax

from bigott.matching.chances import Chances
from bigott.matching.mixtures import likeliest

F = np.float32

MOST_RIVALS = 24
"""Enough that a confidence among still more is overstated by less than 1 / 24."""
_KEPT = 3
"""Candidates that a rival remembers for each source."""
RIVAL_BYTES = 8 * _KEPT + 12
"""For each source, with three kinds of evidence."""
_SHARP_TIE, _BLURRED_TIE = 6.0, -3.0
"""The log odds that a rival which is level with the leader is so by symmetry. A blurred one is by coincidence."""
_LEVEL = 2 / 3
"""A rival with less than this share of the leader's evidence is less and less likely to be its equal."""
_TEMPER = 0.5
"""The items' parts of a likelihood are not independent."""
_LEAST_VARIANCE = 0.25
"""Of a gap between two items' parts."""
_ALIKE = 0.9
"""Matchings whose chances have a greater cosine are one matching, found twice."""
_NEGLIGIBLE = 1e-3


class Rival(NamedTuple):
    candidates: Chances
    evidence: np.ndarray
    """A row for each kind of evidence, with each source's part of the log likelihood that is gained over guessing."""
    log_prior: float = 0.0
    """Evidence that is taken as it stands."""

    @classmethod
    def of(cls, candidates: Chances, evidence: Sequence[np.ndarray], log_prior: float = 0.0) -> Rival:
        return cls(likeliest(candidates, _KEPT), np.array(evidence, F), log_prior)

    @property
    def sharpness(self) -> float:
        return float(self.candidates.chances[:, 0].mean())

    def is_like(self, other: Rival) -> bool:
        first, second = self.candidates, other.candidates
        overlap = sum(first.at(second.columns[:, c]) @ second.chances[:, c] for c in range(second.columns.shape[1]))
        return float(overlap) >= _ALIKE * float(np.linalg.norm(first.chances) * np.linalg.norm(second.chances))


def shares(rivals: Sequence[Rival]) -> np.ndarray:
    """The chance that each is the right one, if one is."""
    log_weights = np.array([rival.log_prior for rival in rivals])
    for kind in zip(*(rival.evidence for rival in rivals), strict=True):
        leader = max(kind, key=np.sum)
        log_weights += [_log_weight(own, leader, rival.sharpness) for own, rival in zip(kind, rivals, strict=True)]
    return softmax(log_weights)


def _log_weight(own: np.ndarray, leader: np.ndarray, sharpness: float) -> float:
    """Beside the leader's: 1 if the gaps are noise between equals, and else what the likelihood says.

    Between equals, gaps are as often negative as positive, so the negative ones show the noise. There may be few
    of them by luck, so it is taken to be at least half of the scatter of all.
    """
    gaps, lead = leader - own, float(leader.sum())
    behind, level = float(gaps.sum()), min(max(own.sum(), 0) / (_LEVEL * lead), 1) if lead > 0 else 1
    count = max(len(gaps), 1)
    noise = max(2 * (np.minimum(gaps, 0) ** 2).sum(), (gaps @ gaps - behind**2 / count) / 2) + _LEAST_VARIANCE * count
    tie = _BLURRED_TIE + (_SHARP_TIE - _BLURRED_TIE) * (sharpness * level) ** 2 - behind**2 / (2 * noise)
    return np.logaddexp(log_expit(tie), log_expit(-tie) - _TEMPER * behind)


def stands_a_chance(rival: Rival, field: Sequence[Rival]) -> bool:
    return bool(shares([rival, *field])[0] > _NEGLIGIBLE)


def entered(rival: Rival, field: Sequence[Rival]) -> tuple[Rival, ...]:
    """The field with one more: the likeliest first, no matching twice, and none that stands no chance."""
    everyone = [*field, rival]
    weights, kept = shares(everyone), []
    alike = [own is rival or own.is_like(rival) for own in everyone]
    best_alike = np.argmax(weights * alike)
    for at in np.argsort(-weights, kind="stable"):
        if weights[at] > _NEGLIGIBLE and (at == best_alike or not alike[at]):
            kept.append(everyone[at])
    return tuple(kept[:MOST_RIVALS])
