"""Start unbalanced plans with marginals that give way at once, for sides that have little in common."""

from collections.abc import Iterator

from bigott.methods.transport.setting import Setting
from bigott.methods.transport.starts.base import SLIGHT_NOISE, Attempt, Start, jittered
from bigott.methods.transport.work import Manner

_SUPPLE = Manner(relative=False, stiffness=0.01, following=False)


class SuppleStart(Start):
    turn = 30

    def attempts(self, setting: Setting, manner: Manner) -> Iterator[Attempt]:
        problem = setting.problem
        if not (problem.unbalanced and setting.lead.dense_plans) or (manner.tight and problem.adaptive):
            return
        if manner.tight:
            yield Attempt(jittered(1.0, SLIGHT_NOISE), Manner(relative=False))
        for trust in 1.0, 0.0:
            yield Attempt(jittered(trust, SLIGHT_NOISE), _SUPPLE)
