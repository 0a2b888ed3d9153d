"""Mirror descent on a dense plan: add the gain to the plan's logarithm, and project with Sinkhorn."""

import math
from typing import NamedTuple

import numpy as np

from bigott.kernels.placement import like, namespace, on_gpu, on_host, placed
from bigott.kernels.sinkhorn import ascend, distances, rescale, sinkhorn, weigh
from bigott.methods.transport.signatures import Signatures
from bigott.methods.transport.work import Logits, Move
from bigott.objectives.gain import Gain
from bigott.plans.base import Plan
from bigott.plans.polytope import Polytope, cells_of

F = np.float32
_NEVER = F(-1e30)
_FEW_ROWS = 64
"""With fewer, the rounding of the scalings outweighs that of the sums."""
_GROWTH = 2.0, 1.2
"""The most by which one step may exceed the last, from an even plan and from a sharp one.

The spread under a sharp plan says little of the pairs that it has left, which a long step could bring back wrongly.
"""


class Rule(NamedTuple):
    """How far to step: a `fixed` multiple of the gain, or else so that logits spread by `pace` under the plan."""

    pace: float = 1.5
    fixed: float | None = None
    price: float = 0.0
    """What a marginal's KL divergence costs at a stiffness of 1, in units of the gain."""
    energies: tuple[np.ndarray, np.ndarray] | None = None
    """If given, each pair's gain counts relative to its items' energies, so that hubs do not decide everything."""
    error: float = 1e-5
    """What the projection after a fixed step may leave in the marginals."""

    @property
    def accuracy(self) -> tuple[float, int]:
        """The error that a projection may leave in the marginals, and the most iterations that it may take."""
        return (1e-2, 30) if self.fixed is None else (self.error, 1000)


def start_dense(
    polytope: Polytope, signatures: Signatures, given: Plan | None, gpu: bool = False
) -> tuple[Plan, Logits]:
    p, q = (side.weights.astype(F) for side in polytope.sides)
    if given is None:
        scores = distances(signatures.source, signatures.target, gpu)
        np.negative(scores, out=scores)
    else:
        # Half of the mass starts spread out, because a mirror step never revives a zero.
        scores = given.to_dense().astype(F)
        scores /= np.maximum(p, F(1e-15))[:, None]
        scores /= np.maximum(q / q.sum(), F(1e-15))
        scores = placed(np.log1p(scores, out=scores), gpu)
    plan, dual, _ = _from_product(polytope, scores, Rule(price=1e9))
    return plan, dual._replace(prices=np.zeros_like(q))


def from_product(polytope: Polytope, scores: np.ndarray) -> tuple[Plan, np.ndarray, float]:
    """The product of the weights times exp(scores), projected as closely as float32 allows. `scores` is used up.

    Also returns the logarithms of the columns' scalings, and the sharpness.
    """
    plan, dual, sharpness = _from_product(polytope, scores, Rule(fixed=1.0, error=finest_error(polytope)))
    return plan, dual.column_shift, sharpness


def finest_error(polytope: Polytope) -> float:
    """The share of the mass that float32 may lose in the sums of the columns, whose errors add up at random."""
    return float(np.finfo(F).eps) * math.sqrt(max(polytope.shape[0], _FEW_ROWS))


def _from_product(polytope: Polytope, scores: np.ndarray, rule: Rule) -> tuple[Plan, Logits, float]:
    (n, m), (rows, columns) = polytope.shape, (_logarithm(side.weights.astype(F)) for side in polytope.sides)
    logits = namespace(on_gpu(scores)).zeros((n, m), F)
    dual = Logits(logits, rows, columns, np.zeros(m, F), np.array(math.inf))
    return _project(polytope, dual, scores, 1.0, (np.zeros(n, F), np.zeros(m, F)), rule)


def step_dense(polytope: Polytope, plan: Plan, dual: Logits, gain: Gain, rule: Rule) -> Move:
    scores = gain.to_dense(on_gpu(plan.matrix))
    gained, means, spread = _moments(polytope, plan, scores, rule, dual.prices)
    if rule.fixed is not None:
        # Projections compose, so a step too long for float32 is taken in parts that double.
        done, step = 0.0, min(rule.fixed, rule.pace / max(spread, 1e-30))
        while done + step < rule.fixed:
            plan, dual, _ = _project(polytope, dual, scores.copy(), step, means, rule)
            done, means = done + step, _moments(polytope, plan, scores, rule, dual.prices)[1]
            step = done
        step = rule.fixed - done
    elif spread <= 1e-6 * float(abs(means[0]).max()):
        step = 0.0  # All that varies is rounding.
    else:
        step = min(rule.pace / spread, float(dual.longest_step))
    plan, dual, sharpness = _project(polytope, dual, scores, step, means, rule)
    if step:
        dual = dual._replace(longest_step=np.array(step * np.interp(sharpness, (0.3, 0.7), _GROWTH)))
    return Move(plan, dual, gained, sharpness)


def _moments(
    polytope: Polytope, plan: Plan, scores: np.ndarray, rule: Rule, prices: np.ndarray
) -> tuple[float, tuple[np.ndarray, np.ndarray], float]:
    """Under the plan: its inner product with the gain, the gain's row and column means, and the spread that is left."""
    gained, square, row_means, column_sums = weigh(scores, plan.matrix, rule.energies, prices)
    excess = (column_sums / np.maximum(plan.target.weights, 1e-30)).astype(F)
    means, square = (row_means, prices + excess), max(square - float(column_sums @ excess), 1e-4 * square)
    # Where a marginal can move, what differs between whole rows or columns moves it.
    for side in (side for side in (0, 1) if polytope.loose(side)):
        weights = plan.sides[side].weights
        square += float(weights @ (means[side] - weights @ means[side] / weights.sum()) ** 2)
    return gained, means, math.sqrt(square / plan.source.weights.sum())


def _logarithm(values: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(values, F(1e-30)))


def _project(
    polytope: Polytope, dual: Logits, scores: np.ndarray, step: float, means: tuple[np.ndarray, np.ndarray], rule: Rule
) -> tuple[Plan, Logits, float]:
    """Take the step, in place; `scores` becomes the new plan's matrix."""
    p, q = polytope.free
    forbidden = None if polytope.forbidden is None else cells_of(polytope.forbidden, scores)
    if forbidden is not None:
        dual.logits[forbidden] = _NEVER
    if polytope.loose(1):
        # What is taken out of a loose column comes back later, and would magnify logits held at their floor.
        means = means[0], np.zeros_like(means[1])
    shift = np.where(q > 0, dual.column_shift - F(step) * means[1], _NEVER)
    tops = ascend(dual.logits, scores, step, means[0], shift)
    if forbidden is not None:
        scores[forbidden] = 0
    if polytope.balanced:
        u, v, _ = sinkhorn(scores, p, q, *rule.accuracy)
        if step:
            prices = np.where(q > 0, means[1] - _logarithm(v) / F(step), F(0))
            dual = dual._replace(prices=prices - prices.mean())
    else:
        left_out = dual.row_shift + tops + step * means[0].astype(float), step * means[1].astype(float)
        u, v, sums = _loose_sinkhorn(polytope, scores, left_out, step * rule.price, *rule.accuracy)
        polytope = polytope.at(*sums)
        p, q = sums
    sharpness = rescale(scores, u, v, p, q) / max(p.sum(), 1e-30)
    return polytope.plan(scores), dual._replace(row_shift=_logarithm(u), column_shift=_logarithm(v)), sharpness


def _loose_sinkhorn(
    polytope: Polytope,
    matrix: np.ndarray,
    left_out: tuple[np.ndarray, np.ndarray],
    pull: float,
    tolerance: float,
    limit: int,
) -> tuple[np.ndarray, np.ndarray, tuple[np.ndarray, np.ndarray]]:
    """Scalings for marginals that can move, and the marginals reached.

    `left_out` holds the logarithms of the factors that were taken out of the rows and columns to keep them in range.
    """
    sums = _sums(matrix, (polytope.free[1] > 0).astype(F))
    for _ in range(limit):
        rows = polytope.marginal(0, left_out[0] + np.log(sums), pull)
        u = (rows / sums).astype(F)
        sums = _sums(matrix.T, u)
        columns = polytope.marginal(1, left_out[1] + np.log(sums), pull)
        v = np.minimum(columns / sums, 1e25).astype(F)
        sums = _sums(matrix, v)
        if abs(u * sums - rows).sum() <= 0.1 * tolerance * polytope.mass:
            break
    return u, v, ((u * sums).astype(float), columns)


def _sums(matrix: np.ndarray, scaling: np.ndarray) -> np.ndarray:
    return np.maximum(on_host(matrix @ like(scaling, matrix)), F(1e-30))
