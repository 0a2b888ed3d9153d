import functools
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, LocalCluster

import bigott
from bigott.cli import main
from bigott.storage.tensors import StoredTensor

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as own,
    ):
        yield own


def _spy(log, fatal):
    """In a worker: note each chunk that is read, and die on the one marked `fatal` unless another worker has."""
    plain = getattr(StoredTensor.chunk, "__wrapped__", StoredTensor.chunk)

    @functools.wraps(plain)
    def chunk(self, number):
        with open(log, "a") as file:
            print(os.path.basename(self.path), number, file=file)
        return plain(self, number)

    StoredTensor.chunk = chunk
    if fatal:
        from bigott.kernels.contraction import Contraction

        add, calls = Contraction.add, iter(range(10**6))

        def dying(self, *arguments):
            if next(calls) == fatal:
                Path(f"{log}.died").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            add(self, *arguments)

        Contraction.add = dying


@pytest.fixture(scope="module", autouse=True)
def _by_value():
    import cloudpickle

    cloudpickle.register_pickle_by_value(sys.modules[__name__])


@pytest.mark.parametrize("gradient", ["auto", "lowrank", "sampled", "sparse"])
def test_a_cluster_agrees_with_threads(client, stores, gradient):
    remote, local = (bigott.align(*stores[:2], gradient=gradient, client=each, device="cpu") for each in (client, None))
    assert stores.accuracy(remote.plans["a"].matching()) == stores.accuracy(local.plans["a"].matching()) == 1
    assert remote.value == pytest.approx(local.value)
    assert bigott.objective(*stores[:2], local, client=client) == pytest.approx(local.value)


def test_workers_read_each_chunk_once_and_release_it(client, stores, tmp_path):
    client.run(_spy, tmp_path / "log", 0)
    assert "traffic" in str(bigott.explain(*stores[:2], gradient="lowrank", client=client))
    bigott.align(*stores[:2], gradient="lowrank", client=client, device="cpu")
    reads = [line for line in (tmp_path / "log").read_text().splitlines() if line.startswith("source")]
    assert sorted(reads) == [f"source {number}" for number in range(len(bigott.open(stores.source).chunk_sizes))]
    for _ in range(100):
        if not (held := any(client.has_what().values())):
            break
        time.sleep(0.05)
    assert not held


def test_a_worker_killed_mid_step_changes_nothing(client, stores, tmp_path):
    options = {"gradient": "lowrank", "client": client, "device": "cpu"}
    unbroken = bigott.align(*stores[:2], **options)
    client.run(_spy, tmp_path / "log", 25, workers=list(client.nthreads())[:1])
    broken = bigott.align(*stores[:2], **options)
    assert (tmp_path / "log.died").exists()
    assert broken.records == unbroken.records
    np.testing.assert_array_equal(broken.plans["a"].to_dense(), unbroken.plans["a"].to_dense())
    client.wait_for_workers(2, timeout=60)


def test_tensors_in_memory_are_refused(client):
    with pytest.raises(bigott.ProblemError, match=r"bigott\.save"):
        bigott.align(np.eye(3), np.eye(3), "aa", client=client)


def test_a_damaged_chunk_is_named_through_a_worker(client, stores, tmp_path):
    bigott.save(stores.source, tmp_path / "copy")
    next((tmp_path / "copy").glob("*/values/c/0")).unlink()
    with pytest.raises(bigott.StoreError, match="values/c/0 is missing"):
        bigott.align(tmp_path / "copy", stores.target, client=client)


def _simulate_a_gpu(folder):
    sys.path.insert(0, folder)
    import simulator

    simulator.install()


def test_workers_that_own_a_gpu_use_it(client, stores, simulated):
    client.run(_simulate_a_gpu, str(Path(__file__).parents[1]))
    result = bigott.align(*stores[:2], gradient="lowrank", rank=8, client=client, device="gpu")
    assert stores.accuracy(result.plans["a"].matching()) == 1
    assert all(client.run(lambda: "contract" in sys.modules["simulator"].kernels.LAUNCHES).values())


def test_the_command_uses_a_scheduler_and_a_worker(stores, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    quiet = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"
    with ExitStack() as stack:
        for line in f"scheduler --port {port} {quiet}", f"worker 127.0.0.1:{port} --no-nanny --nthreads 2 {quiet}":
            process = subprocess.Popen([sys.executable, "-m", "dask", *line.split()], cwd=tmp_path)
            stack.callback(process.wait)
            stack.callback(process.kill)
        line = f"align {stores.source} {stores.target} --axes aaa --scheduler 127.0.0.1:{port} --out {tmp_path}/run"
        assert main(line.split()) == 0
    assert stores.accuracy(bigott.open(tmp_path / "run").plans["a"].matching()) == 1
