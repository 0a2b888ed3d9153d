"""Passes on a dask.distributed cluster. Workers read their own chunks from the store, and keep them between passes."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import dask

from bigott.errors import DeviceError, failing_as
from bigott.execution.passes import Job, Passes, divided
from bigott.execution.shares import Allowance, Chunked, Share
from bigott.kernels.readiness import gpu_memory
from bigott.kernels.threads import in_one_thread

_WAIT_SECONDS = 30
_CACHE_SHARE = 0.2
"""The most that one tensor's chunks take of a worker's memory limit. Dask starts to spill at 0.6."""


class Slot(NamedTuple):
    """One thread of a worker."""

    address: str
    threads: int
    memory: int | None


def connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise DeviceError("A cluster needs dask.distributed. Install bigott with its `cluster` extra.") from error
    with failing_as(DeviceError, "reach a Dask scheduler at", address if "://" in address else f"tcp://{address}"):
        return Client(address, set_as_default=False, timeout=10)


def task_slots(client: Any) -> list[Slot]:
    if not hasattr(client, "wait_for_workers"):
        raise DeviceError(f"`client` must be a dask.distributed.Client, not {type(client).__name__}.")
    try:
        client.wait_for_workers(1, timeout=_WAIT_SECONDS)
        workers = client.scheduler_info(n_workers=-1)["workers"]
    except (OSError, RuntimeError, AttributeError) as error:
        raise DeviceError(f"The cluster has no worker to run on: {error}") from error
    slots = (Slot(address, worker["nthreads"], worker["memory_limit"]) for address, worker in sorted(workers.items()))
    return [slot for slot in slots for _ in range(slot.threads)]


def workers_gpu_memory(client: Any) -> int:
    """The least that any worker's GPU has free. It is an error if a worker has none."""
    answers = client.run(_gpu_memory_or_why_not)
    for address, answer in answers.items():
        if isinstance(answer, DeviceError):
            raise type(answer)(f"On the worker {address}: {answer}")
    return min(answers.values())


def _gpu_memory_or_why_not() -> int | DeviceError:
    try:
        return gpu_memory()
    except DeviceError as error:  # A worker would log it with a traceback, though most have no GPU.
        return error.with_traceback(None)


class ClusterPasses(Passes):
    """A tensor's shares are fixed at its first pass, so sums come out the same wherever a share is worked on.

    A share is the result of a task, so the scheduler makes it again if its worker dies, and frees it with the client.
    Tensors in memory stay with the driver.
    """

    def __init__(self, client: Any) -> None:
        super().__init__()
        self._client, self._slots = client, task_slots(client)
        self._remote: dict[Chunked, list[Any]] = {}

    def close(self) -> None:
        super().close()
        self._remote.clear()

    def _submit(self, slot: Slot, function: Callable[..., Any], *arguments: Any) -> Any:
        # Factors go inside tasks: unlike scattered data, those outlive a worker.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
            return self._client.submit(
                function, *arguments, workers=[slot.address], allow_other_workers=True, pure=False
            )

    def _remote_shares(self, tensor: Chunked) -> list[Any]:
        if tensor not in self._remote:
            allowance, shares = self._allowances.get(tensor, Allowance()), []
            for slot, numbers in zip(self._slots, divided(tensor, len(self._slots)), strict=False):
                size = min(allowance.host, int(_CACHE_SHARE * slot.memory)) if slot.memory else allowance.host
                shares.append(
                    self._submit(slot, Share, tensor, numbers, allowance._replace(host=size).divided(slot.threads))
                )
            self._remote[tensor] = shares
        return self._remote[tensor]

    def run[T](self, jobs: Sequence[Job[T]]) -> list[list[T]]:
        from distributed import KilledWorker

        stored = [(self._remote_shares(tensor), function) for tensor, function in jobs if not tensor.in_memory]
        # One task a thread, whatever the number of tensors, leaves none waiting for another worker to steal.
        futures = []
        for number, slot in enumerate(self._slots):
            if own := [(function, shares[number]) for shares, function in stored if number < len(shares)]:
                functions, shares = zip(*own, strict=True)
                futures.append(self._submit(slot, _Calls(functions), *shares))
        local = iter(super().run([job for job in jobs if job[0].in_memory]))
        try:
            parts = [iter(part) for part in self._client.gather(futures)]
        except KilledWorker as error:
            raise DeviceError(
                f"One task killed several workers. Lower `memory`, or read their logs: {error}"
            ) from error
        remote = iter([[next(part) for part in parts[: len(shares)]] for shares, _ in stored])
        return [next(local if tensor.in_memory else remote) for tensor, _ in jobs]


class _Calls:
    def __init__(self, functions: Sequence[Callable[[Share], Any]]) -> None:
        self.functions = functions

    def __call__(self, *shares: Share) -> list[Any]:
        return [in_one_thread(function, share) for function, share in zip(self.functions, shares, strict=True)]
