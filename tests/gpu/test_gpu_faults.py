"""A GPU that was not asked for never costs a result."""

import sys

import numpy as np
import pytest
from doors import DOORS, interrupted_after, write_inputs
from simulator import arrays, faults, kernels

import bigott
from bigott.datasets import distance_pair, graph_pair
from bigott.engine import checkpoints
from bigott.kernels import readiness
from bigott.kernels.cuda import launch
from bigott.planning import devices

CHECK, PAIR = readiness.check, distance_pair(40)


@pytest.fixture
def eager(simulated, monkeypatch):
    """The default takes the GPU for any problem."""
    monkeypatch.setattr(devices, "_WORTH_A_GPU", 0)


def warned_once(call, match):
    with pytest.warns(bigott.DeviceWarning, match=match) as caught:
        outcome = call()
    assert len(caught) == 1
    return outcome


def matched(**options):
    return PAIR.accuracy(bigott.align(*PAIR[:2], "aa", restarts=0, **options).plans["a"].matching())


def arrays_made(call):
    with faults.failing_at(None) as count:
        call()
    return next(count)


def test_a_sound_gpu_passes_its_check(device):
    if device == "gpu":
        CHECK(sys.modules["cupy"])
    assert all(np.any(part) for _, parts in readiness._trials(gpu=False) for part in parts)


def too_old_for_the_compiler(patch):
    patch.setattr(kernels.RawModule, "get_function", faults.raising(faults.CompileException("invalid --gpu-arch")))
    return "CompileException: invalid --gpu-arch"


def without_cusparse(patch):
    patch.setattr(arrays.DeviceSparse, "__matmul__", faults.raising(ImportError("libcusparse.so.12: cannot open")))
    return "libcusparse"


def with_zeros_from_cublas(patch):
    patch.setattr(arrays.DeviceArray, "__matmul__", lambda a, b: 0 * np.matmul(a, b))
    return "cuBLAS"


def with_a_wrong_kernel(patch):
    code = launch.source()
    patch.setattr(launch, "source", lambda: code.replace("sum += product;", "sum -= product;"))
    return "the sparse route"


def with_an_old_cupy(patch):
    patch.setattr(sys.modules["cupy"], "__version__", "14.0.1")
    return "CuPy 14.1.0 or later, not 14.0.1"


@pytest.mark.parametrize(
    "spoil", [too_old_for_the_compiler, without_cusparse, with_zeros_from_cublas, with_a_wrong_kernel, with_an_old_cupy]
)
def test_a_gpu_that_fails_its_check_gets_no_work(spoil, eager, monkeypatch):
    monkeypatch.setattr(readiness, "check", CHECK)
    cause = spoil(monkeypatch)
    assert warned_once(matched, cause) == 1
    with pytest.raises(bigott.DeviceError, match=cause):
        matched(device="gpu")


@pytest.mark.parametrize("error", [None, faults.OutOfMemoryError("Out of memory allocating 6,400 bytes")])
@pytest.mark.parametrize("share", [0, 0.4, 0.7])
def test_a_solve_goes_on_from_its_last_state(share, error, eager):
    number = int(share * arrays_made(matched))
    with faults.failing_at(number, error), interrupted_after(None) as taken:
        assert warned_once(matched, "goes on on the CPU") == 1
    assert taken.count("start") == 1


@pytest.mark.parametrize("kept", [False, True])
def test_after_a_lasting_fault_a_solve_goes_back_to_its_checkpoint_or_its_start(kept, eager, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "_OVERHEAD", 1e9)
    with faults.failing_at(arrays_made(matched) // 2, lasting=True), interrupted_after(None) as taken:
        assert warned_once(lambda: matched(checkpoint=tmp_path / "state" if kept else None), "IllegalAddress") == 1
    assert taken.count("start") == (1 if kept else 2)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_inputs(tmp_path_factory.mktemp("doors"))


@pytest.mark.parametrize("door", DOORS)
def test_every_front_door_outlives_its_gpu(door, eager, folder, monkeypatch):
    monkeypatch.setattr("bigott.methods.clustering.triplets._MOST_STARTS", 2)
    unbroken = door(folder, device="cpu")
    if not (made := arrays_made(lambda: door(folder))):
        pytest.skip("Nothing of this job has a GPU form.")
    with faults.failing_at(made // 2):
        answer = warned_once(lambda: door(folder), "IllegalAddress")
    assert answer.status == "converged"
    for ours, theirs in zip(answer.labels, unbroken.labels, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_a_gpu_that_was_asked_for_fails_with_a_device_error(simulated):
    with faults.failing_at(50), pytest.raises(bigott.DeviceError, match="IllegalAddress"):
        matched(device="gpu")


@pytest.mark.parametrize("options", [{}, {"mass": 0.9}, {"unbalanced": 1.0, "finish": False}])
def test_a_users_loss_sees_only_numpys_arrays(options, device):
    seen = set()

    def loss(x, y):
        seen.update((type(x), type(y)))
        return np.minimum(abs(x - y), 0.8)

    for pair in graph_pair(30, degree=4), distance_pair(12):
        bigott.align(*pair[:2], "aa", loss=loss, device=device, restarts=0, **options)
    assert seen == {np.ndarray}
