"""Run the features beside their peers, or beside themselves on ten times the input."""

import os
import resource
import tempfile
import warnings
from typing import NamedTuple

from benchmarks.features import FEATURES
from benchmarks.measure import forget_peak, in_new_process, peak, resident, timed


class Run(NamedTuple):
    seconds: float
    megabytes: float
    """The peak above what the process held with the input in hand, or that of a command which it ran."""
    score: float | None

    def __str__(self):
        return f"{self.seconds:.3g} | {self.megabytes:.0f} | {'' if self.score is None else f'{self.score:.3g}'}"


def _runs(name, peer, sizes, seed, folder):
    """A first call on a small input leaves out imports and compilation."""
    feature, runs = FEATURES[name], []
    tool = feature.peers[peer] if peer else feature.ours
    warnings.simplefilter("ignore")
    os.chdir(tempfile.mkdtemp(dir=folder))
    tool(feature.make(feature.sizes[0], seed + 1))
    for size in sizes:
        data = feature.make(size, seed)
        forget_peak()
        before = resident()
        outcome, seconds = timed(lambda data=data: tool(data), patience=4)
        held = 1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss if "command" in name else peak() - before
        runs.append(Run(seconds, held / 1e6, feature.score(data, outcome)))
    return runs


def _peer_runs(*arguments):
    try:
        return _runs(*arguments)
    except (ImportError, ValueError) as error:
        return f"fails: {error} | | |"


def _chosen(words):
    return {name: feature for name, feature in FEATURES.items() if not words or any(word in name for word in words)}


def features(folder, seed, words):
    print("| feature | size | s | MB | score | peer | s | MB | score | speed-up |\n" + "|---" * 10 + "|")
    for name, feature in _chosen(words).items():
        ours, *theirs = (
            in_new_process(_peer_runs if peer else _runs, name, peer, feature.sizes, seed, os.path.abspath(folder))
            for peer in (None, *feature.peers)
        )
        for number, size in enumerate(feature.sizes):
            for peer, runs in zip(feature.peers, theirs, strict=True):
                other = (
                    runs
                    if isinstance(runs, str)
                    else f"{runs[number]} | {runs[number].seconds / ours[number].seconds:.1f}"
                )
                print(f"| {name} | {size:,} | {ours[number]} | {peer} | {other} |", flush=True)
    print()


def growth(folder, seed, words):
    print("| feature | sizes | time grows | memory grows |\n|---|---|---|---|")
    for name, feature in _chosen(words).items():
        sizes = round(feature.sizes[1] / 10 ** (1 / feature.power)), feature.sizes[1]
        less, more = in_new_process(_runs, name, None, sizes, seed, os.path.abspath(folder))
        memory = f"{less.megabytes:.0f} to {more.megabytes:.0f} MB"
        print(f"| {name} | {sizes[0]:,} to {sizes[1]:,} | {more.seconds / less.seconds:.1f}x | {memory} |", flush=True)
