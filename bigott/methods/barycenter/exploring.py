"""Soft plans from seeds, and mirror steps on them."""

from typing import NamedTuple

import numpy as np

from bigott.methods.barycenter.corners import as_gain, corner
from bigott.methods.barycenter.descent import corners
from bigott.methods.barycenter.fits import Fit, Plans
from bigott.methods.barycenter.members import Inputs
from bigott.methods.barycenter.starts import seed_distances
from bigott.methods.transport.mirror import Rule, start_dense, step_dense
from bigott.methods.transport.signatures import Signatures
from bigott.methods.transport.starts.base import SLIGHT_NOISE
from bigott.methods.transport.work import Logits

MOST_MIRROR_STEPS = 25
_SHARP = 0.85


class SoftPlans(NamedTuple):
    plans: Plans
    duals: list[dict[str, Logits]]
    sharp: bool = False

    @classmethod
    def seeded(cls, inputs: Inputs, attempt: int, rng: np.random.Generator) -> SoftPlans:
        """The members take turns to supply the seeds, and the others follow from uniform plans."""
        shares = np.array([member.share for member in inputs.members])
        leader = int(np.argsort(-shares, kind="stable")[attempt % np.count_nonzero(shares)])
        soft = cls([{} for _ in shares], [{} for _ in shares])
        for number, member in enumerate(inputs.members):
            for name, polytope in member.polytopes.items():
                seeded = None
                if number == leader:
                    seeded = corner(polytope, None, -seed_distances(inputs.points(leader)[name], polytope, rng))
                noise = Signatures.blank(polytope.shape).jittered(0.0, SLIGHT_NOISE, rng)
                soft.plans[number][name], soft.duals[number][name] = start_dense(polytope, noise, seeded)
        return soft

    def stepped(self, fit: Fit) -> SoftPlans:
        plans, duals, sharpness = list(map(dict, self.plans)), list(map(dict, self.duals)), 1.0
        for name in fit.names:
            for member, own, dual, gain in zip(fit.members, plans, duals, fit.fitted(plans, name).gains, strict=True):
                move = step_dense(member.polytopes[name], own[name], dual[name], as_gain(gain), Rule())
                assert isinstance(move.dual, Logits)
                own[name], dual[name] = move.plan, move.dual
                sharpness = min(sharpness, move.sharpness)
        return SoftPlans(plans, duals, bool(sharpness > _SHARP))

    def hardened(self, fit: Fit) -> Plans:
        """The vertices that their gains point to."""
        plans = self.plans
        for name in fit.names:
            plans = corners(fit, plans, name, fit.fitted(plans, name))
        return plans
