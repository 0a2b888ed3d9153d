import os
import shutil
import sys

import pytest
import simulator

import bigott
from bigott.datasets import triplet_studies
from bigott.kernels import readiness
from bigott.kernels.cuda import launch
from bigott.storage.tensors import save_tensor


@pytest.fixture
def require():
    """Skips a test that lacks a tool, except in CI, where every tool must be there."""

    def check(present, what):
        if not present:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")

    return check


@pytest.fixture
def by_descent(monkeypatch):
    """Exact copies are solved like any other data, for tests of the descent that need an optimum of exactly 0."""
    monkeypatch.setattr("bigott.methods.transport.method.may_be_copy", lambda setting: False)


@pytest.fixture
def simulated(monkeypatch, require):
    require(shutil.which("g++") and sys.platform == "linux", "g++ for Linux")
    for name, module in simulator.modules().items():
        monkeypatch.setitem(sys.modules, name, module)
    monkeypatch.setattr(launch, "THREADS", 8)
    monkeypatch.setattr(readiness, "check", lambda cupy: None)  # Each test has a new module, and would repeat it.
    for log in simulator.arrays.UPLOADS, simulator.arrays.DOWNLOADS, simulator.kernels.LAUNCHES:
        log.clear()


@pytest.fixture(params=["cpu", "simulated", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request):
    """The `device` argument for the CPU, for a simulated GPU, and for a real one where there is one."""
    if request.param == "simulated":
        request.getfixturevalue("simulated")
    elif request.param == "gpu":
        try:
            readiness.gpu_memory()
        except bigott.DeviceError:
            pytest.skip("no GPU")
    return "cpu" if request.param == "cpu" else "gpu"


@pytest.fixture(scope="session")
def stores(tmp_path_factory):
    """Two planted triplet studies of 120 items, each in seven chunks."""
    folder, pair = tmp_path_factory.mktemp("studies"), triplet_studies(120, shared=0.5)
    paths = [str(folder / name) for name in ("source", "target")]
    for rows, path in zip(pair[:2], paths, strict=True):
        save_tensor(bigott.from_triplets(rows), path, chunk_entries=2000)
    return pair._replace(source=paths[0], target=paths[1])
