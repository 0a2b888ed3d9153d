"""Plans and results as HTML for notebooks."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.sparse import issparse

from bigott.markup import SHOWN, card, counted, fact_table, headed_table, short, size_text
from bigott.plans.base import Plan
from bigott.solution import Solution

_SURE = 0.9


def plan_html(plan: Plan) -> str:
    """A plan's size, and where its first source items send most of their mass."""
    table = headed_table(_first_rows(plan), header=("source", "heaviest target", "share of its mass"))
    return card("Plan", size_text(plan.shape), fact_table(_plan_facts(plan)) + table)


def result_html(result: Solution) -> str:
    """A result's value, its held-out score if it has one, and a line for each plan."""
    return card("Result", result.status.replace("_", " "), fact_table(_result_facts(result)))


def _plan_facts(plan: Plan) -> Iterator[tuple[str, str]]:
    yield "layout", f"sparse, {plan.matrix.nnz:,} non-zero" if issparse(plan.matrix) else "dense"
    source, target = (int(np.sum(~side.matched)) for side in plan.sides)
    if source or target:
        yield "unmatched", f"{counted(source, 'source')} and {counted(target, 'target')}"
    if plan.confidence is not None:
        yield "confidence", f"{_SURE} or more for {np.sum(plan.confidence >= _SURE):,} of {plan.shape[0]:,} sources"


def _first_rows(plan: Plan) -> Iterator[tuple[str, ...]]:
    count = min(SHOWN, plan.shape[0])
    rows = plan.push(np.eye(plan.shape[0], count, dtype=np.float32)).T
    sources, targets = plan.source.names(np.arange(count)), plan.target.names(rows.argmax(axis=1))
    for source, target, row, matched in zip(sources, targets, rows, plan.source.matched[:count], strict=True):
        partner = (short(target), f"{row.max() / row.sum():.0%}") if matched and row.any() else ("", "unmatched")
        yield short(source), *partner
    if count < plan.shape[0]:
        yield "…", "", ""


def _result_facts(result: Solution) -> Iterator[tuple[str, str]]:
    error = f" ± {result.standard_error:.2g}" if result.standard_error else ""
    yield "value", f"{result.value:.6g}{error}"
    attempts = len({record.attempt for record in result.records})
    yield "work", f"{counted(len(result.records), 'step')} in {counted(attempts, 'attempt')}"
    if len(result.term_weights) > 1:
        yield "term weights", ", ".join(f"{weight:.3g}" for weight in result.term_weights)
    if result.held_out is not None:
        yield "check", str(result.held_out)
    for name, plan in result.plans.items():
        (_, layout), *others = _plan_facts(plan)
        yield f"plan {name}", f"{size_text(plan.shape)}, {layout}"
        yield from (("", f"{label}: {text}") for label, text in others)
