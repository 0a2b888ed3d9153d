"""All that a solve remembers between steps."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bigott.solution import Record

NOT_BEGUN, ENDED = "not begun", "ended"


class Contender(NamedTuple):
    """What an attempt found. Unless its method says otherwise, the lowest score is the best."""

    found: Any
    score: Any


@dataclass(frozen=True)
class State[W]:
    work: W
    """The method's own."""
    stage: str = NOT_BEGUN
    """The stage that takes the next step."""
    steps: int = 0
    """How many steps that stage has taken."""
    attempt: int = 0
    best: Contender | None = None
    inner: State[Any] | None = None
    """The state of the method that this step solves with, once that has begun."""
    history: tuple[Record, ...] = ()


@dataclass(frozen=True)
class Step[W]:
    """What a stage made of a state."""

    work: W
    done: bool = True
    """Whether the next stage takes over."""
    record: Record | None = None
    contender: Contender | None = None
    abandon: bool = False
    """Whether the attempt's other stages are left out."""


def generator(seed: int, *position: int) -> np.random.Generator:
    """Keyed by position in the algorithm, so that a resumed or retried step draws the same numbers."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=position))


def inner_seed(seed: int, *position: int) -> int:
    return int(generator(seed, *position).integers(2**62))
