"""Start with more mass on the pairs whose signatures are close."""

from collections.abc import Iterator

from bigott.methods.transport.setting import Setting
from bigott.methods.transport.starts.base import SLIGHT_NOISE, Attempt, Start, jittered
from bigott.methods.transport.work import Manner

_FAINT_NOISE = 1e-5
"""Enough to outweigh rounding, which goes by the items' places."""
_SAMPLED_TRUST = 1.4
"""A sampled gain sees a pair only as often as the plan draws it, so it needs a sharper start."""


class DescribedStart(Start):
    turn = 10

    def attempts(self, setting: Setting, manner: Manner) -> Iterator[Attempt]:
        if not setting.options.informed:
            return
        trust = _SAMPLED_TRUST if setting.lead.soft == "sampled" and not setting.lead.filled else 1.0
        # Known pairs break symmetries by themselves, and more noise would grow into rivals of what they imply.
        if any(polytope.known is not None for polytope in setting.problem.polytopes.values()):
            yield Attempt(jittered(trust, _FAINT_NOISE), manner)
            yield Attempt(jittered(trust, 0.0), manner)
        yield Attempt(jittered(trust, SLIGHT_NOISE), manner)
