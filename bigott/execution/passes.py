"""Passes over chunks, as Dask tasks: one task a worker, each looping over its own share of the chunks."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import dask.threaded
from dask.system import CPU_COUNT

from bigott.execution.shares import Allowance, Chunked, Share
from bigott.kernels.threads import GRAIN, check_stop, pool, stopping_together

type Job[T] = tuple[Chunked, Callable[[Share], T]]


def divided(tensor: Chunked, workers: int) -> list[range]:
    """The numbers of the chunks in each worker's share."""
    chunks = len(tensor.chunk_sizes)
    count = max(1, min(workers, chunks))
    return [range(chunks * part // count, chunks * (part + 1) // count) for part in range(count)]


class Passes:
    """Runs functions over tensors' chunks on Dask's threaded scheduler."""

    def __init__(self, workers: int = CPU_COUNT) -> None:
        self.workers = workers
        self._allowances: dict[Chunked, Allowance] = {}
        self._shares: dict[Chunked, list[Share]] = {}

    def allow(self, tensor: Chunked, size: int, on_gpu: int | None = None) -> None:
        """Let `size` bytes of a stored tensor's chunks stay in memory between passes, and `on_gpu` on the GPU.

        Kernels run on the GPU unless that is None.
        """
        self._allowances[tensor] = Allowance(size, on_gpu)

    def hand_over(self, tensor: Chunked, other: Chunked) -> None:
        """Give a tensor's room to another that stands in for it."""
        self._allowances[other] = self._allowances.pop(tensor, Allowance())

    def close(self) -> None:
        """Let go of the chunks that were kept."""
        self._shares.clear()

    def shares(self, tensor: Chunked) -> list[Share]:
        if tensor not in self._shares:
            parts = divided(tensor, self.workers)
            allowance = self._allowances.get(tensor, Allowance()).divided(len(parts))
            self._shares[tensor] = [Share(tensor, part, allowance) for part in parts]
        return self._shares[tensor]

    def run[T](self, jobs: Sequence[Job[T]]) -> list[list[T]]:
        """For each job, what its function returns on each share of its tensor, in the order of the chunks."""
        check_stop()
        calls = [[partial(function, share) for share in self.shares(tensor)] for tensor, function in jobs]
        if sum(sum(tensor.chunk_sizes) for tensor, _ in jobs) < GRAIN / 4:
            return [[call() for call in job] for job in calls]
        keys: Any = [[("pass", job, share) for share in range(len(calls[job]))] for job in range(len(calls))]
        with stopping_together() as call:
            graph = {key: (partial(call, calls[key[1]][key[2]]),) for job in keys for key in job}
            return [list(job) for job in dask.threaded.get(graph, keys, pool=pool("passes", self.workers))]
