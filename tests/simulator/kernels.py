"""CUDA source, compiled for the host behind host.h."""

import ctypes
import re
import subprocess
import tempfile
import threading
from functools import cache
from pathlib import Path

import numpy as np

from simulator.arrays import DeviceArray

LAUNCHES = []
"""The name of every kernel that was started."""

_CODES = {"float32": "f", "float64": "d", "int32": "i", "int64": "x", "uint64": "y"}
_ONE_AT_A_TIME = threading.Lock()


def kernel_names(code):
    return re.findall(r"__global__ void (\w+)", code)


@cache
def _library(code):
    exports = "".join(f"EXPORT({name})\n" for name in kernel_names(code))
    with tempfile.TemporaryDirectory() as folder:
        header, library = Path(__file__).with_name("host.h"), f"{folder}/kernels.so"
        command = ["g++", "-std=c++17", "-O1", "-shared", "-fPIC", "-include", header, "-o", library, "-x", "c++", "-"]
        subprocess.run(command, input=code + exports, text=True, check=True)
        return ctypes.CDLL(library)


def _packed(argument):
    """The argument as CuPy passes it, and the C++ code for its type."""
    if isinstance(argument, DeviceArray):
        assert argument.held.flags.c_contiguous, "A kernel was given an array that is not contiguous."
        return np.array(argument.data.ptr, np.uint64), "P" + _CODES[argument.dtype.name]
    assert isinstance(argument, np.generic), f"A kernel was given {type(argument)}."
    return np.array(argument), _CODES[argument.dtype.name]


class RawModule:
    def __init__(self, code, options):
        self._library = _library(code)

    def get_function(self, name):
        signature = getattr(self._library, f"signature_{name}")
        signature.restype = ctypes.c_char_p

        def run(grid, block, arguments):
            values, codes = zip(*map(_packed, arguments), strict=True)
            pointers = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
            with _ONE_AT_A_TIME:
                assert list(codes) == signature().decode().replace("K", "").split(), f"{name} got other types."
                LAUNCHES.append(name)
                whole = getattr(self._library, f"launch_{name}")(*grid, *block, pointers)
            assert whole, f"The threads of {name} did not all reach a barrier."

        return run
