"""Mirror descent on a dense plan: add the gain to the plan's logarithm, and project with Sinkhorn."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from bigott.gradients.gain import Gain
from bigott.kernels.sinkhorn import ascend, distances, rescale, sinkhorn, weigh
from bigott.plans.base import Plan
from bigott.plans.polytope import Polytope
from bigott.solvers.signatures import Signatures
from bigott.solvers.state import Logits, Move

F = np.float32
_NEVER = F(-1e30)

PACE = 1.5
GROWTH = 2.0
KEEP = 1.0
TOL = 1e-2
LIMIT = 30


class Rule(NamedTuple):
    """How far to step: a `fixed` multiple of the gain, or else so that logits spread by `pace` under the plan."""

    pace: float = PACE
    fixed: float | None = None


def start_dense(polytope: Polytope, signatures: Signatures, given: Plan | None) -> tuple[Plan, Logits]:
    if given is None:
        scores = distances(signatures.source, signatures.target)
        np.negative(scores, out=scores)
    else:
        # Half of the mass starts spread out, because a mirror step never revives a zero.
        p, q = (side.weights.astype(F) for side in (polytope.source, polytope.target))
        scores = given.to_dense().astype(F) / np.maximum(np.outer(p, q / polytope.mass), F(1e-30))
        np.log1p(scores, out=scores)
    n, m = polytope.shape
    track = Logits(np.zeros((n, m), F), np.zeros(m, F), np.array(math.inf))
    plan, track, _ = _project(polytope, track, scores, 1.0, np.zeros(n, F), np.zeros(m, F), Rule())
    return plan, track


def step_dense(polytope: Polytope, plan: Plan, track: Logits, gain: Gain, signatures: Signatures | None, rule: Rule) -> Move:
    scores = gain.to_dense()
    gained, square, row_means, column_sums = weigh(scores, plan.matrix, signatures.energies if signatures else None)
    column_means = column_sums / np.maximum(polytope.target.weights, 1e-30)
    spread = math.sqrt(max(square - float(column_sums @ column_means), 1e-4 * square) / polytope.mass)
    if rule.fixed is not None:
        step = rule.fixed
    elif spread <= 1e-6 * float(abs(row_means).max()):
        step = 0.0  # All that varies is rounding.
    else:
        step = min(rule.pace / spread, GROWTH * float(track.step))
        track = track._replace(step=np.array(step))
    plan, track, sharpness = _project(polytope, track, scores, step, row_means, column_means.astype(F), rule)
    return Move(plan, track, gained, sharpness)


def _project(
    polytope: Polytope,
    track: Logits,
    scores: np.ndarray,
    step: float,
    row_means: np.ndarray,
    column_means: np.ndarray,
    rule: Rule,
) -> tuple[Plan, Logits, float]:
    """Take the step, in place; `scores` becomes the new plan's matrix."""
    p, q = polytope.free
    forbidden = None if polytope.forbidden is None else polytope.forbidden.nonzero()
    if forbidden is not None:
        track.logits[forbidden] = _NEVER
    keep = KEEP if rule.fixed is None else 1.0
    ascend(track.logits, scores, keep, step, row_means, np.where(q > 0, F(keep) * track.shift - F(step) * column_means, _NEVER))
    if forbidden is not None:
        scores[forbidden] = 0
    u, v, _ = sinkhorn(scores, p, q, *((TOL, LIMIT) if rule.fixed is None else (1e-5, 1000)))
    sharpness = rescale(scores, u, v, p, q) / max(p.sum(), 1e-30)
    return polytope.plan(scores), track._replace(shift=np.log(np.maximum(v, F(1e-30)))), sharpness
