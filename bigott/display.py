"""Plans and results as HTML for notebooks."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import issparse

from bigott.markup import SHOWN, card, counted, fact_table, headed_table, short, size_text
from bigott.plans.base import Plan
from bigott.plans.posterior import sure_text
from bigott.solution import Solution

_NO_PARTNER = "", "unmatched"


def plan_html(plan: Plan) -> str:
    """A plan's size, and its first sources' partners if items were identified, or where most of their mass goes."""
    count = min(SHOWN, plan.shape[0])
    if plan.partners is None or plan.confidence is None:
        header, ends = ("source", "heaviest target", "share of its mass"), _heaviest(plan, count)
    else:
        header, ends = ("source", "partner", "confidence"), _partners(plan, plan.partners[:count], plan.confidence)
    rows = [(short(source), *end) for source, end in zip(plan.source.names(np.arange(count)), ends, strict=True)]
    table = headed_table(rows + [("…", "", "")] * (count < plan.shape[0]), header)
    return card("Plan", size_text(plan.shape), fact_table(_plan_facts(plan)) + table)


def result_html(result: Solution) -> str:
    """A result's value, whether an alignment was found, and a line for each plan."""
    return card("Result", result.status.replace("_", " "), fact_table(_result_facts(result)))


def _plan_facts(plan: Plan) -> Iterator[tuple[str, str]]:
    yield "layout", f"sparse, {plan.matrix.nnz:,} non-zero" if issparse(plan.matrix) else "dense"
    if plan.partners is None:
        source, target = (int(np.sum(~side.matched)) for side in plan.sides)
    else:
        source, target = map(len, plan.unmatched())
    if source or target:
        yield "unmatched", f"{counted(source, 'source')} and {counted(target, 'target')}"
    if plan.confidence is not None:
        yield "confidence", sure_text(plan.confidence)


def _partners(plan: Plan, partners: np.ndarray, confidence: np.ndarray) -> Iterator[tuple[str, str]]:
    for target, partner, chance in zip(plan.target.names(partners), partners, confidence, strict=False):
        yield (short(target), f"{chance:.2f}") if partner >= 0 else _NO_PARTNER


def _heaviest(plan: Plan, count: int) -> Iterator[tuple[str, str]]:
    rows = plan.push(np.eye(plan.shape[0], count, dtype=np.float32)).T
    targets = plan.target.names(rows.argmax(axis=1))
    for target, row, matched in zip(targets, rows, plan.source.matched[:count], strict=True):
        yield (short(target), f"{row.max() / row.sum():.0%}") if matched and row.any() else _NO_PARTNER


def _result_facts(result: Solution) -> Iterator[tuple[str, str]]:
    error = f" ± {result.standard_error:.2g}" if result.standard_error else ""
    yield "value", f"{result.value:.6g}{error}"
    if result.optimality is not None:
        yield "gap", result.optimality
    attempts = len({record.attempt for record in result.records})
    yield "work", f"{counted(len(result.records), 'step')} in {counted(attempts, 'attempt')}"
    if len(result.term_weights) > 1:
        yield "term weights", ", ".join(f"{weight:.3g}" for weight in result.term_weights)
    if result.verdict is not None:
        yield "check", result.verdict
    for name, plan in result.plans.items():
        (_, layout), *others = _plan_facts(plan)
        yield f"plan {name}", f"{size_text(plan.shape)}, {layout}"
        yield from (("", f"{label}: {text}") for label, text in others)
