"""Where a command's table of labels goes."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from typing import Any

from bigott.cli.tensors import check_output, destination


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
