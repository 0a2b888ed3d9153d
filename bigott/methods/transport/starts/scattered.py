"""Start from random places, in turn with and without a pull towards close signatures."""

from collections.abc import Iterator

from bigott.methods.transport.setting import Setting
from bigott.methods.transport.starts.base import Attempt, Start, jittered
from bigott.methods.transport.work import Manner

_MOST = 32
_NOISE = 2.0
"""About the spread of the signatures themselves."""


class ScatteredStart(Start):
    turn, by_chance = 40, True

    def attempts(self, setting: Setting, manner: Manner) -> Iterator[Attempt]:
        for number in range(max(_MOST, setting.options.restarts or 0)):
            yield Attempt(jittered(0.5 * (number % 2), _NOISE), manner)
