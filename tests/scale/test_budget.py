import subprocess
import sys

import numpy as np
import pytest

import bigott
from bigott.datasets import distance_pair, graph_pair, triplet_stores
from bigott.execution.memory import free_memory
from bigott.storage.tensors import save_tensor
from bigott.tensors.convert import as_tensor

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")

# The interpreter's own memory is what it holds after the same job on a small input.
PEAK = """
import re, sys
from pathlib import Path
import numpy as np
import bigott

def status(field):
    return 1024 * int(re.search(field + r":\\s*(\\d+)", Path("/proc/self/status").read_text())[1])

def job(folder, memory):
    options = {"memory": memory, "device": "cpu", **eval(sys.argv[3])}
    result = bigott.align(f"{folder}/source", f"{folder}/target", **options)
    if sys.argv[4] == "True":
        bigott.objective(f"{folder}/source", f"{folder}/target", result, options["axes"], memory=memory)
    return np.mean(result.plans["a"].matching() == np.load(f"{folder}/truth.npy"))

job(sys.argv[1] + "/small", "8MB")
Path("/proc/self/clear_refs").write_text("5")
before = status("VmRSS")
accuracy = job(sys.argv[1] + "/large", int(sys.argv[2]))
print(status("VmHWM") - before, accuracy)
"""


def peak_and_accuracy(folder, megabytes, objective=True, **options):
    command = [sys.executable, "-c", PEAK, folder, str(megabytes * 10**6), repr(options), str(objective)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    peak, accuracy = map(float, done.stdout.split())
    return peak / 1e6, accuracy


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    """In memory, the large pair's chunks alone take 160 MB."""
    folder = tmp_path_factory.mktemp("budget")
    for name, items, answers, chunk in ("small", 100, 20_000, 2**12), ("large", 600, 5_000_000, 2**16):
        truth = triplet_stores(folder / name, items, answers, chunk_entries=chunk).truth
        np.save(folder / name / "truth", truth)
    return folder


def stored(folder, small, large):
    for name, pair, chunk in ("small", small, 2**12), ("large", large, 2**15):
        for side, array in zip(("source", "target"), pair, strict=False):
            save_tensor(as_tensor(array), folder / name / side, chunk_entries=chunk)
        np.save(folder / name / "truth", pair.truth)
    return folder


@pytest.mark.parametrize(("megabytes", "gradient"), [(40, "auto"), (80, "auto"), (160, "auto"), (120, "sampled")])
def test_triplet_stores_align_within_the_budget(studies, megabytes, gradient):
    peak, accuracy = peak_and_accuracy(studies, megabytes, objective=False, axes="aaa", gradient=gradient)
    assert peak <= megabytes
    assert accuracy > 0.99


def test_graphs_that_do_not_fit_take_the_sparse_route_within_the_budget(tmp_path):
    peak, accuracy = peak_and_accuracy(stored(tmp_path, graph_pair(600, 30), graph_pair(2000, 60)), 24, axes="aa")
    assert peak <= 24
    assert accuracy > 0.99


@pytest.mark.parametrize("megabytes", [50, 150])
def test_dense_matrices_align_within_the_budget(tmp_path, megabytes):
    folder = stored(tmp_path, distance_pair(300), distance_pair(1200, noise=0.002))
    peak, accuracy = peak_and_accuracy(folder, megabytes, axes="aa")
    assert peak <= megabytes
    assert accuracy > 0.99


def test_explain_reads_no_chunk(studies, monkeypatch):
    monkeypatch.delattr(bigott.Tensor, "chunks")
    monkeypatch.setattr(type(bigott.open(studies / "large/source")), "chunk", None)
    explanation = bigott.explain(studies / "large/source", studies / "large/target", memory="80MB", device="cpu")
    assert (explanation.route, explanation.memory <= 80e6) == ("lowrank", True)
    assert "streamed in chunks" in str(explanation)


def test_the_default_budget_heeds_a_container(tmp_path):
    (tmp_path / "memory.max").write_text("300000000\n")
    (tmp_path / "memory.stat").write_text("anon 100000000\nfile 150000000\n")
    assert free_memory(tmp_path) == 200_000_000
