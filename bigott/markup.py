"""Small HTML cards for notebooks. Text takes the page's colour, so it suits light and dark themes."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

SHOWN = 5
"""How many ids, values or rows a card lists."""

_CELL = "text-align:left;padding:1px 14px 1px 0;border:none;font-weight:normal;"
_MUTED = "opacity:.7;"

Facts = Iterable[tuple[str, str]]


def short(name: Any, limit: int = 24) -> str:
    """A user's id on one line of at most `limit` characters. The middle goes, because ids often differ at the end."""
    text = str(name)
    if len(text) > limit:
        text = f"{text[: limit // 2]}…{text[-((limit - 1) // 2) :]}"
    return "".join(character if character.isprintable() else " " for character in text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size_text(shape: Sequence[int]) -> str:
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


def fact_table(facts: Facts) -> str:
    return _wrapped(_row(fact, (_MUTED, "")) for fact in facts)


def headed_table(rows: Iterable[Sequence[str]], header: Sequence[str]) -> str:
    top = _row(header, [_MUTED + "border-bottom:1px solid #888"] * len(header), "th")
    return _wrapped([top, *(_row(row, [""] * len(header)) for row in rows)])


def card(title: str, subtitle: str, body: str) -> str:
    # The classes keep MathJax 2 and 3 from typesetting ids that hold a dollar sign.
    return (
        '<div class="tex2jax_ignore mathjax_ignore" style="border-left:3px solid #3d8fd1;padding:2px 0 2px 10px">'
        f"<b>{escape(title)}</b> {escape(subtitle)}{body}</div>"
    )
