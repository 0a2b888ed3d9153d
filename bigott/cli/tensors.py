"""Tensors named on the command line, and the options that say where work on them runs."""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from bigott.cli.ingest import add_reading_options, reading_options
from bigott.errors import ProblemError
from bigott.redaction import shown


def add_running_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("running").add_argument
    add("--memory", metavar="SIZE", help="the budget, such as 2GB (default: most of what is free)")
    add("--scheduler", metavar="ADDRESS", help="a Dask scheduler whose workers can read the stores")
    add("--device", choices=("auto", "cpu", "gpu"), default="auto")
    add("--checkpoint", metavar="STORE", help="keep the state here, and resume from it if it exists")
    add("--progress", action=argparse.BooleanOptionalAction, help="a bar (default: on long work in a terminal)")
    add("--seed", type=int, default=0)
    add_reading_options(parser)


@contextmanager
def opened(paths: Sequence[str], namespace: argparse.Namespace) -> Iterator[tuple[list[Any], dict[str, Any]]]:
    """The tensors, and the keywords that say how to run. Files are ingested into stores that last while in use."""
    import bigott
    from bigott.storage.overlap import check_apart
    from bigott.storage.tensors import open_tensor

    options, files = reading_options(namespace), [path for path in paths if _is_file(path)]
    if not files and (given := [name for name in options if name != "axes"]):
        flag, listed = given[0].replace("_", "-"), ", ".join(map(shown, paths))
        raise ProblemError(f"--{flag} says how to read files, but there is none among {listed}.")
    if metric := getattr(namespace, "metric", None):
        options = {"kind": "array", **options}
    if files and namespace.scheduler:
        raise ProblemError(
            f"A cluster's workers read stores, and {shown(files[0])} is a file. Run `bigott ingest` first."
        )
    if namespace.checkpoint:
        check_output(namespace.checkpoint, paths)
    if namespace.checkpoint and getattr(namespace, "out", None):
        check_apart(namespace.out, [namespace.checkpoint], "checkpoint")
    with ExitStack() as stack:
        # The system's temporary folder may be small, or itself in memory.
        place = "." if os.access(".", os.W_OK) else None
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix=".bigott-", dir=place)) if files else None
        tensors = [
            _ingested(path, f"{folder}/{number}.zarr", namespace, options) if path in files else open_tensor(path)
            for number, path in enumerate(paths)
        ]
        tensors = [bigott.Points(tensor, metric) for tensor in tensors] if metric else tensors
        running = {name: getattr(namespace, name) for name in ("memory", "device", "checkpoint", "progress")}
        if namespace.scheduler:
            from bigott.execution.cluster import connect

            running["client"] = stack.enter_context(connect(namespace.scheduler))
        yield tensors, running


def check_output(output: str, paths: Sequence[str]) -> None:
    """Refuse an output that overlaps any of the stores and files that `paths` stand for."""
    from bigott.reading.paths import find_files
    from bigott.storage.overlap import check_apart

    for path in paths:
        check_apart(output, [file.path for file in find_files([path])] if _is_file(path) else [path])


def destination(namespace: argparse.Namespace, makeshift: bool) -> str | None:
    """--out, unless an answer that Ctrl-C cut short would replace an earlier one there."""
    from bigott.storage.layout import exists

    if makeshift and namespace.out and exists(namespace.out):
        print(f"{shown(namespace.out)} is left as it was.", file=sys.stderr)
        return None
    return namespace.out


def _is_file(path: str) -> bool:
    from fsspec.core import has_magic

    from bigott.storage.folders import Folder, resolve

    url = resolve(path)
    return Folder(url).names() == [url.rpartition("/")[2]] or (has_magic(path) and not Folder(url).names())


def _ingested(path: str, store: str, namespace: argparse.Namespace, options: dict[str, Any]) -> Any:
    from bigott.reading.files import ingest

    return ingest(
        path,
        store,
        memory=namespace.memory,
        progress=namespace.progress,
        report=lambda summary: print(f"{shown(path)}\n{summary}", file=sys.stderr),
        **options,
    )
