"""What a start has to say of itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

from bigott.methods.transport.setting import Setting
from bigott.methods.transport.signatures import Signatures
from bigott.methods.transport.work import Manner
from bigott.parts import parts_in

Hint = Callable[[Setting, str, np.random.Generator], Signatures]
"""For the plan with this name, coordinates for both sides' items. Close ones start with more mass."""

SLIGHT_NOISE = 0.05
"""Enough to tell symmetric items apart, and too little to outweigh their signatures."""


class Attempt(NamedTuple):
    hint: Hint
    manner: Manner


class Start(ABC):
    turn: int
    """Starts are tried from the lowest."""
    by_chance = False
    """Whether its attempts differ only by luck, so that they are worth most where items look alike."""

    @abstractmethod
    def attempts(self, setting: Setting, manner: Manner) -> Iterable[Attempt]:
        """None where it does not suit the problem. `manner` is the one that suits the problem best."""


@cache
def starts() -> list[Start]:
    return sorted(parts_in(__package__, Start), key=lambda start: start.turn)


def jittered(trust: float, noise: float) -> Hint:
    """The items' signatures times `trust`, beside random coordinates of spread `noise`."""

    def hint(setting: Setting, name: str, rng: np.random.Generator) -> Signatures:
        signatures = setting.signatures[name] if trust else Signatures.blank(setting.problem.polytopes[name].shape)
        return signatures.jittered(trust, noise, rng)

    return hint
