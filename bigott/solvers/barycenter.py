"""Alternate between a barycenter and its plans: mirror steps from a soft start, then steps to the best vertices."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bigott.plans.base import Plan
from bigott.plans.polytope import Polytope
from bigott.solvers.barycenter_corners import as_gain, corner, with_matrix
from bigott.solvers.barycenter_fits import Fit, Look, MeanFit, Plans
from bigott.solvers.barycenter_search import SearchFit
from bigott.solvers.barycenter_starts import coordinates, seed_distances
from bigott.solvers.mirror import Rule, start_dense, step_dense
from bigott.solvers.signatures import Signatures
from bigott.solvers.state import Logits

F = np.float32

MOST_STEPS = 200
_MIRROR_STEPS = 25
_SHARP = 0.85
_TOLERANCE = 1e-6
"""Sums are float32, so a step that gains less than this share of the value may have gained nothing."""
_WORTH_MOVING = 0.01
"""For less than this share of the value, an outlier that outweighs all else does not get to rearrange other items."""
_BLURRED = 1e-4
"""Below this share of its scale, a value is made of differences that such sums do not resolve."""


class Solution(NamedTuple):
    value: float
    tensor: np.ndarray
    plans: Plans
    converged: bool


def affordable_starts(fit: Fit, most: int) -> int:
    """Restarts are for inputs that take moments."""
    tensors = (member.held for member in fit.members)
    work = sum(held.tensor.size / 4 if held.form == "dense" else held.tensor.nnz for held in tensors)
    return int(np.clip(4e6 // work, 1, most))


def starts(fit: MeanFit, count: int, rng: np.random.Generator) -> Iterator[Plans]:
    """Plans to finish from. The members take turns to supply the seeds, and the others follow from uniform plans."""
    points: dict[int, dict[str, np.ndarray]] = {}
    leaders = sorted((n for n, m in enumerate(fit.members) if m.share), key=lambda n: -fit.members[n].share)
    for attempt in range(count):
        number = leaders[attempt % len(leaders)]
        if number not in points:
            points[number] = coordinates(fit.members[number], fit.map, rng)
        begun = [
            {name: _soft(own, points[number][name] if at == number else None, rng) for name, own in m.polytopes.items()}
            for at, m in enumerate(fit.members)
        ]
        yield explore(fit, begun)


def _soft(polytope: Polytope, points: np.ndarray | None, rng: np.random.Generator) -> tuple[Plan, Logits]:
    if points is None:
        return start_dense(polytope, Signatures.blank(polytope.shape).jittered(0.0, 0.05, rng), None)
    seeded = corner(polytope, None, -seed_distances(points, polytope, rng))
    return start_dense(polytope, Signatures.blank(polytope.shape).jittered(0.0, 0.05, rng), seeded)


def explore(fit: Fit, begun: Sequence[Mapping[str, tuple[Plan, Logits]]]) -> Plans:
    """Mirror steps until the plans are nearly sharp; then the vertices that their gains point to."""
    plans = [{name: plan for name, (plan, _) in own.items()} for own in begun]
    tracks = [{name: track for name, (_, track) in own.items()} for own in begun]
    for _ in range(_MIRROR_STEPS):
        sharpness = 1.0
        for name in fit.names:
            gains = fit.look(plans, name).gains
            for member, own, track, gain in zip(fit.members, plans, tracks, gains, strict=True):
                move = step_dense(member.polytopes[name], own[name], track[name], as_gain(gain), Rule())
                assert isinstance(move.track, Logits)
                own[name], track[name], sharpness = move.plan, move.track, min(sharpness, move.sharpness)
        if sharpness > _SHARP:
            break
    for name in fit.names:
        plans = _corners(fit, plans, name, fit.look(plans, name))
    return plans


def finish(fit: Fit, plans: Plans, limit: int = MOST_STEPS) -> Solution:
    """Move each plan in turn to its best vertex, or part of the way, for as long as the objective falls."""
    names, idle = fit.names, 0
    look = fit.look(plans, names[0])
    for step in range(limit * len(names)):
        name, following, idle = names[step % len(names)], names[(step + 1) % len(names)], idle + 1
        for trial in _trials(plans, _corners(fit, plans, name, look), name, fit.axes.count(name) > 1):
            seen = fit.look(trial, following)
            if seen.value < look.value:
                idle *= look.value - seen.value <= _TOLERANCE * abs(look.value)
                plans, look = trial, seen
                break
        else:
            look = fit.look(plans, following) if idle < len(names) else look
        if idle >= len(names):
            break
    return Solution(look.value, look.tensor, plans, converged=idle >= len(names))


def polished(exact: SearchFit, found: Solution, size: float | None, limit: int) -> Solution:
    """The barycenter and the value of the true inputs, after exact steps if float32 may have missed something.

    `size` is the scale of the objective that was minimised, or None if that was on tamed values.
    """
    tensor = exact.tensor(found.plans)
    found = found._replace(tensor=tensor, value=exact.value(found.plans, tensor))
    if size is not None and not 0 < abs(found.value) < _BLURRED * size:
        return found
    better = finish(exact, found.plans, limit)
    return better if found.value - better.value > _WORTH_MOVING * abs(found.value) else found


def _trials(plans: Plans, corners: Plans, name: str, curved: bool) -> Iterator[Plans]:
    """The vertices, if they are new. Where axes share the plan, items that all move at once can overshoot."""
    pairs = [(own[name].to_dense(), new[name].to_dense()) for own, new in zip(plans, corners, strict=True)]
    if all(abs(old - new).max() <= 1e-9 for old, new in pairs):
        return
    yield corners
    for share in (0.5, 0.15) if curved else ():
        yield [
            {**own, name: with_matrix(own[name], old + share * (new - old))}
            for own, (old, new) in zip(plans, pairs, strict=True)
        ]


def _corners(fit: Fit, plans: Plans, name: str, look: Look) -> Plans:
    return [
        {**own, name: corner(member.polytopes[name], own[name], gain)}
        for member, own, gain in zip(fit.members, plans, look.gains, strict=True)
    ]
