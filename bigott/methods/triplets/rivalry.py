"""Weigh the pose that an attempt holds against its mirror images and turns, and keep those that fit about as well."""

from dataclasses import dataclass, replace

import numpy as np

from bigott.matching.beliefs import Belief
from bigott.matching.clues import Clues
from bigott.matching.rivals import Rival, entered, shares, stands_a_chance
from bigott.matching.symmetries import other_guesses
from bigott.methods.triplets.settling import settled
from bigott.methods.triplets.verdict import Judge
from bigott.methods.triplets.work import Outcome, Work

_TRIAL_STEPS = 6
"""Enough to show whether another pose is as good."""


@dataclass(frozen=True)
class Rivalry:
    clues: Clues
    judge: Judge

    def opened(self, work: Work, belief: Belief, at_rest: bool, rng: np.random.Generator) -> Work:
        """The work with an attempt's settled belief. If no earlier pose is as good, those around it are to be tried."""
        outcome, rival = self._judged(belief, at_rest)
        rivals = entered(rival, work.rivals)
        leads = rivals[0] is rival and not any(rival.is_like(earlier) for earlier in work.rivals)
        guesses = other_guesses(*belief.clouds, self.clues, rng) if leads and work.has_shape else []
        return replace(work, belief=None, outcome=outcome, rivals=rivals, guesses=tuple(guesses))

    def advanced(self, work: Work) -> Work:
        """The next guess joins the rivals, and takes the place of the pose that is held if it is likelier."""
        assert work.outcome is not None
        assert work.outcome.rival is not None
        (source, target), held = work.clouds, work.outcome.rival
        belief, at_rest = settled(Belief.at(source, target, work.guesses[0]), self.clues, _TRIAL_STEPS)
        work = replace(work, guesses=work.guesses[1:])
        # Judging takes passes over the answers, so a pose first gets the benefit of the doubt.
        if not stands_a_chance(self._rival(belief, held.evidence[-1]), [held]):
            return work
        outcome, rival = self._judged(belief, at_rest)
        if shares([held, rival]).argmax():
            if not at_rest:
                outcome, rival = self._judged(*settled(belief, self.clues))
            work = replace(work, outcome=outcome)
        return replace(work, rivals=entered(rival, work.rivals))

    def _judged(self, belief: Belief, at_rest: bool) -> tuple[Outcome, Rival]:
        carriers = belief.carriers()
        verdict, free = self.judge(carriers), self.clues.known < 0
        repeated = self.judge.repeated(carriers) if verdict.repeat_weight else np.zeros(len(free))
        rival = self._rival(belief, verdict.repeat_weight * repeated[free])
        return Outcome(belief, verdict, at_rest, rival), rival

    def _rival(self, belief: Belief, repeated: np.ndarray) -> Rival:
        evidence, log_prior = self.clues.weighed(belief)
        return Rival.of(belief.candidates, [*evidence, repeated], log_prior)


def is_better(new: Outcome, best: Outcome, clues: Clues) -> bool:
    """Of two poses that the geometry alone gave, and with the same verdict, the likelier. Otherwise by their scores.

    Where neither is found, the geometry is a worse guide than the held-out answers, but those take no account of clues.
    """
    found, fused = new.verdict.held_out.found, new.verdict.repeat_weight or best.verdict.repeat_weight
    comparable = found == best.verdict.held_out.found and not fused
    if new.rival and best.rival and comparable and (found or clues.hints):
        return bool(shares([best.rival, new.rival]).argmax())
    return new.score < best.score
