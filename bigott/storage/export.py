"""Matches as CSV or Parquet."""

import io
import os
import re
import secrets
from contextlib import suppress
from numbers import Number
from typing import Any, TextIO

import numpy as np
import pandas as pd

from bigott.errors import StoreError
from bigott.storage.folders import Folder, PathLike, resolve

# Apostrophes that an id itself starts with are passed over, so that =1 and '=1 stay two ids.
_FORMULA = re.compile(r"'*([\t\r\n]|[\s\x00-\x1f\ufeff]*[=+\-@\uff1d\uff0b\uff0d\uff20])")
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")
# What some reader takes for the end of a cell or of a row, for a comment, or for padding. Python's csv module quotes
# only for its own separator and line end.
_NEEDS_QUOTES = re.compile(r'[",;|\x00-\x1f\x85\u2028\u2029]|\A[\s#%\ufeff]|\s\Z|\A\Z')


def _cell(value: Any) -> str:
    """A leading apostrophe makes a spreadsheet show a cell that it would otherwise run."""
    text = str(value)
    if _FORMULA.match(text) and not (isinstance(value, Number) or _NUMBER.fullmatch(text)):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _cells(column: pd.Series) -> np.ndarray:
    texts = column.astype(str) if column.dtype.kind in "biufM" else list(map(_cell, column))
    return np.where(column.isna(), "", np.array(texts, object))


def _write_csv(frame: pd.DataFrame, stream: TextIO) -> None:
    stream.write(",".join(map(_cell, frame.columns)) + "\n")
    for row in zip(*(_cells(column) for _, column in frame.items()), strict=True):
        stream.write(",".join(row) + "\n")


def _csv_bytes(frame: pd.DataFrame) -> bytes:
    text = io.StringIO()
    _write_csv(frame, text)
    return text.getvalue().encode()


def _parquet_bytes(frame: pd.DataFrame) -> bytes:
    # A Parquet column has one type, so ids of several types become text.
    mixed = [label for label, column in frame.items() if pd.api.types.infer_dtype(column).startswith("mixed")]
    return frame.assign(**{label: frame[label].map(str) for label in mixed}).to_parquet(index=False)


def check_exportable(path: PathLike, overwrite: bool) -> None:
    """Refuse now what `write_matches` would refuse later."""
    file = Folder(resolve(path))
    if not file.url.lower().endswith((".csv", ".parquet")):
        raise StoreError(f"Cannot tell a format from the name {file}. End it in .csv or .parquet.")
    if not overwrite and file.names():
        raise StoreError(f"{file} already exists. Give another path, or overwrite=True (--overwrite).")


def write_matches(frame: pd.DataFrame, destination: PathLike | TextIO, *, overwrite: bool = False) -> None:
    """Write a table of matches to a .csv or .parquet path, whole or not at all, or as CSV to a text stream."""
    if not isinstance(destination, str | os.PathLike):
        _write_csv(frame, destination)
        return
    check_exportable(destination, overwrite)
    parent, name = os.path.split(resolve(destination))
    folder, staging = Folder(parent), f".{name}.{secrets.token_hex(4)}.partial"
    data = _csv_bytes(frame) if name.lower().endswith(".csv") else _parquet_bytes(frame)
    try:
        folder.replace(name, data, staging)
    finally:
        with suppress(StoreError):
            (folder / staging).remove()
