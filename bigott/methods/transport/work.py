"""What a transport solve remembers between steps."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bigott.kernels.simplex import Basis
from bigott.matching.chances import Chances
from bigott.matching.frames.search import Search
from bigott.matching.growth import Belief
from bigott.matching.repeats import Rivalry
from bigott.plans.base import Plan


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


class Momentum(NamedTuple):
    """What one plan's step with `smoothing` leaves to the next."""

    prices: np.ndarray
    share: float
    """How much of the way the step went."""
    heading: np.ndarray
    """The whole way, times a fixed random vector."""
    precise: bool = False
    """Whether float32 has done what it can, so that gradients are now in float64."""


class Move(NamedTuple):
    """What a mirror step made of one plan."""

    plan: Plan
    dual: Logits | Candidates
    """The plan's logarithm, in which the next step is taken."""
    gained: float
    """The inner product of the gain with the plan before the move."""
    sharpness: float
    """Near 0 for a plan that is spread out, and 1 for a matching."""


class Manner(NamedTuple):
    """How an attempt gets from its start to a vertex."""

    explore: bool = True
    relative: bool = True
    """Whether gains on sparse tensors count relative to the items' energies while exploring."""
    stiffness: float = 1.0
    """Unbalanced plans start this stiff, because the cheapest way for soft plans to agree is to keep one pair."""
    tame: bool = True
    """Whether wild values are tamed while exploring."""
    tight: bool = False
    """Whether unbalanced plans keep to their weights until their pairs are found, and are loosened only then."""
    following: bool = True
    """Whether a price that follows the fit does so while exploring. If not, it falls to its least."""


class Posterior(NamedTuple):
    """Which item is which, by plan."""

    chances: dict[str, Chances]
    credence: float
    """The chance that the sides correspond at all."""
    rivalry: Rivalry | None = None
    partners: dict[str, np.ndarray] | None = None
    """The likeliest matchings, once the plans are final."""

    @property
    def found(self) -> bool:
        return self.credence > 0.5

    @property
    def sureness(self) -> float:
        """The mean chance of a source's likeliest target."""
        return self.credence * float(np.mean([own.chances[:, 0].mean() for own in self.chances.values()]))


@dataclass(frozen=True)
class Work:
    given: dict[str, Plan] = field(default_factory=dict)
    """Plans for the first attempt to start from."""
    manner: Manner = field(default_factory=Manner)
    plans: dict[str, Plan] = field(default_factory=dict)
    duals: Mapping[str, Logits | Candidates | Momentum] = field(default_factory=dict)
    bases: dict[str, Basis] = field(default_factory=dict)
    blurred: bool = True
    """Whether float64 may show what the steps so far have missed."""
    settled: bool = True
    """Whether this attempt's last stage ended by itself rather than at its limit."""
    any_settled: bool = False
    """Whether that held for any attempt that was judged."""
    copied: bool = False
    """Whether the target turned out to be an exact copy of the source, so that no attempt is needed."""
    belief: Belief | None = None
    search: Search | None = None
    placed: Plan | None = None
    """The plan that a frame gave, from which the first attempt starts."""
    framed: bool = False
    """Whether there was one."""
    posterior: Posterior | None = None
    gap: float | None = None
    """In a linear programme: by how much the value of the last polished plans can exceed the least."""

    def cleared(self) -> Work:
        """What one attempt leaves to the next."""
        return Work(
            given=self.given, any_settled=self.any_settled, framed=self.framed, posterior=self.posterior, gap=self.gap
        )
