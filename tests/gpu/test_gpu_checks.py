"""The checks that need no GPU, each beside a planted bug that it must catch."""

import ctypes
import sys
from importlib import metadata

import numpy as np
import pytest
import simulator
import test_cuda_kernels
from simulator import arrays, kernels

import bigott
from bigott.datasets import distance_pair, graph_pair, triplet_studies
from bigott.kernels.cuda import launch
from bigott.kernels.placement import like, on_host
from bigott.plans.dense import DensePlan


@pytest.fixture
def nvrtc(require):
    """Compiles as CuPy does. Returns the machine code for sm_90, or None."""
    wheel = next(iter(metadata.distributions(name="nvidia-cuda-nvrtc")), None)
    require(wheel, "nvidia-cuda-nvrtc")
    files = {file.name.split(".")[0]: file.locate() for file in wheel.files if ".alt" not in file.name}
    ctypes.CDLL(files["libnvrtc-builtins"], ctypes.RTLD_GLOBAL)
    library = ctypes.CDLL(files["libnvrtc"])

    def build(code):
        program, size = ctypes.c_void_p(), ctypes.c_size_t()
        library.nvrtcCreateProgram(ctypes.byref(program), code.encode(), b"bigott.cu", 0, None, None)
        if library.nvrtcCompileProgram(program, 2, (ctypes.c_char_p * 2)(b"-arch=sm_90", b"--std=c++17")):
            return None
        library.nvrtcGetCUBINSize(program, ctypes.byref(size))
        binary = ctypes.create_string_buffer(size.value)
        library.nvrtcGetCUBIN(program, binary)
        return binary.raw

    return build


def test_every_kernel_compiles_for_sm_90(nvrtc):
    names, binary = kernels.kernel_names(launch.source()), nvrtc(launch.source())
    assert len(names) == 14
    assert all(f".text.{name}".encode() in binary for name in names)


def test_planted_host_only_code_does_not_compile(nvrtc):
    assert (
        nvrtc(
            launch.source().replace(
                "template <class T, class Join> __device__", "template <class T, class Join> __host__"
            )
        )
        is None
    )


@pytest.mark.parametrize(
    ("right", "wrong", "check"),
    [
        ("    T result = values[0];\n    __syncthreads();", "    T result = values[0];", "test_weigh"),
        (
            "scales[r] = i < n ? weights[i] / fmaxf(total, 1e-30f) : 0.0f;",
            "scales[r] = weights[i % n] / total;",
            "test_sinkhorn",
        ),
        ("long long samples,", "int samples,", "test_distances"),
    ],
)
def test_planted_kernel_bugs_are_caught(right, wrong, check, simulated, monkeypatch):
    code = launch.source()
    assert right in code
    monkeypatch.setattr(launch, "source", lambda: code.replace(right, wrong))
    with pytest.raises(AssertionError):
        getattr(test_cuda_kernels, check)(gpu=True)


def plans_that_cross(x, y, axes=None, **options):
    """How many matrices of the plan's size a solve downloads while it explores."""
    with pytest.warns(bigott.ConvergenceWarning):
        result = bigott.align(x, y, axes, device="gpu", max_iterations=3, **options)
    assert kernels.LAUNCHES.count("ascend") == 4
    # Stopping early hands the plan back, once.
    return arrays.DOWNLOADS.count(result.plans["a"].shape) - 1


@pytest.mark.parametrize("gradient", ["dense", "sparse", "lowrank", "sampled"])
def test_plans_stay_on_the_device(gradient, simulated):
    x, y, _ = graph_pair(90)
    assert plans_that_cross(x, y[:80, :80], "aa", gradient=gradient) == 0


def test_a_planted_silent_transfer_is_caught(simulated, monkeypatch):
    monkeypatch.setattr(DensePlan, "pull", lambda self, values: np.asarray(self.matrix) @ values)
    with pytest.raises(TypeError, match="Implicit conversion"):
        bigott.align(*distance_pair(70)[:2], "aa", gradient="lowrank", rank=4, device="gpu")


def test_a_planted_explicit_transfer_is_caught(simulated, monkeypatch):
    monkeypatch.setattr(DensePlan, "pull", lambda self, values: like(on_host(self.matrix) @ on_host(values), values))
    assert plans_that_cross(*distance_pair(70)[:2], "aa", gradient="lowrank", rank=4) > 0


def test_chunks_stay_on_the_device_while_they_fit_and_stream_otherwise(simulated, stores, monkeypatch):
    def uploads():
        arrays.UPLOADS.clear()
        result = bigott.align(*stores[:2], gradient="lowrank", rank=8, device="gpu", memory="4MB")
        assert stores.accuracy(result.plans["a"].matching()) == 1
        return arrays.UPLOADS.count((3, 2000))

    assert uploads() == sum(bigott.open(path).chunk_sizes.count(2000) for path in stores[:2])
    needed = bigott.explain(*stores[:2], gradient="lowrank", rank=8, device="gpu", memory="4MB").gpu_memory
    monkeypatch.setattr(sys.modules["cupy"].cuda.runtime, "memGetInfo", lambda: (needed, needed))
    assert uploads() > 20


def test_the_default_takes_a_gpu_only_for_large_problems(simulated):
    small, large = (np.eye(size) + 1 for size in (50, 3000))
    assert bigott.explain(small, small, "aa").gpu_memory == 0
    assert bigott.explain(large, large, "aa", device="cpu").gpu_memory == 0
    assert "GPU      plans and passes" in str(bigott.explain(large, large, "aa"))


def test_without_cupy_the_error_says_what_to_install_and_the_default_is_the_cpu(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    large = np.eye(3000) + 1
    assert bigott.explain(large, large, "aa").gpu_memory == 0
    with pytest.raises(bigott.DeviceError, match="`gpu` extra"):
        bigott.align(large, large, "aa", device="gpu")


def test_without_a_driver_the_error_says_so(simulated, monkeypatch):
    def refuse():
        raise RuntimeError("cudaErrorInsufficientDriver")

    monkeypatch.setattr(sys.modules["cupy"].cuda.runtime, "getDeviceCount", refuse)
    with pytest.raises(bigott.DeviceError, match="NVIDIA driver"):
        bigott.align(np.eye(3), np.eye(3), "aa", device="gpu")


def test_too_little_device_memory_is_named_with_the_sizes(simulated, monkeypatch):
    def exhausted(shape, dtype):
        raise MemoryError("Out of memory allocating 3,600 bytes")

    x, y, _ = distance_pair(30)
    monkeypatch.setattr(sys.modules["cupy"], "zeros", exhausted)
    with pytest.raises(bigott.BudgetError, match=r"3,600 bytes.*shape \(30, 30\)"):
        bigott.align(x, y, "aa", device="gpu")
    monkeypatch.setitem(sys.modules, "cupy", simulator.modules(free_bytes=20_000)["cupy"])
    with pytest.raises(bigott.BudgetError, match=r"GPU memory budget of 15\.62 kiB is too small for plans of 30 x 30"):
        bigott.align(x, y, "aa", device="gpu", plans="dense")


def test_explain_names_the_stages_that_stay_on_the_host(simulated):
    text = str(bigott.explain(*distance_pair(30)[:2], "aa", device="gpu"))
    assert "host     weigh, match: no GPU form" in text


def test_a_gpu_does_not_change_how_plans_are_held(simulated):
    graphs = graph_pair(5000)[:2]
    on_cpu, on_gpu = (bigott.explain(*graphs, "aa", device=device) for device in ("cpu", "gpu"))
    assert not on_cpu.strategies[0].dense_plans
    assert not on_gpu.strategies[0].dense_plans
    assert "the steps of sparse plans: no GPU form" in str(on_gpu)


def test_the_plain_solve_within_a_triplet_alignment_uses_the_gpu(simulated):
    pair = triplet_studies(40, shared=0.8, noise=0.5)
    assert pair.accuracy(bigott.align_triplets(*pair[:2], device="gpu").plans["a"].matching()) == 1
    assert "ascend" in kernels.LAUNCHES
