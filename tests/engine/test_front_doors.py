"""How a job runs changes nothing of what it finds, through any front door."""

import inspect
import multiprocessing
import re
import sys

import numpy as np
import pytest
from distributed import Client, LocalCluster
from doors import DOORS, interrupted_after, write_inputs
from simulator import kernels

import bigott
from bigott.engine import checkpoints, together
from bigott.engine.runtime import RUNNING

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}

pytestmark = pytest.mark.filterwarnings("ignore:The fit was interrupted")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_inputs(tmp_path_factory.mktemp("doors"))


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "processes": False, "protocol": "tcp", **LOOPBACK}
    with LocalCluster(**options) as cluster, Client(cluster, set_as_default=False) as own:
        yield own


@pytest.fixture(autouse=True)
def few_climbs(monkeypatch):
    """On a cluster, each pass is a round trip."""
    monkeypatch.setattr("bigott.methods.clustering.triplets._MOST_STARTS", 2)


def steps_of(door, folder, **running):
    with interrupted_after(None) as taken:
        door(folder, **running)
    return taken


def resumed(door, folder, request):
    """Broken off again and again, in each of its stages, and then called once more when it has ended."""
    request.getfixturevalue("monkeypatch").setattr(checkpoints, "_OVERHEAD", 1e9)
    request.getfixturevalue("monkeypatch").setattr(together, "_SECONDS", 0)
    checkpoint, whole, taken = request.getfixturevalue("tmp_path") / "state", steps_of(door, folder), []
    for stop in sorted({whole.index(stage) + later for stage in whole for later in (0, 1)} - {0, len(whole)}):
        with interrupted_after(stop - len(taken)) as part:
            assert door(folder, checkpoint=checkpoint).status == "interrupted"
        taken += part
    assert taken + steps_of(door, folder, checkpoint=checkpoint) == whole
    assert steps_of(door, folder, checkpoint=checkpoint) == []
    return door(folder, checkpoint=checkpoint)


def interrupted(door, folder, request):
    """At the start of any stage there is an answer of the right shape, which keeps the work done."""
    whole, unbroken, agreement = steps_of(door, folder), door(folder), []
    for stop in sorted({whole.index(stage) for stage in whole} | {len(whole) - 1}):
        with interrupted_after(stop) as taken:
            answer = door(folder)
        assert (answer.status, len(taken)) == ("interrupted", stop)
        assert list(map(len, answer.labels)) == list(map(len, unbroken.labels))
        agreement.append(np.mean(np.concatenate(answer.labels) == np.concatenate(unbroken.labels)))
    assert agreement[-1] > max(0.5, agreement[0])
    return door(folder)


def on_a_cluster(door, folder, request):
    client = request.getfixturevalue("client")
    tasks = client.cluster.scheduler.n_tasks
    answer = door(folder, client=client, device="cpu")
    assert client.cluster.scheduler.n_tasks > tasks
    return answer


def on_a_gpu(door, folder, request):
    request.getfixturevalue("simulated")
    answer = door(folder, device="gpu")
    # These studies are matched by their geometry, which has no GPU form.
    assert sys.modules["simulator"].arrays.UPLOADS or kernels.LAUNCHES or door.__name__ == "align_triplets"
    return answer


def at_the_least_budget(door, folder, request):
    with pytest.raises(bigott.BudgetError, match="needs at least") as refusal:
        door(folder, memory=1000, device="cpu")
    return door(folder, memory=re.search(r"at least (.*)\. Raise", str(refusal.value))[1], device="cpu")


def with_a_bar(door, folder, request):
    capsys = request.getfixturevalue("capsys")
    door(folder, progress=False)
    assert not capsys.readouterr().err
    answer = door(folder, progress=True)
    assert " steps" in capsys.readouterr().err
    return answer


@pytest.mark.parametrize("way", [resumed, interrupted, on_a_cluster, on_a_gpu, at_the_least_budget, with_a_bar])
@pytest.mark.parametrize("door", DOORS)
def test_every_way_gives_the_unbroken_result(door, way, folder, request):
    unbroken, answer = door(folder), way(door, folder, request)
    assert answer.status == unbroken.status == "converged"
    for ours, theirs in zip(answer.labels, unbroken.labels, strict=True):
        np.testing.assert_array_equal(ours, theirs)
    for ours, theirs in zip(answer.numbers, unbroken.numbers, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0 if way is resumed else 1e-4, atol=0 if way is resumed else 1e-7)


@pytest.mark.parametrize("door", DOORS)
def test_a_checkpoint_of_another_door_is_refused(door, folder, tmp_path):
    DOORS[DOORS.index(door) - 1](folder, checkpoint=tmp_path / "state")
    with pytest.raises(bigott.StoreError, match="differs from this one in its method"):
        door(folder, checkpoint=tmp_path / "state")


def test_an_interrupted_estimator_warns(folder):
    with interrupted_after(3), pytest.warns(bigott.ConvergenceWarning, match="interrupted"):
        bigott.DomainAdaptation("aa").fit_predict(folder / "x", np.arange(24) % 3, folder / "y")


def test_every_door_takes_the_same_options():
    names = "align", "align_triplets", "barycenter", "TripletClustering", "CoClustering", "DomainAdaptation"
    for name in names:
        assert set(RUNNING) <= set(inspect.signature(getattr(bigott, name)).parameters)
    assert inspect.signature(bigott.explain).parameters == inspect.signature(bigott.align).parameters


def _solves():
    import dask.array

    x, y, _ = bigott.datasets.graph_pair(700, degree=100)
    points = dask.array.ones((40, 3), chunks=10).cumsum(0)
    return bigott.align(x, y, "aa").value, bigott.align(points, points + 1, "a:").value


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_solve_works_in_a_forked_child():
    in_parent = _solves()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(_solves).get(60) == in_parent
