"""Whether a solve says which item is which, by what evidence, and in how much memory. No entry is read for it."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from bigott.matching.links import MOST_KINDS
from bigott.methods.transport.posing import plan_transport
from bigott.methods.transport.setting import Options
from bigott.methods.transport.spacing import (
    FEWEST,
    FEWEST_ON_SURFACES,
    FEWEST_POINTS,
    MOST_DENSE,
    Spacing,
    has_spaces,
    may_go_alone,
    on_surfaces,
    spacing_alone,
    spacing_beside,
)
from bigott.objectives.footprint import DENSE_PLAN_BYTES, SPARSE_PLAN_BYTES
from bigott.objectives.strategy import Strategy
from bigott.planning.budget import Budget, ShortfallError
from bigott.planning.overrides import Overrides
from bigott.planning.resources import Resources
from bigott.planning.strategies import too_large_for_dense
from bigott.problem.posed import FEATURES, Classes, Comparison, Problem
from bigott.tensors.base import MAX_DISTINCT

CORE = 500
"""How many of the best-connected nodes are aligned densely first."""

_MOST_NODE_AXES = 4
"""Each two of them take a bit of a link's 16."""
_SOURCE_BYTES, _TARGET_BYTES = 2200, 900
"""For each node: candidates with their working copies, and a profile with its own."""
_TABLE_BYTES = 28
"""For each two kinds of link."""
_LINK_BYTES = 64
_ENTRY_BYTES = 24
"""For each two nodes of an entry on the larger side, while its links are sorted; and on either side, once they are."""


class Identification(NamedTuple):
    nodes: tuple[str, ...]
    """The plans whose items are the nodes of a graph. With none, pairs are weighed by the objective's own costs."""
    grows: bool = False
    """Whether beliefs grow from a core before there is any plan."""
    memory: int = 0
    """Bytes beyond those of the plans and the strategies."""
    core: Resources | None = None
    """What the core's solve may use, since nothing else has yet been made."""


class Planned(NamedTuple):
    strategies: list[Strategy]
    identification: Identification | None = None
    spacing: Spacing | None = None


def plan_alignment(problem: Problem, resources: Resources, options: Options, overrides: Overrides) -> Planned:
    """Stored graphs whose links do not fit are still aligned, by mirror steps alone."""
    if has_spaces(problem, options, overrides):
        strategies, spacing = _with_frames(problem, resources, options, overrides)
        return Planned(strategies, Identification(()) if _asks_for_identity(problem, options) else None, spacing)
    if not _asks_for_identity(problem, options):
        return Planned(plan_transport(problem, resources, options, overrides))
    if not (nodes := _node_plans(problem)):
        return Planned(plan_transport(problem, resources, options, overrides), Identification(()))
    try:
        return _with_links(problem, nodes, resources, options, overrides)
    except ShortfallError:
        if all(side.in_memory for term in problem.relational for side in term.sides):
            raise
        return Planned(plan_transport(problem, resources, options, overrides))


def _with_frames(
    problem: Problem, resources: Resources, options: Options, overrides: Overrides
) -> tuple[list[Strategy], Spacing | None]:
    """Points go by frames alone where their distances are too many to write out, or are those along a surface."""
    (term,) = problem.relational
    lengths, may = [side.shape[0] for side in term.sides], may_go_alone(term, overrides)
    surface = on_surfaces(term) and min(lengths) >= FEWEST_ON_SURFACES
    if may and (max(lengths) > MOST_DENSE or surface or overrides.plans == "sparse"):
        return spacing_alone(problem, resources)
    try:
        strategies = plan_transport(problem, resources, options, overrides)
    except ShortfallError:
        if not may:
            raise
        return spacing_alone(problem, resources)
    if may and not strategies[0].dense_plans:
        return spacing_alone(problem, resources)
    if min(lengths) < (FEWEST_POINTS if term.points else FEWEST):
        return strategies, None
    if strategies[0].dense_plans:  # Frames are done before those take their room.
        return strategies, Spacing(alone=False, memory=0, core=None, gpu=strategies[0].gpu)
    with suppress(ShortfallError):
        spacing = spacing_beside(term, resources, host := Budget.all_of(resources)[0])
        return plan_transport(problem, resources.with_budget(host.left), options, overrides), spacing
    return strategies, None


def _asks_for_identity(problem: Problem, options: Options) -> bool:
    even = all(side.even for name in problem.free for side in problem.polytopes[name].sides)
    penalised = any(isinstance(term, Classes) for term in problem.terms)
    return even and bool(problem.relational) and not penalised and options.finish and options.epsilon is None


def _node_plans(problem: Problem) -> tuple[str, ...]:
    """Those of each term's two longest free axes, if all terms are then sparse graphs, or features of their nodes."""
    nodes: dict[str, None] = {}
    for term in problem.relational:
        axes = sorted(
            (name for name in term.axes if name in term.free), key=lambda name: -min(term.polytopes[name].shape)
        )
        nodes |= dict.fromkeys(axes[:2])
    featured = all(term.axes[1:] == FEATURES or not term.free for term in problem.comparisons if term.linear)
    return tuple(nodes) if featured and all(_is_graph(term, tuple(nodes)) for term in problem.relational) else ()


def _is_graph(term: Comparison, nodes: tuple[str, ...]) -> bool:
    """Whether few of the links that could be are there, once each entry joins each two of its nodes."""
    lengths = [[side.shape[axis] for axis, name in enumerate(term.axes) if name in nodes] for side in term.sides]
    if len(lengths[0]) > _MOST_NODE_AXES or term.blank:
        return False
    beyond_two = (math.prod(sorted(own)[:-2]) for own in lengths)
    return all(4 * side.nnz * more < side.size for side, more in zip(term.sides, beyond_two, strict=True))


def _with_links(
    problem: Problem, nodes: tuple[str, ...], resources: Resources, options: Options, overrides: Overrides
) -> Planned:
    n, m = (sum(problem.polytopes[name].shape[side] for name in nodes) for side in (0, 1))
    (ours, our_kinds), (theirs, their_kinds) = (_most_links(problem, nodes, side) for side in (0, 1))
    memory = _LINK_BYTES * max(ours, theirs) + _ENTRY_BYTES * min(ours, theirs) + _TABLE_BYTES * our_kinds * their_kinds
    # No plan is being worked on during a sweep, which therefore has the room of the plans' own candidates.
    memory += (_SOURCE_BYTES - SPARSE_PLAN_BYTES) * n + (_TARGET_BYTES - SPARSE_PLAN_BYTES) * m
    host = Budget.all_of(resources)[0]
    host.take(memory, "links and their candidates")
    strategies = plan_transport(
        problem, resources.with_budget(host.left), options, _laid_out(problem, options, overrides)
    )
    grows = not strategies[0].dense_plans and options.informed and not overrides.route
    core = resources.without_gpus().with_budget(host.left)
    if grows and overrides.plans == "auto":
        host.take(2 * DENSE_PLAN_BYTES * min(n, CORE) * min(m, CORE), "dense core")
    return Planned(strategies, Identification(nodes, grows, memory, core))


def _most_links(problem: Problem, nodes: tuple[str, ...], side: int) -> tuple[int, int]:
    """How many links a side can have, and of how many kinds."""
    links = kinds = 0
    for term in problem.relational:
        tensor, roles = term.sides[side], math.perm(sum(map(term.axes.count, nodes)), 2)
        labels = math.prod(length for length, name in zip(tensor.shape, term.axes, strict=True) if name not in nodes)
        values = len(tensor.summary.distinct or range(MAX_DISTINCT)) * (1 + tensor.antisymmetric)
        links, kinds = links + roles * tensor.nnz, kinds + labels * values * (2**roles - 1)
    return links, min(kinds, links, MOST_KINDS)


def _laid_out(problem: Problem, options: Options, overrides: Overrides) -> Overrides:
    """Growth needs no dense plans, even where mirror steps would."""
    free = options.informed and overrides == Overrides() and not problem.unbalanced
    return replace(overrides, plans="sparse") if free and too_large_for_dense(problem) else overrides
