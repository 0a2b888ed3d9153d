"""Passes over chunks, as Dask tasks: one task a worker, each looping over its own share of the chunks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol, TypeVar

import dask.threaded
from dask.system import CPU_COUNT

from bigott.execution.threads import GRAIN

T = TypeVar("T")


class Chunked(Protocol):
    @property
    def chunk_sizes(self) -> tuple[int, ...]: ...

    @property
    def in_memory(self) -> bool: ...

    def chunk(self, number: int) -> Any: ...


@dataclass(eq=False)
class Share:
    """Some of a tensor's chunks. Those that fit in `allowance` bytes are kept after their first reading."""

    tensor: Chunked
    numbers: range
    allowance: int = 0
    kept: dict[int, Any] = field(default_factory=dict)
    abandoned: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        """A share that moves to another worker reads its chunks again."""
        return Share, (self.tensor, self.numbers, self.allowance)

    def __iter__(self) -> Iterator[Any]:
        if self.tensor.in_memory:
            yield from map(self.tensor.chunk, self.numbers)
            return
        with ThreadPoolExecutor(1) as reader:
            ahead = None
            for number in self.numbers:
                if self.abandoned:
                    return
                current, ahead = ahead, reader.submit(self._read, number)
                if current is not None:
                    yield current.result()
            if ahead is not None:
                yield ahead.result()

    def _read(self, number: int) -> Any:
        if number in self.kept:
            return self.kept[number]
        chunk = self.tensor.chunk(number)
        if (len(self.kept) + 1) * chunk.nbytes <= self.allowance and len(self.kept) == number - self.numbers[0]:
            self.kept[number] = chunk
        return chunk


Job = tuple[Chunked, Callable[[Share], T]]


def divided(tensor: Chunked, workers: int) -> list[range]:
    """The numbers of the chunks in each worker's share."""
    chunks = len(tensor.chunk_sizes)
    count = max(1, min(workers, chunks))
    return [range(chunks * part // count, chunks * (part + 1) // count) for part in range(count)]


class Passes:
    """Runs functions over tensors' chunks on Dask's threaded scheduler."""

    def __init__(self, workers: int = CPU_COUNT) -> None:
        self.workers = workers
        self._allowances: dict[Chunked, int] = {}
        self._shares: dict[Chunked, list[Share]] = {}

    def allow(self, tensor: Chunked, size: int) -> None:
        """Let `size` bytes of a stored tensor's chunks stay in memory between passes."""
        self._allowances[tensor] = size

    def close(self) -> None:
        """Let go of the chunks that were kept, and end any pass that is still running."""
        for share in (share for shares in self._shares.values() for share in shares):
            share.abandoned, share.kept = True, {}
        self._shares.clear()

    def shares(self, tensor: Chunked) -> list[Share]:
        if tensor not in self._shares:
            parts = divided(tensor, self.workers)
            self._shares[tensor] = [
                Share(tensor, part, self._allowances.get(tensor, 0) // len(parts)) for part in parts
            ]
        return self._shares[tensor]

    def run(self, jobs: Sequence[Job[T]]) -> list[list[T]]:
        """For each job, what its function returns on each share of its tensor, in the order of the chunks."""
        calls = [[partial(function, share) for share in self.shares(tensor)] for tensor, function in jobs]
        if sum(sum(tensor.chunk_sizes) for tensor, _ in jobs) < GRAIN / 4:
            return [[call() for call in job] for job in calls]
        keys: Any = [[("pass", job, share) for share in range(len(calls[job]))] for job in range(len(calls))]
        graph = {key: (calls[key[1]][key[2]],) for job in keys for key in job}
        try:
            return [list(job) for job in dask.threaded.get(graph, keys, num_workers=self.workers)]
        except BaseException:
            Passes.close(self)  # Or the other threads would work on through Ctrl-C.
            raise
