"""Compile the kernels, and start them."""

from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from bigott.kernels.placement import namespace

THREADS = 256
"""Threads in a block: a power of two, up to the kernels' MAX_THREADS."""
_BLOCKS_A_PROCESSOR = 4
_SOURCES = "block.cuh", "plans.cu", "entries.cu", "pricing.cu"


def source() -> str:
    return "".join(files(__package__).joinpath(name).read_text() for name in _SOURCES)


@cache
def _module(cupy: Any) -> Any:
    return cupy.RawModule(code=source(), options=("--std=c++17",))


def blocks(tasks: int) -> int:
    """How many blocks to start for tasks that they take in turn."""
    processors = namespace(True).cuda.Device().attributes["MultiProcessorCount"]
    return max(1, min(tasks, _BLOCKS_A_PROCESSOR * processors))


def launch(name: str, grid: int, *arguments: Any) -> None:
    """Arrays must be on the GPU and contiguous. A Python int goes as a long long, and a float as a float."""
    typed = [
        np.int64(each) if type(each) is int else np.float32(each) if type(each) is float else each for each in arguments
    ]
    _module(namespace(True)).get_function(name)((grid,), (THREADS,), tuple(typed))


def upload(array: Any, dtype: Any = np.float32) -> Any:
    """An array of either device as a contiguous one on the GPU."""
    cupy = namespace(True)
    return cupy.ascontiguousarray(cupy.asarray(array, dtype))


def zeros(shape: int | tuple[int, ...], dtype: Any = np.float32) -> Any:
    return namespace(True).zeros(shape, dtype)
