"""Time and peak memory of a call, in a process of its own."""

import multiprocessing
import re
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


def resident(field="VmRSS"):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def forget_peak():
    Path("/proc/self/clear_refs").write_text("5")


def peak():
    """The most that this process has held since `forget_peak`, in bytes."""
    return resident("VmHWM")


def timed(call, patience=2.0, most=7):
    """What a call returns, and its least time over as many runs as fit in `patience` seconds."""
    times = []
    while len(times) < most and sum(times) < patience:
        start = time.perf_counter()
        outcome = call()
        times.append(time.perf_counter() - start)
    return outcome, min(times)


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
