"""`bigott adapt`."""

import argparse
from typing import Any

from bigott.cli.tables import add_table_options, check_table, read_pairs, write_table
from bigott.cli.tensors import add_running_options, check_output, opened
from bigott.errors import DataError
from bigott.redaction import shown


def _labels(path: str, memory: str | None) -> dict[Any, Any]:
    """By id, from the columns named item and label."""
    items, labels = read_pairs(path, "item,label", memory)
    if not items.is_unique:
        raise DataError(f"{shown(path)} gives the item {items[items.duplicated()][0]!r} two labels.")
    return dict(zip(items, labels, strict=True))


def _run(namespace: argparse.Namespace) -> None:
    import pandas as pd

    from bigott.estimators.adaptation import DomainAdaptation

    sides, files = [namespace.source, namespace.target], [namespace.labels, namespace.target_labels]
    check_table(namespace, sides + [path for path in files if path])
    if namespace.checkpoint:
        check_output(namespace.checkpoint, [path for path in files if path])
    labels, known = (path and _labels(path, namespace.memory) for path in files)
    with opened(sides, namespace) as ((source, target), running):
        model = DomainAdaptation(namespace.axes, plan=namespace.plan, random_state=namespace.seed, **running)
        model.fit(source, labels, target, known, pairs=dict.fromkeys(namespace.same, "same"))
    table = pd.DataFrame({"item": model.ids_, "label": model.labels_, "confidence": model.confidence_})
    write_table(table, namespace, model.status_)


def register(commands: Any) -> None:
    parser = commands.add_parser(
        "adapt",
        help="carry the labels of one tensor's items to those of another",
        description="Write CSV of item,label,confidence for the target's items.",
    )
    add = parser.add_argument
    add("source", metavar="SOURCE", help="a store, or a file with --kind")
    add("target", metavar="TARGET")
    add("--labels", required=True, metavar="FILE", help="the source's, in columns named item and label")
    add("--target-labels", metavar="FILE", help="any of the target's that are known")
    add("--axes", help="a letter for each axis; equal letters share a plan (default: what the kind implies)")
    add("--plan", help="the letter of the plan whose items have the labels")
    add("--same", default="", metavar="PLANS", help="the letters of plans whose items have the same ids on both sides")
    add_table_options(parser)
    add_running_options(parser)
    parser.set_defaults(run=_run)
