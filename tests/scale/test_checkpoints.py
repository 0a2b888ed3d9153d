import signal
import subprocess
import sys

import numpy as np
import pytest
from bigott.solvers import checkpoints

import bigott
from bigott.datasets import distance_pair, graph_pair
from bigott.methods.transport.method import Solver

CASES = {
    "dense": (*distance_pair(25, noise=0.5)[:2], {"restarts": 1}),
    "sparse": (*graph_pair(150, noise=0.2)[:2], {"plans": "sparse", "restarts": 0}),
    "partial": (*distance_pair(20, noise=0.5)[:2], {"mass": 0.7, "restarts": 0}),
    "sampled": (*distance_pair(20)[:2], {"gradient": "sampled", "loss": "absolute", "restarts": 0}),
}

# Dies at its n-th writing of a file or its n-th step, whichever of the two the count falls on.
DOOMED = """
import itertools, os, signal, sys
import bigott
from bigott.solvers import checkpoints, driver
from bigott.storage.folders import Folder

source, target, checkpoint, fatal = sys.argv[1:]
count, checkpoints._OVERHEAD = itertools.count(), 10

def mortal(function):
    def call(*arguments):
        if next(count) == int(fatal):
            os.kill(os.getpid(), signal.SIGKILL)
        return function(*arguments)
    return call

Folder.write, driver.Solver.step = mortal(Folder.write), mortal(driver.Solver.step)
bigott.align(source, target, gradient="lowrank", rank=3, checkpoint=checkpoint, device="cpu")
"""


def assert_same(result, other):
    assert (result.value, result.status, result.records) == (other.value, other.status, other.records)
    np.testing.assert_array_equal(result.plans["a"].to_dense(), other.plans["a"].to_dense())


def interrupt_after(steps, patch):
    step, count = Solver.step, iter(range(steps))

    def interrupted(self, state):
        if next(count, None) is None:
            raise KeyboardInterrupt
        return step(self, state)

    patch.setattr(Solver, "step", interrupted)


@pytest.mark.parametrize("case", CASES)
def test_resuming_after_every_step_gives_the_unbroken_result(case, tmp_path):
    x, y, options = CASES[case]
    unbroken = bigott.align(x, y, "aa", **options)
    for _ in range(len(unbroken.records) + 10):
        with pytest.MonkeyPatch.context() as patch:
            interrupt_after(1, patch)
            result = bigott.align(x, y, "aa", checkpoint=tmp_path / "state", **options)
        if result.status != "interrupted":
            break
    assert_same(result, unbroken)


def test_a_checkpoint_moves_between_devices(tmp_path, device):
    pair = distance_pair(30)
    for place in device, "cpu", device:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(checkpoints, "_OVERHEAD", 10)
            interrupt_after(2, patch)
            result = bigott.align(*pair[:2], "aa", checkpoint=tmp_path / "state", device=place)
    assert len(result.records) == 5
    assert pair.accuracy(result.plans["a"].matching()) == 1


def test_a_driver_killed_at_random_moments_resumes(stores, tmp_path):
    checkpoint, rng = tmp_path / "state", np.random.default_rng(0)
    for fatal in rng.integers(15, 35, 3):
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


def test_ctrl_c_keeps_the_plans_so_far(stores, monkeypatch):
    interrupt_after(4, monkeypatch)
    result = bigott.align(*stores[:2], gradient="lowrank", rank=3)
    assert (result.status, len(result.records)) == ("interrupted", 3)
    assert stores.accuracy(result.plans["a"].matching()) > 0.2
    np.testing.assert_allclose(result.plans["a"].to_dense().sum(0), 1 / 120, rtol=1e-5)
