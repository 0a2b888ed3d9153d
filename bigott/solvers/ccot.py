"""Co-clustering by the scaling vectors of entropic transport (Laclau et al., ICML 2017): CCOT and CCOT-GW."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from dask.utils import format_bytes

from bigott.errors import BudgetError
from bigott.execution.passes import Passes
from bigott.gradients.held import Held, contract
from bigott.kernels.sinkhorn import sinkhorn
from bigott.plans.dense import DensePlan
from bigott.solvers.barycenter_fits import MeanFit, Member, Plans
from bigott.solvers.barycenter_members import polytope_to
from bigott.solvers.ccot_jumps import cut_at_jumps, vote
from bigott.tensors.dense import DenseTensor

F = np.float32

_SAMPLE_SIDE = 96
_SOFTNESS = np.geomspace(2.0, 0.2, 24)
"""The regulariser of each sample or step, as a share of the spread of its costs."""
_BARYCENTER_SIZE = 7


def ccot(fit: MeanFit, counts: Sequence[int | None], budget: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Row and column labels, from transport between the rows and the columns of square samples.

    An item outside a sample gets the scaling that Sinkhorn's update would give it, so that every sample votes on all.
    """
    held = fit.members[0].held
    shape = held.tensor.shape
    side = min(*shape, _SAMPLE_SIDE)
    _check_room("ccot", sum(shape) * (48 * side + 8 * len(_SOFTNESS) ** 2), budget)
    partitions: list[list[np.ndarray]] = [[], []]
    for softness in _SOFTNESS:
        chosen = [rng.choice(length, side, replace=False) for length in shape]
        pickers = [(np.arange(length)[:, None] == own).astype(F) for length, own in zip(shape, chosen, strict=True)]
        [[slabs]] = contract([(held, [fit.map], pickers)], [0, 1])
        items = [slabs[axis].astype(float) for axis in (0, 1)]
        sample = [own[at] for own, at in zip(items, chosen, strict=True)]
        _, epsilon, potentials = _entropic(_squared_distances(*sample), softness)
        for axis in 0, 1:
            scalings = _potential(_squared_distances(items[axis], sample[1 - axis]), potentials[1 - axis], epsilon)
            partitions[axis].append(cut_at_jumps(scalings, counts[axis]))
    return [vote(own) for own in partitions]


def ccot_gw(fit: MeanFit, counts: Sequence[int | None], budget: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Row and column labels, from the entropic Gromov-Wasserstein barycenter of a kernel on each.

    One vector can give two clusters the same scaling, so those of all steps to the barycenter are cut.
    """
    held = fit.members[0].held
    _check_room("ccot-gw", 48 * sum(length**2 for length in held.tensor.shape), budget)
    matrix, members = fit.map(held.array).astype(float), []
    for points in matrix, matrix.T:
        kernel = DenseTensor(_gaussian_kernel(points - points.mean(0)))
        polytopes = {"a": polytope_to(kernel, "aa", "a", _BARYCENTER_SIZE)}
        members.append(Member(Held(kernel, "dense", Passes()), "aa", polytopes, share=0.5))
    by_side = zip(*_barycenter_scalings(MeanFit(members), rng), strict=True)
    return [vote([cut_at_jumps(own, count) for own in side]) for side, count in zip(by_side, counts, strict=True)]


def _barycenter_scalings(fit: MeanFit, rng: np.random.Generator) -> Iterator[list[np.ndarray]]:
    polytopes = [member.polytopes["a"] for member in fit.members]
    gains = [rng.standard_normal(polytope.shape) for polytope in polytopes]
    for softness in _SOFTNESS:
        solved = [_entropic(-gain, softness) for gain in gains]
        yield [potentials[0] for _, _, potentials in solved]
        plans: Plans = [
            {"a": DensePlan(own[0], *polytope.sides)} for own, polytope in zip(solved, polytopes, strict=True)
        ]
        gains = fit.look(plans, "a").gains


def _entropic(costs: np.ndarray, softness: float) -> tuple[np.ndarray, float, tuple[np.ndarray, np.ndarray]]:
    """The entropic plan whose rows each sum to 1; its regulariser; and that times the logarithm of each scaling."""
    (n, m), means = costs.shape, costs.mean(0)
    centred = costs - means
    centred -= centred.min(1, keepdims=True)
    epsilon = softness * float((centred - centred.mean(1, keepdims=True)).std()) or 1.0
    kernel = np.exp(np.maximum(-centred / epsilon, -40)).astype(F)
    u, v, _ = sinkhorn(kernel, np.ones(n), np.full(m, n / m), 1e-4, 200)
    columns = means + epsilon * np.log(v, dtype=float)
    rows = _potential(costs, columns, epsilon)
    return u[:, None] * kernel * v, epsilon, (rows, columns)


def _potential(costs: np.ndarray, other: np.ndarray, epsilon: float) -> np.ndarray:
    """Sinkhorn's update of the rows' scaling, as epsilon times its logarithm."""
    reduced = costs - other
    least = reduced.min(1)
    return least - epsilon * np.log(np.exp((least[:, None] - reduced) / epsilon).sum(1))


def _squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.maximum(np.add.outer((first**2).sum(1), (second**2).sum(1)) - 2 * first @ second.T, 0)


def _gaussian_kernel(points: np.ndarray) -> np.ndarray:
    squares = _squared_distances(points, points)
    return np.exp(-squares / (2 * (np.sqrt(squares).mean() or 1.0) ** 2))


def _check_room(method: str, needed: int, budget: int) -> None:
    if needed > budget:
        raise BudgetError(
            f"method={method!r} needs {format_bytes(needed)} for this matrix, and the memory budget is "
            f"{format_bytes(budget)}. Raise `memory`, or use the default method."
        )
