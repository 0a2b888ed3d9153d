"""Mirror descent on a sparse plan. Each row keeps its best few columns, and any column with enough gain can join them.

A row may hold back mass for the columns that it does not list, so such a plan falls short of its marginals until it is
completed. What is held back counts for nothing in the next gain, so that only well-founded pairs have influence.
"""

import numpy as np
from scipy.sparse import csr_array

from bigott.kernels.selection import Ranking, project_candidates
from bigott.kernels.sinkhorn import distances
from bigott.kernels.threads import over_rows
from bigott.methods.transport.signatures import Energies, Signatures
from bigott.methods.transport.work import Candidates, Move
from bigott.objectives.gain import Gain
from bigott.plans.base import Plan
from bigott.plans.polytope import Polytope
from bigott.plans.ragged import from_padded, row_numbers, with_values

F = np.float32

_WIDTH = 16
_RELATIVE_STEP = 12.0
"""Logits for a gain of one standard deviation of what chance would give the pair."""
_PLAIN_STEP = 4.0
"""Logits for a gain of one standard deviation of all gains."""
_KEEP = 0.5
"""The share of a candidate's evidence that lasts into the next step."""
_LEAST = 0.02
"""Entries below this share of the sharpest one take no part in gains."""
_WORK = 2.0
"""The most work that a gain may take, as a multiple of that for a matching."""


def start_sparse(
    polytope: Polytope, signatures: Signatures, given: Plan | None, carried: int
) -> tuple[Plan, Candidates]:
    from scipy.spatial import KDTree

    (n, m), source, target = polytope.shape, signatures.source, signatures.target
    width = min(_WIDTH, m)
    tree = KDTree(target)
    nearest = over_rows(lambda rows: tree.query(source[rows], range(1, width + 1), eps=1)[1], n, 10_000 * n)
    columns = np.concatenate(nearest).astype(np.int32)
    some = target[:: max(1, m // 128)]
    elsewhere = np.log(np.exp(-distances(source, some)).mean(1, dtype=float) * m + 1e-9)
    dual = Candidates(columns, np.zeros((n, width), F), np.ones(m), elsewhere, source, target)
    bonus = from_padded(columns, np.full((n, width), 1e-6, F), columns >= 0, m)
    if given is not None:
        heaviest = given.heaviest(width)
        share = heaviest.data / np.maximum(polytope.source.weights, 1e-30)[row_numbers(heaviest)]
        bonus += with_values(heaviest, np.log1p(m * share) + _RELATIVE_STEP * share)
    plan, dual, _, _ = _advance(polytope, dual, Gain(polytope.shape), 0.0, signatures.energies, bonus, carried)
    return plan, dual


def step_sparse(
    polytope: Polytope,
    plan: Plan,
    dual: Candidates,
    gain: Gain,
    energies: Energies,
    carried: int,
) -> Move:
    bonus = from_padded(dual.columns, _KEEP * dual.evidence, dual.columns >= 0, polytope.shape[1])
    if gain.sparse and energies is not None:
        step = _RELATIVE_STEP
    else:
        gain, spread = gain.centred()
        step, energies = _PLAIN_STEP / max(spread, 1e-30), None
    moved, dual, sharpness, gains = _advance(polytope, dual, gain, step, energies, bonus, carried)
    return Move(moved, dual, float(plan.matrix.multiply(gains).sum()), sharpness)


def _advance(
    polytope: Polytope,
    dual: Candidates,
    gain: Gain,
    step: float,
    energies: Energies,
    bonus: csr_array,
    carried: int,
) -> tuple[Plan, Candidates, float, csr_array]:
    (p, q), m = polytope.free, polytope.shape[1]
    if polytope.known is not None:
        bonus = bonus + 1e-6 * polytope.known
    if polytope.forbidden is not None:
        bonus = bonus - np.inf * polytope.forbidden
    signatures = dual.source_signature, dual.target_signature
    bias = np.where(q > 0, np.log(dual.scaling), -np.inf).astype(F)
    source_energy, target_energy = energies or (np.empty(0, F), np.empty(0, F))
    ranking = Ranking(step, bias, source_energy, target_energy, dual.source_signature, dual.target_signature)
    columns, evidence, listed, _ = gain.select(ranking, dual.columns.shape[1], bonus)
    scaling = dual.scaling.copy()
    mass = project_candidates(columns, evidence, signatures, dual.elsewhere, (p, q), scaling, 10)
    share = mass / np.maximum(np.minimum(p[:, None], q[columns]), 1e-30)
    sharpness = float((mass * share).sum() / max(p.sum(), 1e-30))
    plan = polytope.plan(from_padded(columns, mass, _carried(share, columns, energies, carried), m))
    dual = dual._replace(columns=columns, evidence=evidence, scaling=scaling)
    return plan, dual, sharpness, with_values(bonus, listed)


def _carried(share: np.ndarray, columns: np.ndarray, energies: Energies, count: int) -> np.ndarray:
    """Which candidates take part in the next gain: the heaviest, up to `count` a row and within a limit on the work."""
    kept = share > _LEAST * share.max()
    if count < share.shape[1]:
        kept &= share >= np.sort(share)[:, [-count]]
    if energies is not None:
        # A pair's work is the product of its items' entries, so doubtful pairs of hubs would take most of the time.
        (source, target), shares = (side.astype(float) for side in energies), share[kept]
        work, order = source[np.nonzero(kept)[0]] * target[columns[kept]], np.argsort(-shares)
        limit = _WORK * np.linalg.norm(source) * np.linalg.norm(target)
        kept[kept] = shares >= shares[order[np.cumsum(work[order]) <= limit]].min(initial=np.inf)
    return kept
