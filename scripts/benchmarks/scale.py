"""Stores of up to a billion entries: the time of a pass, a whole solve under a budget, and worker processes."""

import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

import bigott
from benchmarks.loops import cached_passes, lowrank_pass, seconds
from benchmarks.measure import in_new_process, peak, timed
from bigott.datasets import triplet_stores
from bigott.execution.passes import Passes

ITEMS, BUDGET = 5000, "3.5GB"


def _solve(folder):
    """The accuracy, seconds, peak bytes, and most passes over a store."""
    counts, run = {}, Passes.run

    def counted(self, jobs):
        for tensor, _ in jobs:
            counts[tensor] = counts.get(tensor, 0) + 1
        return run(self, jobs)

    Passes.run = counted
    result, time = timed(lambda: bigott.align(folder / "source", folder / "target", memory=BUDGET), most=1)
    return np.mean(result.plans["a"].matching() == np.load(folder / "truth.npy")), time, peak(), max(counts.values())


def _on_workers(folder, workers):
    from distributed import Client, LocalCluster

    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=workers, threads_per_worker=1, **addresses) as cluster, Client(cluster) as client:
        with tempfile.TemporaryDirectory() as scratch:
            small = triplet_stores(scratch, 200, 100_000, chunk_entries=2**14)
            bigott.align(small.source, small.target, client=client, gradient="lowrank")
        result, time = timed(
            lambda: bigott.align(folder / "source", folder / "target", memory=BUDGET, client=client), most=1
        )
    return np.mean(result.plans["a"].matching() == np.load(folder / "truth.npy")), time


def planted(folder, entries, seed):
    """The folder of a pair of stores, which is written unless an earlier run left it."""
    folder = Path(folder) / str(entries)
    if not (folder / "truth.npy").exists():
        truth = triplet_stores(folder, ITEMS, entries, seed=seed).truth
        np.save(folder / "truth.npy", truth)
    return folder


def run(folder, seed, largest):
    print(f"{ITEMS:,} items, memory={BUDGET}\n")
    print("| entries a store | a pass from disk, s | ns an entry | solve, s | passes | accuracy | peak GB |")
    print("|---|---|---|---|---|---|---|")
    for entries in largest // 100, largest // 10, largest:
        pair = planted(folder, entries, seed)
        tensor = bigott.open(pair / "source")
        stored, time = sum(tensor.chunk_sizes), seconds(lowrank_pass(tensor, Passes()))
        accuracy, solve, most, passes = in_new_process(_solve, pair)
        each_pass = f"{stored:,} | {time:.2f} | {1e9 * time / stored:.1f}"
        print(f"| {each_pass} | {solve:.0f} | {passes} | {accuracy:.3f} | {most / 1e9:.2f} |", flush=True)
    pair = planted(folder, largest // 10, seed)
    middle = bigott.open(pair / "source")
    with closing(cached_passes(middle)) as passes:
        share = seconds(lowrank_pass(middle, passes)) / seconds(lowrank_pass(middle, Passes()))
    print(f"\nOn the middle pair, a pass from disk runs at {share:.0%} of the rate from memory", flush=True)
    (_, one), (accuracy, two) = (_on_workers(pair, workers) for workers in (1, 2))
    print(f"Two worker processes: {two:.0f} s, accuracy {accuracy:.3f}, {one / two:.2f}x as fast as one")
