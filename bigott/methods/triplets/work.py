"""What a triplet alignment remembers between steps."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bigott.matching.beliefs import Belief
from bigott.matching.clouds import Cloud
from bigott.methods.triplets.embedding import Embedding
from bigott.methods.triplets.verdict import Verdict


class Outcome(NamedTuple):
    belief: Belief
    verdict: Verdict
    settled: bool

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
    chances: np.ndarray


@dataclass(frozen=True)
class Work:
    embeddings: tuple[Embedding, ...] = ()
    clouds: tuple[Cloud, ...] = ()
    belief: Belief | None = None
    """One that is being updated, and has not been judged."""
    outcome: Outcome | None = None
    """The last that was judged."""
    pairing: Pairing | None = None
