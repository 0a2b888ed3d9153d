"""`bigott barycenter`."""

import argparse
import sys
from typing import Any

from bigott.cli.tensors import add_running_options, check_output, destination, opened
from bigott.errors import ProblemError


def _sizes(text: str) -> list[int]:
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not whole numbers with commas between") from None


def _by_plan(sizes: list[int], axes: str) -> dict[str, int]:
    from bigott.problem.axes import plan_names

    names = plan_names(axes)
    if len(sizes) not in (1, len(names)):
        raise ProblemError(f"--sizes needs one number, or one for each of the plans {', '.join(names)}.")
    return dict(zip(names, sizes * len(names), strict=False))


def _run(namespace: argparse.Namespace) -> None:
    import pandas as pd

    import bigott
    from bigott.problem.axes import checked_axes
    from bigott.storage.export import write_matches
    from bigott.storage.layout import check_writable

    if namespace.out:
        check_output(namespace.out, namespace.inputs)
        check_writable(namespace.out, namespace.overwrite)
    with opened(namespace.inputs, namespace) as (tensors, running):
        axes = checked_axes(tensors[0], tensors[0], namespace.axes)
        sizes = _by_plan(namespace.sizes, axes)
        found = bigott.barycenter(tensors, axes, sizes, loss=namespace.loss, seed=namespace.seed, **running)
    tables = {(number, name): own[name].matches() for number, own in enumerate(found.plans) for name in own}
    write_matches(pd.concat(tables, names=["input", "plan"]).reset_index(["input", "plan"]), sys.stdout)
    print(f"value    {found.value:.6g}\nstatus   {found.status}", file=sys.stderr)
    out = destination(namespace, found.status == "interrupted")
    if out and not pd.isna(found.tensor).any():
        bigott.save(found.tensor, out, overwrite=namespace.overwrite)
    if found.status == "interrupted":
        raise KeyboardInterrupt


def register(commands: Any) -> None:
    parser = commands.add_parser(
        "barycenter",
        help="find the tensor of a given size that is nearest to all inputs",
        description="Print CSV of input,plan,source,target,weight: where each item goes in the inputs' barycenter.",
    )
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="a store, or a file with --kind")
    add("--sizes", type=_sizes, required=True, metavar="N", help="the barycenter's items: for all plans, or as in 5,3")
    add("--axes", help="a letter for each axis; equal letters share a plan (default: what the kind implies)")
    add("--loss", default="square", help="square (the default), absolute or kl")
    add("--out", metavar="STORE", help="save the barycenter here as a tensor")
    add("--overwrite", action="store_true", help="replace STORE if there is one")
    add_running_options(parser)
    parser.set_defaults(run=_run)
