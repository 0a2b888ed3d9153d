"""What a method is to the engine: lists of stages, and what to make of the state at which they stop."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from bigott.engine.attempts import Offer
from bigott.engine.state import Contender, State, Step
from bigott.tensors.base import Tensor

HURRY = 0.25
"""Nominal seconds that a method may spend on its result after Ctrl-C."""


def _always(state: State[Any]) -> bool:
    return True


@dataclass(frozen=True)
class Stage:
    """`step` is called until it says that it is done. It draws on nothing that changes, other than the state."""

    name: str
    step: Callable[[State[Any]], Step[Any]]
    when: Callable[[State[Any]], bool] = _always
    gpu: bool = False
    """Whether it has a GPU form. Other stages run on the host, whatever the device."""


@dataclass(frozen=True)
class Subsolve:
    """A stage in which a step is a whole solve: `pose` makes the method, and `adopt` takes its result."""

    name: str
    pose: Callable[[State[Any]], Method[Any, Any]]
    adopt: Callable[[State[Any], Any], Step[Any]]
    when: Callable[[State[Any]], bool] = _always
    gpu: bool = False
    salvaged: bool = False
    """Whether `adopt` also takes what an interrupted solve has."""


Stages = Sequence[Stage | Subsolve]


class Schedule(NamedTuple):
    """No two stages have the same name."""

    before: Stages = ()
    each_attempt: Stages = ()
    after: Stages = ()

    @property
    def stages(self) -> Stages:
        return [*self.before, *self.each_attempt, *self.after]


class Method[W, R](ABC):
    """Making one reads no entries: what takes time is left to stages, where Ctrl-C and checkpoints reach it."""

    first_work: W
    kinds: tuple[type, ...] = ()
    """The dataclasses and named tuples that its state may hold, beside plans."""

    @abstractmethod
    def schedule(self) -> Schedule: ...

    @abstractmethod
    def result(self, state: State[W]) -> R: ...

    @abstractmethod
    def salvage(self, state: State[W]) -> R:
        """The result after Ctrl-C, from any state, within about `HURRY`."""

    def offer(self, state: State[W]) -> Offer:
        return Offer()

    def beats(self, new: Contender, best: Contender, state: State[W]) -> bool:
        return bool(new.score < best.score)

    def enough(self, best: Contender) -> bool:
        """Whether it leaves another attempt nothing to gain."""
        return False

    def halted(self, state: State[W]) -> bool:
        """Whether the caller's limit on steps is reached."""
        return False

    def constants(self) -> Sequence[Any]:
        """Objects that its state may hold, and that a checkpoint only points to."""
        return ()


class Job[W, R](Method[W, R]):
    """A method that users call."""

    name: str
    tensors: Sequence[Tensor]

    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """Its "problem" and its "options": all but the tensors that a checkpoint has to agree with."""

    def warm_start(self, arrays: dict[str, Any]) -> W:
        """The first work, from the arrays of a checkpoint of format 1."""
        return self.first_work
