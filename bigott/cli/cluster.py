"""`bigott cluster`."""

import argparse
from typing import Any

from bigott.cli.tables import add_table_options, check_table, write_table
from bigott.cli.tensors import add_running_options, opened
from bigott.errors import ProblemError


def _counts(text: str) -> list[int | None]:
    try:
        return [None if part.strip() == "auto" else int(part) for part in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not whole numbers or 'auto', with commas between") from None


def _numbers(text: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not numbers with commas between") from None


def _of_triplets(tensor: Any, namespace: argparse.Namespace, running: dict[str, Any]) -> tuple[Any, str]:
    import pandas as pd

    from bigott.estimators.clustering import TripletClustering

    counts = namespace.clusters or [namespace.proportions and len(namespace.proportions)]
    if len(counts) > 1 or counts[0] is None:
        raise ProblemError("Triplets need one number of clusters, as in --clusters 3, or --proportions.")
    if namespace.method:
        raise ProblemError("--method chooses how a matrix is co-clustered, and does not apply to triplets.")
    model = TripletClustering(counts[0], proportions=namespace.proportions, random_state=namespace.seed, **running)
    model.fit(tensor)
    return pd.DataFrame({"item": model.ids_, "cluster": model.labels_}), model.status_


def _of_axes(tensor: Any, namespace: argparse.Namespace, running: dict[str, Any]) -> tuple[Any, str]:
    import pandas as pd

    from bigott.estimators.coclustering import CoClustering

    if namespace.proportions:
        raise ProblemError(f"--proportions applies only to triplets, and this tensor holds {tensor.kind or 'entries'}.")
    counts = namespace.clusters or [None]
    options = {"method": namespace.method or "barycenter", "random_state": namespace.seed, **running}
    model = CoClustering(counts if len(counts) > 1 else counts[0], **options).fit(tensor)
    parts = enumerate(zip(model.ids_, model.labels_, strict=True))
    tables = (pd.DataFrame({"axis": axis, "item": ids, "cluster": labels}) for axis, (ids, labels) in parts)
    return pd.concat(tables), model.status_


def _run(namespace: argparse.Namespace) -> None:
    check_table(namespace, [namespace.input])
    with opened([namespace.input], namespace) as ((tensor,), running):
        table, status = (_of_triplets if tensor.kind == "triplets" else _of_axes)(tensor, namespace, running)
    write_table(table, namespace, status)


def register(commands: Any) -> None:
    parser = commands.add_parser(
        "cluster",
        help="cluster the items of triplets, or every axis of another tensor",
        description="Write CSV of item,cluster for triplets, and of axis,item,cluster for any other tensor.",
    )
    add = parser.add_argument
    add("input", metavar="INPUT", help="a store, or a file with --kind")
    add("-k", "--clusters", type=_counts, metavar="N", help="how many; for a matrix also one an axis, as in 3,auto")
    add("--proportions", type=_numbers, metavar="P,Q,...", help="triplets: the clusters' sizes (default: learned)")
    add("--method", choices=("barycenter", "ccot", "ccot-gw"), help="for a matrix (default: barycenter)")
    add_table_options(parser)
    add_running_options(parser)
    parser.set_defaults(run=_run)
