"""The ways in which a real GPU fails."""

import itertools
from contextlib import contextmanager

import pytest

from simulator.arrays import DeviceArray


class CompileException(Exception):
    """No `RuntimeError`, like CuPy's."""

    __module__ = "cupy.cuda.compiler"


class CUDARuntimeError(RuntimeError):
    __module__ = "cupy_backends.cuda.api.runtime"


class OutOfMemoryError(MemoryError):
    __module__ = "cupy.cuda.memory"


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


@contextmanager
def failing_at(number, error=None, lasting=False):
    """Making the array with this number fails. After a `lasting` fault, so does every transfer. Gives a counter."""
    make, count = DeviceArray.__init__, itertools.count()
    error = error or CUDARuntimeError("cudaErrorIllegalAddress: an illegal memory access was encountered")

    def failing(self, held):
        if next(count) != number:
            return make(self, held)
        if lasting:
            patch.setattr(DeviceArray, "get", raising(error))
        raise error

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(DeviceArray, "__init__", failing)
        yield count
