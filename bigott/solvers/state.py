"""All that a solve remembers between steps."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from bigott.gradients.total import Score
from bigott.kernels.placement import placed
from bigott.kernels.simplex import Basis
from bigott.plans.base import Plan
from bigott.result import Record


class Logits(NamedTuple):
    """A dense plan's logarithm is the sum of its logits and of a shift for each row and each column."""

    logits: np.ndarray
    row_shift: np.ndarray
    column_shift: np.ndarray
    prices: np.ndarray
    """What the last projection took off each column, for each unit of step. The next will need much the same."""
    longest_step: np.ndarray


class Candidates(NamedTuple):
    """A sparse plan's columns in each row, and what its logits are made from."""

    columns: np.ndarray
    evidence: np.ndarray
    scaling: np.ndarray
    elsewhere: np.ndarray
    source_signature: np.ndarray
    target_signature: np.ndarray


Track = Logits | Candidates | Basis


class Move(NamedTuple):
    plan: Plan
    track: Track
    gained: float
    """The inner product of the gain with the plan before the move."""
    sharpness: float
    """Near 0 for a plan that is spread out, and 1 for a matching."""


_UNSCORED = Score(math.inf, math.inf)


@dataclass(frozen=True)
class State:
    attempt: int = 0
    phase: str = "start"
    """One attempt goes through "start", "explore", "finish", if need be "polish" and "loosen", and "judge"."""
    steps: int = 0
    """Steps taken in this phase."""
    plans: dict[str, Plan] = field(default_factory=dict)
    tracks: dict[str, Track] = field(default_factory=dict)
    history: tuple[Record, ...] = ()
    settled: bool = True
    """Whether this attempt's last phase ended by itself rather than at its limit."""
    best: dict[str, Plan] = field(default_factory=dict)
    best_score: Score = _UNSCORED
    best_settled: bool = False

    def placed(self, gpu: bool) -> State:
        """The state with the plans that are being explored on the GPU or on the host."""
        moving = {name: track for name, track in self.tracks.items() if isinstance(track, Logits)}
        plans = {name: self.plans[name].placed(gpu) for name in moving}
        tracks = {name: track._replace(logits=placed(track.logits, gpu)) for name, track in moving.items()}
        return replace(self, plans={**self.plans, **plans}, tracks={**self.tracks, **tracks})
