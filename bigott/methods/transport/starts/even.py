"""Start from the product of the weights, as the paper does."""

from collections.abc import Iterator

from bigott.methods.transport.setting import Setting
from bigott.methods.transport.starts.base import SLIGHT_NOISE, Attempt, Start, jittered
from bigott.methods.transport.work import Manner


class EvenStart(Start):
    turn = 20

    def attempts(self, setting: Setting, manner: Manner) -> Iterator[Attempt]:
        if not setting.options.informed:
            yield Attempt(jittered(0.0, 0.0), manner)
        if setting.direct and setting.lead.dense_plans and setting.lead.filled:
            yield Attempt(jittered(0.0, SLIGHT_NOISE), Manner())
            yield Attempt(jittered(0.0, 0.0), Manner(explore=False))
