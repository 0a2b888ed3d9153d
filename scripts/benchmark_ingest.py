"""Time the ingest of a CSV file of triplets beside pandas.read_csv with sparse.COO.

    python scripts/benchmark_ingest.py --rows 30000000 --items 10000 --memory 512MB

Each tool runs in a process of its own, after a warm-up on a small file, so that imports and compilation are not
timed and the peak memory is the tool's. The peer only builds the tensor in memory; bigott also writes the store.
"""

from __future__ import annotations

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

ROLES = ["anchor", "closer", "farther"]


def write_triplets(path: Path, rows: int, items: int, text_ids: bool) -> None:
    import pyarrow as pa
    from pyarrow import csv

    rng = np.random.default_rng(0)
    ids = pa.array([f"item{item}" if text_ids else str(item) for item in range(items)])
    schema = pa.schema(dict.fromkeys(ROLES, pa.string()))
    with csv.CSVWriter(path, schema, write_options=csv.WriteOptions(quoting_style="none")) as writer:
        for start in range(0, rows, 10**6):
            columns = rng.integers(items, size=(3, min(10**6, rows - start)))
            writer.write(pa.table([ids.take(column) for column in columns], schema=schema))


def with_bigott(path: Path, memory: str) -> int:
    from bigott.reading.files import ingest

    return ingest(path, path.with_suffix(".zarr"), kind="triplets", memory=memory, progress=False).nnz // 2


def with_pandas(path: Path, _: str) -> int:
    import pandas as pd
    import sparse

    codes, ids = pd.factorize(pd.read_csv(path).to_numpy().T.ravel(), sort=True)
    anchor, closer, farther = codes.reshape(3, -1)
    half = [anchor, np.minimum(closer, farther), np.maximum(closer, farther)]
    return sparse.COO(np.stack(half), np.sign(farther - closer), shape=(len(ids),) * 3, prune=True).nnz


def measure(tool: Callable[[Path, str], int], folder: Path, memory: str) -> tuple[int, float, float, float]:
    """Entries kept, seconds, processor seconds, and peak resident bytes."""
    tool(folder / "small.csv", memory)
    start, processor = time.perf_counter(), time.process_time()
    entries = tool(folder / "large.csv", memory)
    seconds, processor = time.perf_counter() - start, time.process_time() - processor
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return entries, seconds, processor, peak


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=30_000_000)
    parser.add_argument("--items", type=int, default=10_000)
    parser.add_argument("--memory", default="512MB", help="bigott's budget")
    parser.add_argument("--text-ids", action="store_true", help="ids such as item17 in place of 17")
    parser.add_argument("--no-peer", action="store_true", help="skip pandas, which needs memory for every row")
    options = parser.parse_args()
    tools = {"bigott": with_bigott} | ({} if options.no_peer else {"pandas + sparse.COO": with_pandas})
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        in_new_process(write_triplets, folder / "small.csv", 1000, 100, options.text_ids)
        in_new_process(write_triplets, folder / "large.csv", options.rows, options.items, options.text_ids)
        print(f"{options.rows:,} rows, {options.items:,} items, {(folder / 'large.csv').stat().st_size / 1e6:,.0f} MB")
        print(f"{'':20}{'entries':>14}{'seconds':>9}{'CPU s':>8}{'M rows/s':>10}{'peak MB':>9}")
        for label, tool in tools.items():
            entries, seconds, processor, peak = in_new_process(measure, tool, folder, options.memory)
            rate = options.rows / seconds / 1e6
            print(f"{label:20}{entries:14,}{seconds:9.2f}{processor:8.2f}{rate:10.2f}{peak / 1e6:9.0f}")


if __name__ == "__main__":
    main()
