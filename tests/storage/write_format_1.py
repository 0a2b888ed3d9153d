"""Writes format_1.zip, the stores of test_format_1.py. Run it with the commit ab6e30a on the path."""

import shutil
import tempfile
import warnings
from pathlib import Path

import numpy as np

import bigott
from bigott.datasets import graph_pair, triplet_studies

CHECKPOINTS = {
    "exploring": {"max_iterations": 2},
    "sparse": {"max_iterations": 2, "plans": "sparse"},
    "partial": {"max_iterations": 3, "mass": 0.9},
    "unbalanced": {"max_iterations": 3, "unbalanced": 1.0},
    "finished": {},
}


def write(folder):
    graphs, studies = graph_pair(40, noise=0), triplet_studies(12, shared=1, noise=0)
    sides = [bigott.save(graph, folder / name) for graph, name in zip(graphs, ("source", "target"), strict=False)]
    np.save(folder / "truth", graphs.truth)
    bigott.ingest([("oak", "elm", "007"), ("elm", "007", "oak")], folder / "answers", kind="triplets")
    for name, options in CHECKPOINTS.items():
        bigott.align(*sides, "aa", checkpoint=folder / name, memory="1GB", **options)
    results = {
        "vertex": bigott.align(*sides, "aa"),
        "soft": bigott.align(*sides, "aa", finish=False, mass=0.8),
        "studies": bigott.align_triplets(studies.source, studies.target),
    }
    for name, result in results.items():
        result.save(folder / name)
        np.savez(folder / name, plan=result.plans["a"].to_dense(), value=result.value, steps=len(result.records))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as temporary:
        write(Path(temporary))
        shutil.make_archive(str(Path(__file__).with_name("format_1")), "zip", temporary)
