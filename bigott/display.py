"""Tensors, plans and results as HTML for notebooks. Text takes the page's colour, so it suits light and dark themes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from typing import Any

import numpy as np
from scipy.sparse import issparse

from bigott.plans.base import Plan
from bigott.redaction import shown
from bigott.result import Result
from bigott.tensors.base import Tensor

_SHOWN = 5
_LONGEST_STORED_IDS = 2**17
"""A store's table of ids is read whole, so a longer one is not worth reading to show five."""
_SURE = 0.9

_CELL = "text-align:left;padding:1px 14px 1px 0;border:none;font-weight:normal;"
_MUTED = "opacity:.7;"

Facts = Iterable[tuple[str, str]]


def short(name: Any, limit: int = 24) -> str:
    """A user's id on one line of at most `limit` characters. The middle goes, because ids often differ at the end."""
    text = str(name)
    if len(text) > limit:
        text = f"{text[: limit // 2]}…{text[-((limit - 1) // 2) :]}"
    return "".join(character if character.isprintable() else " " for character in text)


def tensor_html(tensor: Tensor) -> str:
    """A tensor's size, values and first ids. No entry of a store is read."""
    title = f"Tensor of {tensor.kind}" if tensor.kind else "Tensor"
    return _card(title, _size(tensor.shape), _facts(_tensor_facts(tensor)))


def plan_html(plan: Plan) -> str:
    """A plan's size, and where its first source items send most of their mass."""
    table = _table(_first_rows(plan), header=("source", "heaviest target", "share of its mass"))
    return _card("Plan", _size(plan.shape), _facts(_plan_facts(plan)) + table)


def result_html(result: Result) -> str:
    """A result's value, its held-out score if it has one, and a line for each plan."""
    return _card("Result", result.status.replace("_", " "), _facts(_result_facts(result)))


def _tensor_facts(tensor: Tensor) -> Iterator[tuple[str, str]]:
    implied = " (half implied)" if tensor.antisymmetric else ""
    yield "entries", f"{tensor.nnz:,} non-zero{implied}, density {tensor.nnz / tensor.size:.2g}"
    values = [f"{value:.4g}" for value in tensor.possible_values()]
    few = tensor.summary.distinct is not None and len(values) <= _SHOWN
    yield "values", ", ".join(values) if few else f"{values[0]} to {values[-1]}"
    if path := getattr(tensor, "path", None):
        yield "store", f"{short(shown(path), 60)} ({_count(len(tensor.chunk_sizes), 'chunk')})"
    if tensor.axes:
        yield "axes", tensor.axes
    names: Sequence[Any] = tensor.axes or range(tensor.order)
    for axis, name in enumerate(names):
        if names.index(name) == axis:
            yield f"axis {name}", _items(tensor, axis)


def _items(tensor: Tensor, axis: int) -> str:
    length = tensor.shape[axis]
    ids = tensor.ids(axis) if tensor.in_memory or length <= _LONGEST_STORED_IDS else None
    if ids is None:
        return _count(length, "item")
    return f"{_count(length, 'item')}: {', '.join(map(short, ids[:_SHOWN]))}{', …' * (length > _SHOWN)}"


def _plan_facts(plan: Plan) -> Iterator[tuple[str, str]]:
    yield "layout", f"sparse, {plan.matrix.nnz:,} non-zero" if issparse(plan.matrix) else "dense"
    source, target = (int(np.sum(~side.matched)) for side in plan.sides)
    if source or target:
        yield "unmatched", f"{_count(source, 'source')} and {_count(target, 'target')}"
    if plan.confidence is not None:
        yield "confidence", f"{_SURE} or more for {np.sum(plan.confidence >= _SURE):,} of {plan.shape[0]:,} sources"


def _first_rows(plan: Plan) -> Iterator[tuple[str, ...]]:
    count = min(_SHOWN, plan.shape[0])
    rows = plan.push(np.eye(plan.shape[0], count, dtype=np.float32)).T
    sources, targets = plan.source.names(np.arange(count)), plan.target.names(rows.argmax(axis=1))
    for source, target, row, matched in zip(sources, targets, rows, plan.source.matched[:count], strict=True):
        partner = (short(target), f"{row.max() / row.sum():.0%}") if matched and row.any() else ("", "unmatched")
        yield short(source), *partner
    if count < plan.shape[0]:
        yield "…", "", ""


def _result_facts(result: Result) -> Iterator[tuple[str, str]]:
    error = f" ± {result.standard_error:.2g}" if result.standard_error else ""
    yield "value", f"{result.value:.6g}{error}"
    attempts = len({record.attempt for record in result.records})
    yield "work", f"{_count(len(result.records), 'step')} in {_count(attempts, 'attempt')}"
    if len(result.term_weights) > 1:
        yield "term weights", ", ".join(f"{weight:.3g}" for weight in result.term_weights)
    if result.held_out is not None:
        yield "check", str(result.held_out)
    for name, plan in result.plans.items():
        (_, layout), *others = _plan_facts(plan)
        yield f"plan {name}", f"{_size(plan.shape)}, {layout}"
        yield from (("", f"{label}: {text}") for label, text in others)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _size(shape: Sequence[int]) -> str:
    return " \N{MULTIPLICATION SIGN} ".join(f"{length:,}" for length in shape)


def _row(cells: Sequence[str], styles: Sequence[str], tag: str = "td") -> str:
    """Every text but the card's title passes through here, and is escaped."""
    tagged = (
        f'<{tag} style="{_CELL}{style}">{escape(cell)}</{tag}>' for cell, style in zip(cells, styles, strict=True)
    )
    return f'<tr style="background:none">{"".join(tagged)}</tr>'


def _wrapped(rows: Iterable[str]) -> str:
    style = "margin:4px 0 0;border:none;border-collapse:collapse;table-layout:auto;color:inherit"
    return f'<table style="{style}">{"".join(rows)}</table>'


def _facts(facts: Facts) -> str:
    return _wrapped(_row(fact, (_MUTED, "")) for fact in facts)


def _table(rows: Iterable[Sequence[str]], header: Sequence[str]) -> str:
    top = _row(header, [_MUTED + "border-bottom:1px solid #888"] * len(header), "th")
    return _wrapped([top, *(_row(row, [""] * len(header)) for row in rows)])


def _card(title: str, subtitle: str, body: str) -> str:
    # The classes keep MathJax 2 and 3 from typesetting ids that hold a dollar sign.
    return (
        '<div class="tex2jax_ignore mathjax_ignore" style="border-left:3px solid #3d8fd1;padding:2px 0 2px 10px">'
        f"<b>{escape(title)}</b> {escape(subtitle)}{body}</div>"
    )
