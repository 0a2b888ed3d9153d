"""What a triplet alignment remembers between steps."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bigott.matching.beliefs import Belief
from bigott.matching.chances import Chances
from bigott.matching.clouds import Cloud
from bigott.matching.rivals import Rival
from bigott.methods.triplets.embedding import Embedding
from bigott.methods.triplets.verdict import Verdict

_LEAST_FIT = 3.0
"""An embedding that predicts no better than this has no shape to go by."""


class Outcome(NamedTuple):
    belief: Belief
    verdict: Verdict
    settled: bool
    rival: Rival | None = None
    """What its pose is weighed by, if it came from the geometry."""

    @property
    def sharpness(self) -> float:
        return float(self.belief.likeliest[1].mean())

    @property
    def score(self) -> tuple[bool, float]:
        """The lowest is the best."""
        held_out = self.verdict.held_out
        return not held_out.found, -self.sharpness if held_out.found else held_out.standard_error - held_out.agreement


class Pairing(NamedTuple):
    """For each item of the smaller study."""

    partners: np.ndarray
    candidates: Chances


@dataclass(frozen=True)
class Work:
    embeddings: tuple[Embedding, ...] = ()
    clouds: tuple[Cloud, ...] = ()
    belief: Belief | None = None
    """One that is being updated, and has not been judged."""
    outcome: Outcome | None = None
    """The last that was judged."""
    pairing: Pairing | None = None
    rivals: tuple[Rival, ...] = ()
    """The poses of all attempts that stand a chance."""
    guesses: tuple[np.ndarray, ...] = ()
    """For each pose that is still to be tried, each source's nearest target."""

    @property
    def has_shape(self) -> bool:
        return all(embedding.fit > _LEAST_FIT for embedding in self.embeddings)
