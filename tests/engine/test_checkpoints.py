import signal
import subprocess
import sys

import numpy as np
import pytest
from doors import interrupted_after

import bigott
from bigott.datasets import distance_pair, graph_pair
from bigott.engine import checkpoints
from bigott.storage.tensors import save_tensor
from bigott.tensors.convert import as_tensor

CASES = {
    "dense": (*distance_pair(25, noise=0.5)[:2], {"restarts": 1}),
    "sparse": (*graph_pair(150, noise=0.2)[:2], {"plans": "sparse", "restarts": 0}),
    "sparse steps": (*graph_pair(150, noise=0.2)[:2], {"plans": "sparse", "gradient": "sparse", "restarts": 0}),
    "partial": (*distance_pair(20, noise=0.5)[:2], {"mass": 0.7, "restarts": 0}),
    "sampled": (*distance_pair(20)[:2], {"gradient": "sampled", "loss": "absolute", "restarts": 0}),
}

# Dies at its n-th writing of a file or its n-th step, whichever of the two the count falls on.
DOOMED = """
import itertools, os, signal, sys
import bigott
from bigott.engine import checkpoints, loop
from bigott.storage.folders import Folder

source, target, checkpoint, fatal = sys.argv[1:]
count, checkpoints._OVERHEAD = itertools.count(), 10

def mortal(function):
    def call(*arguments):
        if next(count) == int(fatal):
            os.kill(os.getpid(), signal.SIGKILL)
        return function(*arguments)
    return call

Folder.write, loop.Run.advance = mortal(Folder.write), mortal(loop.Run.advance)
bigott.align(source, target, gradient="lowrank", rank=3, checkpoint=checkpoint, device="cpu")
"""


def assert_same(result, other):
    assert (result.value, result.status, result.records) == (other.value, other.status, other.records)
    np.testing.assert_array_equal(result.plans["a"].to_dense(), other.plans["a"].to_dense())
    np.testing.assert_array_equal(result.plans["a"].confidence, other.plans["a"].confidence)


@pytest.mark.parametrize("case", CASES)
def test_resuming_after_every_step_gives_the_unbroken_result(case, tmp_path):
    x, y, options = CASES[case]
    unbroken = bigott.align(x, y, "aa", **options)
    for _ in range(len(unbroken.records) + 100):
        with interrupted_after(1):
            result = bigott.align(x, y, "aa", checkpoint=tmp_path / "state", **options)
        if result.status != "interrupted":
            break
    assert_same(result, unbroken)


def test_a_checkpoint_moves_between_devices(tmp_path, device, monkeypatch):
    monkeypatch.setattr(checkpoints, "_OVERHEAD", 1e9)
    pair = distance_pair(30)
    for place in device, "cpu", device:
        with interrupted_after(2):
            result = bigott.align(*pair[:2], "aa", checkpoint=tmp_path / "state", device=place)
    assert len(result.records) == 5
    assert pair.accuracy(result.plans["a"].matching()) == 1


def test_a_driver_killed_at_random_moments_resumes(stores, tmp_path):
    checkpoint, rng = tmp_path / "state", np.random.default_rng(0)
    for fatal in rng.integers(8, 18, 3):
        process = subprocess.run([sys.executable, "-c", DOOMED, *stores[:2], checkpoint, str(fatal)], check=False)
        assert process.returncode == -signal.SIGKILL
    assert checkpoints.Checkpoint(checkpoint).budget
    options = {"gradient": "lowrank", "rank": 3, "device": "cpu"}
    assert_same(bigott.align(*stores[:2], checkpoint=checkpoint, **options), bigott.align(*stores[:2], **options))
    assert len(list(checkpoint.iterdir())) == 2


@pytest.mark.parametrize(
    ("change", "what"),
    [
        ({"target": np.eye(25)}, "data"),
        ({"loss": "absolute"}, "problem"),
        ({"mass": 0.5}, "problem"),
        ({"seed": 1}, "options"),
    ],
)
def test_a_checkpoint_of_another_run_is_refused(change, what, tmp_path):
    x, y, _ = CASES["dense"]
    run = {"source": x, "target": y, "axes": "aa", "checkpoint": tmp_path / "state"}
    first = bigott.align(**run)
    with pytest.raises(bigott.StoreError, match=f"differs from this one in its {what}"):
        bigott.align(**{**run, **change})
    assert_same(bigott.align(**run), first)


def test_another_store_is_never_taken_for_a_checkpoint(stores):
    with pytest.raises(bigott.StoreError, match="holds a tensor, not a checkpoint"):
        bigott.align(*stores[:2], checkpoint=stores.source)


def test_ctrl_c_keeps_the_plans_so_far(stores):
    with interrupted_after(4):
        result = bigott.align(*stores[:2], gradient="lowrank", rank=3)
    assert (result.status, len(result.records)) == ("interrupted", 3)
    assert stores.accuracy(result.plans["a"].matching()) > 0.2
    np.testing.assert_allclose(result.plans["a"].to_dense().sum(0), 1 / 120, rtol=1e-5)


@pytest.mark.parametrize("seed", [None, np.random.default_rng(0)])
def test_a_seed_that_was_drawn_is_kept(seed, tmp_path):
    x, y, _ = CASES["dense"]
    first, again = (bigott.align(x, y, "aa", seed=seed, checkpoint=tmp_path / "state") for _ in range(2))
    assert_same(first, again)


def test_a_run_that_reached_its_limit_goes_on(tmp_path):
    x, y, _ = CASES["dense"]
    with pytest.warns(bigott.ConvergenceWarning):
        bigott.align(x, y, "aa", max_iterations=3, checkpoint=tmp_path / "state")
    assert "resumed from" in str(bigott.explain(x, y, "aa", checkpoint=tmp_path / "state"))
    with interrupted_after(None) as taken:
        result = bigott.align(x, y, "aa", checkpoint=tmp_path / "state")
    assert taken[0] == "explore"
    assert_same(result, bigott.align(x, y, "aa"))


def test_explain_writes_no_checkpoint(tmp_path):
    x, y, _ = CASES["dense"]
    assert "kept in" in str(bigott.explain(x, y, "aa", checkpoint=tmp_path / "state", restarts=2, seed=None))
    assert not list(tmp_path.iterdir())


@pytest.mark.usefixtures("by_descent")
def test_a_checkpoint_at_a_stage_that_a_smaller_budget_lacks_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "_OVERHEAD", 1e9)
    pair = distance_pair(120, noise=0)
    x, y = (
        save_tensor(as_tensor(side), tmp_path / name, chunk_entries=500) for side, name in zip(pair, "xy", strict=False)
    )
    with interrupted_after(None) as stages:
        bigott.align(x, y, "aa")
    with interrupted_after(stages.index("polish")):
        bigott.align(x, y, "aa", checkpoint=tmp_path / "state")
    assert "polish" not in str(bigott.explain(x, y, "aa", memory="1MB"))
    result = bigott.align(x, y, "aa", checkpoint=tmp_path / "state", memory="1MB")
    assert pair.accuracy(result.plans["a"].matching()) == 1
