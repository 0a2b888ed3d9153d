"""Threads for kernels on the driver's own arrays, where a task may last well under a millisecond."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

import numpy as np
from dask.system import CPU_COUNT
from threadpoolctl import ThreadpoolController

T = TypeVar("T")

GRAIN = 400_000
"""The least work, in array entries read, that pays for waking a thread."""

_splitting = ContextVar("splitting", default=False)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child inherits a pool without its threads."""
    return ThreadPoolExecutor(CPU_COUNT, thread_name_prefix="bigott")


def in_one_thread(function: Callable[[Any], T], argument: Any) -> T:
    """Call a function that is itself one of several at work, so that it splits nothing further."""
    token = _splitting.set(True)
    try:
        return function(argument)
    finally:
        _splitting.reset(token)


def over_rows(function: Callable[[slice], T], rows: int, work: float) -> list[T]:
    """Call `function` on consecutive slices of range(rows), in as many threads as `work` is worth."""
    count = int(max(1, min(CPU_COUNT, rows, work // GRAIN)))
    if count == 1 or _splitting.get():
        return [function(slice(0, rows))]
    first, *others = (slice(rows * part // count, rows * (part + 1) // count) for part in range(count))
    futures = [_pool(os.getpid()).submit(in_one_thread, function, part) for part in others]
    try:
        return [in_one_thread(function, first), *(future.result() for future in futures)]
    finally:
        wait(futures)


def matmul(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """A matrix product in our own threads, or by cuBLAS."""
    rows, columns = left.shape[0], right.shape[1]
    work = rows * columns * left.shape[1] / 16
    if work < 2 * GRAIN or not isinstance(left, np.ndarray):
        return left @ right
    out = np.empty((rows, columns), np.result_type(left, right))
    if rows >= columns:
        over_rows(lambda part: np.matmul(left[part], right, out=out[part]), rows, work)
    else:
        over_rows(lambda part: np.matmul(left, right[:, part], out=out[:, part]), columns, work)
    return out


class _SerialBlas:
    """Holds BLAS to one thread while any solve runs: its idle threads spin, and take cores from our kernels."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._controller: ThreadpoolController | None = None
        self._limit: Any = None

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._controller = self._controller or ThreadpoolController()
                self._limit = self._controller.limit(limits=1, user_api="blas")
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._limit.restore_original_limits()


serial_blas = _SerialBlas()
