import os
import shutil
import sys

import pytest
import simulator

from bigott import DeviceError
from bigott.kernels.cuda import launch


@pytest.fixture
def require():
    """Skips a test that lacks a tool, except in CI, where every tool must be there."""

    def check(present, what):
        if not present:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")

    return check


@pytest.fixture
def simulated(monkeypatch, require):
    require(shutil.which("g++") and sys.platform == "linux", "g++ for Linux")
    for name, module in simulator.modules().items():
        monkeypatch.setitem(sys.modules, name, module)
    monkeypatch.setattr(launch, "THREADS", 8)
    for log in simulator.arrays.UPLOADS, simulator.arrays.DOWNLOADS, simulator.kernels.LAUNCHES:
        log.clear()


@pytest.fixture(params=["cpu", "simulated", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request):
    """The `device` argument for the CPU, for a simulated GPU, and for a real one where there is one."""
    if request.param == "simulated":
        request.getfixturevalue("simulated")
    elif request.param == "gpu":
        try:
            launch.gpu_memory()
        except DeviceError:
            pytest.skip("no GPU")
    return "cpu" if request.param == "cpu" else "gpu"
