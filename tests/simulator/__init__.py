"""A stand-in for CuPy that runs the CUDA kernels' own source on the host, and refuses silent transfers."""

import sys
import types

import numpy as np

from simulator import arrays, kernels


class Stream:
    def __init__(self, non_blocking=False):
        self.non_blocking = non_blocking

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def synchronize(self):
        pass


def _module(name, **members):
    module = types.ModuleType(name)
    vars(module).update(members)
    return module


def modules(free_bytes=2**32):
    """Everything of CuPy's that bigott may use, by module name."""
    runtime = _module("cupy.cuda.runtime", memGetInfo=lambda: (free_bytes, free_bytes), getDeviceCount=lambda: 1)
    device = types.SimpleNamespace(attributes={"MultiProcessorCount": 1})
    cuda = _module("cupy.cuda", runtime=runtime, Stream=Stream, get_current_stream=Stream, Device=lambda: device)
    cupy = _module(
        "cupy",
        __version__="14.1.0",
        cuda=cuda,
        ndarray=arrays.DeviceArray,
        RawModule=kernels.RawModule,
        asarray=arrays.asarray,
        ascontiguousarray=lambda array, dtype=None: arrays.DeviceArray(np.ascontiguousarray(array.held, dtype)),
        zeros=lambda shape, dtype: arrays.DeviceArray(np.zeros(shape, dtype)),
        ones=lambda shape: arrays.DeviceArray(np.ones(shape)),
        empty=lambda shape, dtype: arrays.DeviceArray(np.full(shape, 77, dtype)),
        get_default_memory_pool=lambda: types.SimpleNamespace(free_bytes=lambda: 0),
    )
    sparse = _module("cupyx.scipy.sparse", csr_matrix=arrays.DeviceSparse)
    scipy = _module("cupyx.scipy", sparse=sparse)
    cupyx = _module("cupyx", scipy=scipy, empty_pinned=np.empty)
    return {module.__name__: module for module in (cupy, cuda, runtime, cupyx, scipy, sparse)}


def install(threads=8):
    """For a worker process, which keeps it."""
    from bigott.kernels.cuda import launch

    sys.modules.update(modules())
    launch.THREADS = threads
