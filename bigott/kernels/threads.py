"""Threads for kernels on the driver's own arrays, where a task may last well under a millisecond."""

import math
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import Any

import numpy as np
from dask.system import CPU_COUNT
from threadpoolctl import ThreadpoolController

GRAIN = 400_000
"""The least work, in array entries read, that pays for waking a thread."""
_PIECE = 500 * GRAIN
"""The most work in one call of a kernel, during which Ctrl-C has to wait."""

_NEVER = np.zeros(1, np.uint8)
_splitting = ContextVar("splitting", default=False)
_stop = ContextVar("stop", default=_NEVER)


def pool(purpose: str, size: int = CPU_COUNT) -> ThreadPoolExecutor:
    """Threads that last. Work that waits for other work needs a pool of another purpose."""
    return _pool(purpose, size, os.getpid())


@cache
def _pool(purpose: str, size: int, process: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child inherits a pool without its threads."""
    return ThreadPoolExecutor(size, thread_name_prefix=f"bigott-{purpose}")


@contextmanager
def stopping_together() -> Iterator[Callable[..., Any]]:
    """Gives a way to call functions in other threads, such that they stop if an error or Ctrl-C leaves this block."""
    outer, own = _stop.get(), _NEVER.copy()
    try:
        yield partial(_with, _stop, own if outer is _NEVER else outer)
    except BaseException:
        own[0] = 1
        raise


def stop_flag() -> np.ndarray:
    """For a kernel to poll: its one element is set when the work of this thread is no longer wanted."""
    return _stop.get()


def check_stop() -> None:
    if _stop.get()[0]:
        raise CancelledError


def _with[T](variable: ContextVar[Any], value: Any, function: Callable[..., T], *arguments: Any) -> T:
    token = variable.set(value)
    try:
        return function(*arguments)
    finally:
        variable.reset(token)


def in_one_thread[T](function: Callable[..., T], *arguments: Any) -> T:
    """Call a function that is itself one of several at work, so that it splits nothing further."""
    return _with(_splitting, True, function, *arguments)


def aside[T](function: Callable[[], T], work: float) -> T:
    """Call a kernel that cannot be cut into pieces. A long one runs in another thread, so that Ctrl-C reaches this."""
    if work < GRAIN or threading.current_thread() is not threading.main_thread():
        return function()
    with stopping_together() as call:
        return pool("rows").submit(call, function).result()


def over_rows[T](function: Callable[[slice], T], rows: int, work: float) -> list[T]:
    """Call `function` on consecutive slices of range(rows), in as many threads as `work` is worth."""
    threads = int(max(1, min(CPU_COUNT, rows, work // GRAIN)))
    if _splitting.get() or (threads == 1 and work < _PIECE):
        return [function(slice(0, rows))]
    count = min(rows, threads * math.ceil(work / (threads * _PIECE)))
    waiting, results = iter(range(count)), {}

    def take_pieces() -> None:
        for piece in waiting:
            check_stop()
            results[piece] = function(slice(rows * piece // count, rows * (piece + 1) // count))

    with stopping_together() as call:
        others = [pool("rows").submit(call, in_one_thread, take_pieces) for _ in range(threads - 1)]
        in_one_thread(take_pieces)
        for future in (future for future in others if not future.cancel()):
            future.result()
    return [results[piece] for piece in range(count)]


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
