"""`bigott demo`: the main job, from files to matches, on generated data."""

import argparse
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from bigott.errors import ProblemError, StoreError

_ITEMS = range(20, 10_001)


def _write_study(path: Path, rows: Any, prefix: str) -> None:
    import pandas as pd

    (prefix + pd.DataFrame(rows, columns=["anchor", "closer", "farther"]).astype(str)).to_csv(path, index=False)


def _demonstrate(folder: Path, items: int, seed: int) -> None:
    import bigott
    from bigott.datasets import triplet_studies

    studies, tensors = triplet_studies(items, seed=seed), []
    for lab, rows in ("a", studies.source), ("b", studies.target):
        file = folder / f"lab_{lab}.csv"
        _write_study(file, rows, lab)
        tensors.append(bigott.ingest(file, file.with_suffix(".zarr"), kind="triplets", progress=False))
        print(f"Wrote {len(rows):,} triplet answers about {items} items to {file.name}, and ingested them.", flush=True)
    print("Aligning. The first run also compiles the kernels.", flush=True)
    result = bigott.align(tensors[0], tensors[1], seed=seed)
    result.save(folder / "run.zarr")
    matches = result.plans["a"].matches()
    right = sum(
        target == f"b{studies.truth[int(source[1:])]}" for source, target in matches[["source", "target"]].to_numpy()
    )
    print(matches.head().to_string(index=False))
    print(f"Matched {right} of {items} items to their true partner.")


def _run(namespace: argparse.Namespace) -> None:
    if namespace.items not in _ITEMS or namespace.seed < 0:
        raise ProblemError(f"The demo takes {_ITEMS[0]} to {_ITEMS[-1]:,} items, and a seed of 0 or more.")
    with ExitStack() as stack:
        folder = Path(namespace.folder or stack.enter_context(tempfile.TemporaryDirectory()))
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise StoreError(f"{folder} is not empty. Give a new folder for the demo's files.")
        _demonstrate(folder, namespace.items, namespace.seed)


def register(commands: Any) -> None:
    summary = "write two triplet files, ingest and align them"
    parser = commands.add_parser("demo", help=summary, description=f"{summary.capitalize()}.")
    parser.add_argument("folder", nargs="?", metavar="FOLDER", help="keep the files here (default: keep nothing)")
    parser.add_argument("--items", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.set_defaults(run=_run)
