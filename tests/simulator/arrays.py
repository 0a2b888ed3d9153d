"""Arrays that, like CuPy's, never mix with NumPy's or turn into them unasked."""

import types

import numpy as np
import scipy.sparse

UPLOADS, DOWNLOADS = [], []
"""The shape of every array that was moved."""

# The NumPy functions that are forwarded. Each must exist in CuPy under the same name.
FUNCTIONS = {
    "asarray",
    "broadcast_arrays",
    "column_stack",
    "copyto",
    "flatnonzero",
    "hstack",
    "moveaxis",
    "ones_like",
    "searchsorted",
    "shape",
    "stack",
    "where",
}
ATTRIBUTES = {"T", "dtype", "nbytes", "ndim", "shape", "size"}
METHODS = {"all", "astype", "copy", "max", "mean", "min", "reshape", "sum", "swapaxes", "take", "transpose"}


def _inner(value):
    if isinstance(value, np.ndarray):
        raise TypeError("A NumPy array met an array on the device.")
    if isinstance(value, tuple | list):
        return type(value)(map(_inner, value))
    return value.held if isinstance(value, DeviceArray) else value


def _outer(value):
    if isinstance(value, tuple | list) and any(isinstance(each, np.ndarray) for each in value):
        return type(value)(map(_outer, value))
    return DeviceArray(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value


def _call(function, arguments, keywords):
    return _outer(function(*_inner(arguments), **{name: _inner(value) for name, value in keywords.items()}))


def asarray(array, dtype=None):
    if isinstance(array, DeviceArray):
        return DeviceArray(np.asarray(array.held, dtype))
    UPLOADS.append(np.shape(array))
    return DeviceArray(np.array(array, dtype))


class DeviceArray(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, held):
        self.held = held

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __array_ufunc__(self, function, method, *arguments, **keywords):
        return _call(getattr(function, method), arguments, keywords)

    def __array_function__(self, function, _, arguments, keywords):
        if function.__name__ not in FUNCTIONS:
            return NotImplemented
        return asarray(*arguments, **keywords) if function is np.asarray else _call(function, arguments, keywords)

    def __getattr__(self, name):
        if name in METHODS:
            return lambda *arguments, **keywords: _call(getattr(self.held, name), arguments, keywords)
        if name in ATTRIBUTES:
            return DeviceArray(self.held.T) if name == "T" else getattr(self.held, name)
        raise AttributeError(name)

    def __getitem__(self, index):
        return _outer(self.held[_inner(index)])

    def __setitem__(self, index, value):
        self.held[_inner(index)] = _inner(value)

    def __len__(self):
        return len(self.held)

    def __bool__(self):
        return bool(self.held)

    def __float__(self):
        return float(self.held)

    @property
    def data(self):
        return types.SimpleNamespace(ptr=self.held.ctypes.data)

    def get(self):
        DOWNLOADS.append(self.shape)
        return self.held.copy()

    def set(self, array, stream):
        assert (array.shape, array.dtype, stream.non_blocking) == (self.shape, self.dtype, True)
        UPLOADS.append(array.shape)
        self.held[...] = array


class DeviceSparse:
    def __init__(self, arrays, shape):
        self.held = scipy.sparse.csr_array(_inner(arrays), shape=shape)

    def __matmul__(self, other):
        """Only with a dense matrix: cuSPARSE's product of two sparse ones cannot be trusted on large ones."""
        assert isinstance(other, DeviceArray)
        return DeviceArray(np.asfortranarray(self.held @ other.held))  # As cuSPARSE returns it.
