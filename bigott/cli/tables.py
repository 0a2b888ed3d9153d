"""The small tables that commands read, and where a command's table of labels goes."""

import argparse
import sys
from collections.abc import Sequence
from typing import Any

from bigott.cli.tensors import check_output, destination


def read_pairs(path: str, columns: str, memory: str | None) -> tuple[Any, Any]:
    """The ids in two columns of a file, whose names are given as in "item,label"."""
    import pandas as pd

    from bigott.reading.files import ingest
    from bigott.tensors.chunk import concatenate

    reading: dict[str, Any] = {"kind": "entries", "columns": columns, "values": False}
    table = ingest(path, memory=memory, progress=False, report=lambda summary: None, **reading)
    positions = concatenate(list(table.chunks())).indices
    first, second = (pd.Index(table.ids(axis))[positions[axis]] for axis in (0, 1))
    return first, second


def add_table_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="FILE", help="a .csv or .parquet file (default: standard output)")
    parser.add_argument("--overwrite", action="store_true", help="replace the file if there is one")


def check_table(namespace: argparse.Namespace, inputs: Sequence[str]) -> None:
    from bigott.storage.export import check_exportable

    if namespace.out:
        check_output(namespace.out, inputs)
        check_exportable(namespace.out, namespace.overwrite)


def write_table(table: Any, namespace: argparse.Namespace, status: str) -> None:
    from bigott.storage.export import write_matches

    write_matches(table, destination(namespace, status == "interrupted") or sys.stdout, overwrite=namespace.overwrite)
    if status == "interrupted":
        raise KeyboardInterrupt
