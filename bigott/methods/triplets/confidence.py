"""From a belief's chances to the confidence in each pair, which allows for twins, other poses and unrelated studies."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from bigott.matching.chances import Chances
from bigott.matching.mixtures import mixture
from bigott.matching.rivals import Rival, shares
from bigott.matching.twins import shared_among_twins
from bigott.methods.triplets.verdict import SIGNIFICANT, Verdict
from bigott.methods.triplets.work import Outcome

_EVEN = SIGNIFICANT - 1
"""The standard errors at which the studies are as likely to be of the same items as not."""
_MOST_UNPROVEN = 0.89
"""No pair is sure, at 0.9, where no alignment was found."""


def shared_chances(partners: np.ndarray, candidates: Chances, best: Outcome, rivals: Sequence[Rival]) -> Chances:
    """The chance of each pair, if the studies are of the same items."""
    if best.rival is None and rivals and not best.verdict.repeat_weight:
        # The plain solver's matching has no chances of its own.
        return mixture(shares(rivals), (rival.candidates for rival in rivals))
    candidates = shared_among_twins(best.belief, partners, candidates)
    if best.rival is None:
        return candidates
    others = [rival for rival in rivals if not rival.is_like(best.rival)]
    return mixture(shares([best.rival, *others]), [candidates, *(rival.candidates for rival in others)])


def trusted(candidates: Chances, verdict: Verdict | None) -> Chances:
    """A pair can be no surer than the alignment as a whole.

    That is likely if it predicts better than chance, and also if it predicts about as well as each study does itself:
    with twins or with few answers, a true alignment can do no more.
    """
    columns, chances = candidates
    if verdict is None:
        return Chances(columns, np.zeros(chances.shape))
    trust = ndtr(max(verdict.strength - _EVEN, verdict.strength - verdict.shortfall + SIGNIFICANT))
    return Chances(columns, np.minimum(chances * trust, 1.0 if verdict.held_out.found else _MOST_UNPROVEN))
