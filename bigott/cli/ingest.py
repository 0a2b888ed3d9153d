"""`bigott ingest`, and the reading options that other commands share."""

import argparse
import dataclasses
from typing import Any

from bigott.reading.options import CODINGS, KINDS, Options


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    add, either = parser.add_argument_group("reading files").add_argument, argparse.BooleanOptionalAction
    add("--kind", choices=KINDS, help="what a row is; .mtx, .npy, .npz and .tns files need none")
    add("--columns", help="names, or positions from 0, in the kind's order or as role=column: 1,2,layer=0")
    add("--header", action=either, help="whether the first row names the columns")
    add("--skip", type=int, metavar="LINES", help="lines to pass over at the top of each file")
    add("--separator", metavar="CHARACTER", help="one character, 'tab', or 'space' for any run of blanks")
    add("--decimal", choices=(".", ","), metavar="MARK", help="'.' or ','; the other then separates thousands")
    add("--comment", metavar="TEXT", help="what comment lines start with; '' if there are none")
    add("--encoding", help="of text files (default: utf-8)")
    add("--array", metavar="NAME", help="the array to read from an .npz file")
    add("--coding", choices=CODINGS, help="triplets: whether a response of 0 picks the second option, or neither")
    add("--directed", action="store_const", const=True, help="edges: keep each as it is written (the default)")
    add("--undirected", action="store_const", const=False, dest="directed", help="edges: add the reverse of each")
    add("--bin-width", metavar="WIDTH", help="edges: the width of a bin of the time column, such as 3600, 15min or 1d")
    add("--time-format", metavar="FORMAT", help="edges: for times not in ISO 8601, such as '%%d/%%m/%%Y %%H:%%M'")
    add("--order", type=int, help="hyperedges: the number of axes (default: 3)")
    add("--values", action=either, help="entries: whether the last column is a value")


def reading_options(namespace: argparse.Namespace) -> dict[str, Any]:
    """The options that were given, as keywords of `ingest`."""
    names = ["kind", *(field.name for field in dataclasses.fields(Options))]
    # A command's --axes also says which index columns hold the same items, where the kind does not.
    if namespace.kind not in (None, "entries", "array"):
        names.remove("axes")
    return {name: value for name in names if (value := getattr(namespace, name, None)) is not None}


def _run(namespace: argparse.Namespace) -> None:
    from bigott.reading.files import ingest

    options = {**reading_options(namespace), "axes": namespace.axes}
    ingest(
        namespace.files,
        namespace.store,
        memory=namespace.memory,
        overwrite=namespace.overwrite,
        report=print,
        **options,
    )


def register(commands: Any) -> None:
    parser = commands.add_parser(
        "ingest", help="stream files into a Zarr store", description="Stream files into a Zarr store."
    )
    parser.add_argument("files", nargs="+", metavar="FILE", help="a path, URL or glob")
    parser.add_argument("store", metavar="STORE", help="the folder or URL to write")
    parser.add_argument("--axes", help="entries and arrays: a letter for each axis; equal letters hold the same items")
    parser.add_argument("--memory", metavar="SIZE", help="the budget, such as 2GB (default: most of what is free)")
    parser.add_argument("--overwrite", action="store_true", help="replace the store if there is one")
    add_reading_options(parser)
    parser.set_defaults(run=_run)
