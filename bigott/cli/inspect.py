"""`bigott matches` and `bigott info`."""

import argparse
import sys
from collections.abc import Iterator
from typing import Any

from bigott.cli.summary import described, warn_if_not_found
from bigott.errors import ProblemError


def _matches(namespace: argparse.Namespace) -> None:
    from bigott.storage.export import check_exportable, write_matches
    from bigott.storage.overlap import check_apart
    from bigott.storage.results import open_result

    if namespace.out:
        check_apart(namespace.out, [namespace.run_store])
        check_exportable(namespace.out, namespace.overwrite)
    result = open_result(namespace.run_store)
    plans = result.plans
    name = namespace.plan or next(iter(plans))
    if name not in plans:
        raise ProblemError(f"There is no plan {name!r}. The plans are {', '.join(plans)}.")
    table = plans[name].matches() if namespace.top is None else plans[name].top(namespace.top)
    write_matches(table, namespace.out or sys.stdout, overwrite=namespace.overwrite)
    warn_if_not_found(result)


def _tensor_lines(tensor: Any) -> Iterator[str]:
    values = tensor.possible_values()
    yield f"kind     {tensor.kind or 'entries'}" + (f", axes {tensor.axes}" if tensor.axes else "")
    yield "shape    " + " x ".join(f"{length:,}" for length in tensor.shape)
    yield f"entries  {tensor.nnz:,} in {len(tensor.chunk_sizes):,} chunks"
    yield f"values   {values[0]:g} to {values[-1]:g}"
    for axis in range(tensor.order):
        if (ids := tensor.ids(axis)) is not None:
            yield f"axis {axis}   " + ", ".join(map(repr, ids[:4].tolist())) + ", ..." * (len(ids) > 4)


def _info(namespace: argparse.Namespace) -> None:
    import bigott
    from bigott.storage.folders import Folder, resolve
    from bigott.storage.layout import read_manifest

    manifest = read_manifest(Folder(resolve(namespace.path)))
    print(f"holds    a {manifest['content']}, in format version {manifest['version']}")
    if manifest["content"] == "checkpoint":
        attributes = {"method": "align", **manifest["attributes"]}
        print(*(f"{key:8} {attributes[key]}" for key in ("method", "stage") if key in attributes), sep="\n")
    else:
        lines = _tensor_lines if manifest["content"] == "tensor" else described
        print(*lines(bigott.open(namespace.path)), sep="\n")


def register(commands: Any) -> None:
    summary = "print a result's matches as CSV"
    parser = commands.add_parser("matches", help=summary, description="Print a result's matches as CSV.")
    parser.add_argument("run_store", metavar="RUN")
    parser.add_argument("--plan", help="the plan's letter (default: the first)")
    parser.add_argument("--top", type=int, metavar="COUNT", help="each source's likeliest or heaviest targets, not one")
    parser.add_argument("--out", metavar="FILE", help="write a .csv or .parquet file")
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if there is one")
    parser.set_defaults(run=_matches)

    parser = commands.add_parser("info", help="describe a store", description="Describe a store.")
    parser.add_argument("path", metavar="PATH")
    parser.set_defaults(run=_info)
