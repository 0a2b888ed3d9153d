"""Sorting under a budget, and what is left when an ingest does not end well."""

import os
import signal
import subprocess
import sys
import time
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from ingest_support import cells
from pyarrow import csv

from bigott.cli import main
from bigott.errors import BudgetError, StoreError
from bigott.reading.files import ingest
from bigott.reading.vocabulary import Vocabulary
from bigott.storage.tensors import open_tensor
from bigott.tensors.sorting import sort_order


def write_rows(path, columns):
    csv.write_csv(
        pa.table(list(columns), names=list("ijkl")[: len(columns)]),
        path,
        csv.WriteOptions(include_header=False, quoting_style="none"),
    )


@pytest.mark.parametrize("arrange", ["shuffled", "sorted", "one hub"])
def test_merging_in_several_rounds_equals_counting(tmp_path, arrange):
    rows = np.random.default_rng(0).zipf(1.3, (30_000, 3)) % 300
    if arrange == "sorted":
        rows = rows[np.lexsort(rows.T[::-1])]
    if arrange == "one hub":
        rows[:, :2] = 1
    write_rows(tmp_path / "a.tns", rows.T)
    tensor = ingest(tmp_path / "a.tns", tmp_path / "a.zarr", values=False, memory="1MB")
    assert cells(tensor) == Counter(map(tuple, rows.astype(str).tolist()))


def test_a_shape_past_64_bits(tmp_path):
    rng = np.random.default_rng(0)
    rows = np.stack([rng.permutation(3000) for _ in range(6)], axis=1)[rng.integers(3000, size=12_000)]
    tensor = ingest(rows, tmp_path / "a.zarr", kind="entries", values=False, memory="3MB")
    assert np.prod(tensor.shape, dtype=float) > 2.0**64
    assert cells(tensor) == Counter(map(tuple, rows.astype(str).tolist()))


@pytest.mark.parametrize("lengths", [(5, 7), (2**31 - 1,) * 3, (2**20, 3, 2**30, 2**30, 2)])
def test_the_sort_is_stable_for_any_shape(lengths):
    rng = np.random.default_rng(0)
    rows = np.stack([rng.choice([0, 1, length - 1], 500) for length in lengths]).astype(np.int32)
    np.testing.assert_array_equal(sort_order(rows, lengths), np.lexsort(rows[::-1]))


def test_a_vocabulary_tells_apart_texts_of_any_length():
    rng = np.random.default_rng(0)
    texts = np.array(
        ["".join(rng.choice(["a", "é"], size)) + "x" * (size % 3 * 9) for size in rng.integers(1, 14, 3000)]
    )
    vocabulary = Vocabulary()
    codes = np.concatenate([vocabulary.encode(pa.array(texts)[start : start + 100]) for start in range(0, 3000, 100)])
    ids, ranks = vocabulary.finish()
    assert ids.tolist() == sorted(set(texts))
    assert ids[ranks[codes]].tolist() == texts.tolist()


def test_what_cannot_fit_is_refused(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).integers(300, size=(60_000, 2)))
    with pytest.raises(BudgetError, match="Give it a store"):
        ingest(frame, kind="edges", memory="1MB")
    with pytest.raises(BudgetError, match="distinct ids"):
        ingest(frame.reset_index(), tmp_path / "a.zarr", kind="edges", memory="1MB")
    assert not os.listdir(tmp_path)


PEAK = """
import re, sys
from pathlib import Path
from bigott.reading.files import ingest

def peak():
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])

small, source, store, memory = sys.argv[1:]
ingest(small, store, kind="edges")
before = peak()
tensor = ingest(source, store, kind="edges", columns="0,1,layer=2", header=False, memory=memory, overwrite=True)
print(peak() - before, tensor.nnz, tensor.shape[0])
"""


def peak_of_ingest(source, store, memory):
    small = store.with_suffix(".csv")
    small.write_text("1,2,3\n")
    done = subprocess.run(
        [sys.executable, "-c", PEAK, small, source, store, str(memory)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return map(int, done.stdout.split())


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Sorted in memory, these rows would take several times the largest budget below."""
    path = tmp_path_factory.mktemp("large") / "rows.csv"
    rows = np.random.default_rng(0).integers(1000, size=(3, 4_000_000))
    write_rows(path, rows)
    keys = np.sort(np.ravel_multi_index(rows, (1000,) * 3))
    return path, 1 + np.count_nonzero(np.diff(keys))


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize("megabytes", [32, 64, 128])
def test_peak_memory_stays_within_the_budget(tmp_path, large, megabytes):
    growth, entries, _ = peak_of_ingest(large[0], tmp_path / "a.zarr", megabytes * 10**6)
    assert entries == large[1]
    assert growth <= megabytes * 10**6


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_millions_of_text_ids_stay_within_the_budget(tmp_path):
    ids = pa.compute.binary_join_element_wise("user", pa.array(np.arange(2_000_000)).cast(pa.string()), "-")
    write_rows(tmp_path / "ids.csv", [ids[:1_000_000], ids[1_000_000:], np.zeros(1_000_000, int)])
    growth, entries, items = peak_of_ingest(tmp_path / "ids.csv", tmp_path / "a.zarr", 300 * 10**6)
    assert (entries, items) == (1_000_000, 2_000_000)
    assert growth <= 300 * 10**6
    assert open_tensor(tmp_path / "a.zarr").ids(0)[-1] == "user-999999"


def command(source, store, prelude=""):
    script = f"import sys; from bigott.cli import main; {prelude}sys.exit(main())"
    return [
        sys.executable,
        "-c",
        script,
        "ingest",
        source,
        store,
        "--kind",
        "triplets",
        "--memory",
        "16MB",
        "--overwrite",
    ]


def test_a_killed_ingest_leaves_the_old_store_and_the_next_run_cleans_up(tmp_path, large):
    store = tmp_path / "a.zarr"
    old = cells(ingest([(1, 2, 3)], store, kind="triplets"))
    with subprocess.Popen(command(large[0], store)) as process:
        while process.poll() is None and len(list(store.glob("*/values/c"))) < 2:
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert cells(open_tensor(store)) == old
    ingest([(4, 5, 6)], store, kind="triplets", overwrite=True)
    assert os.listdir(tmp_path) == ["a.zarr"]
    assert len(os.listdir(store)) == 2


def test_no_room_for_scratch_space_leaves_the_old_store(tmp_path, large):
    store = tmp_path / "a.zarr"
    old = cells(ingest([(1, 2, 3)], store, kind="triplets"))
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2**22, 2**22)); "
    done = subprocess.run(command(large[0], store, limit), capture_output=True, text=True)
    assert done.returncode == 1
    assert "scratch space" in done.stderr
    assert "Traceback" not in done.stderr
    assert (cells(open_tensor(store)), len(os.listdir(store))) == (old, 2)


def test_an_existing_store_is_refused_before_anything_is_read(tmp_path):
    ingest([(1, 2)], tmp_path / "a.zarr", kind="edges")
    with pytest.raises(StoreError, match="already exists"):
        ingest(tmp_path / "absent.csv", tmp_path / "a.zarr", kind="edges")


def test_the_command_joins_files_and_prints_a_summary(tmp_path, capsys):
    files = [tmp_path / "a.txt", tmp_path / "b.txt"]
    for file in files:
        file.write_text("7 1 2\n8 2 3\n")
    options = ["--kind", "edges", "--undirected", "--columns", "1,2,layer=0"]
    assert main(["ingest", *map(str, files), str(tmp_path / "a.zarr"), *options]) == 0
    assert "rows read: 4\nitems on each axis: 3 x 3 x 2\nentries: 4\nrepeats merged: 4\n" in capsys.readouterr().out
    assert open_tensor(tmp_path / "a.zarr").axes == "aab"
