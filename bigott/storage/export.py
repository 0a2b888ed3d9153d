"""Matches as CSV or Parquet."""

from __future__ import annotations

import io
import os
import re
import secrets
from contextlib import suppress
from typing import Any, TextIO

import pandas as pd

from bigott.errors import StoreError
from bigott.storage.folders import Folder, PathLike, resolve

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def _as_text(cell: Any) -> Any:
    """A leading apostrophe makes a spreadsheet show a cell that it would otherwise run."""
    runs = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if runs else cell


def _write_csv(frame: pd.DataFrame, stream: TextIO) -> None:
    texts = {name: column.map(_as_text) for name, column in frame.items() if column.dtype.kind == "O"}
    frame.assign(**texts).to_csv(stream, index=False, lineterminator="\n")


def _file_bytes(frame: pd.DataFrame, name: str) -> bytes:
    if name.lower().endswith(".csv"):
        text = io.StringIO()
        _write_csv(frame, text)
        return text.getvalue().encode()
    if name.lower().endswith(".parquet"):
        # A Parquet column has one type, so ids of several types become text.
        mixed = [label for label, column in frame.items() if pd.api.types.infer_dtype(column).startswith("mixed")]
        return frame.assign(**{label: frame[label].map(str) for label in mixed}).to_parquet(index=False)
    raise StoreError(f"Cannot tell a format from the name {name!r}. End it in .csv or .parquet.")


def write_matches(frame: pd.DataFrame, destination: PathLike | TextIO, *, overwrite: bool = False) -> None:
    """Write a table of matches to a .csv or .parquet path, whole or not at all, or as CSV to a text stream."""
    if not isinstance(destination, str | os.PathLike):
        _write_csv(frame, destination)
        return
    parent, name = os.path.split(resolve(destination))
    folder, staging = Folder(parent), f".{name}.{secrets.token_hex(4)}.partial"
    if not overwrite and (folder / name).names():
        raise StoreError(f"{folder / name} already exists. Give another path, or overwrite=True (--overwrite).")
    try:
        folder.replace(name, _file_bytes(frame, name), staging)
    finally:
        with suppress(StoreError):
            (folder / staging).remove()
