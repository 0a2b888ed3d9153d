"""What a job may use."""

from dataclasses import dataclass, replace
from typing import Any

from dask.system import CPU_COUNT

from bigott.errors import DeviceError, GpuFaultError
from bigott.execution.cluster import task_slots, workers_gpu_memory
from bigott.execution.memory import memory_budget
from bigott.kernels.readiness import gpu_memory

_GPU_SHARE = 0.8
"""The share of a GPU's free memory that a job may take. CuPy's pool and its libraries need the rest."""


@dataclass(frozen=True)
class Resources:
    budget: int
    workers: int = CPU_COUNT
    """How many tasks of a pass run at once."""
    client: Any = None
    threads: int | None = None
    """On a cluster, the most of those tasks in one process."""
    cards: tuple[int, int] = (0, 0)
    """The bytes to be had on the driver's GPU, and on each that runs passes. Without a cluster they are one GPU."""
    given: bool = False
    """Whether the caller set the budget. It then holds for a GPU's memory too."""

    @classmethod
    def of(cls, memory: int | str | None, client: Any = None) -> Resources:
        resources = cls(memory_budget(memory), given=memory is not None)
        if client is None:
            return resources
        slots = task_slots(client)
        return replace(resources, workers=len(slots), client=client, threads=max(slot.threads for slot in slots))

    @property
    def remote(self) -> bool:
        """Whether stored tensors are worked on in other processes, so that the driver loads none."""
        return self.client is not None

    @property
    def gpu(self) -> int:
        """The budget on the driver's GPU, or 0 if it uses none."""
        return self._within(self.cards[0])

    @property
    def workers_gpu(self) -> int:
        return self._within(self.cards[1])

    def _within(self, card: int) -> int:
        return min(card, self.budget) if self.given else card

    def with_budget(self, budget: int) -> Resources:
        return replace(self, budget=budget)

    def with_gpus(self) -> Resources:
        """On a cluster every worker must own a GPU, and the driver uses one if it has one."""
        if not self.remote:
            driver = workers = gpu_memory()
        else:
            driver, workers = 0, workers_gpu_memory(self.client)
            try:
                driver = gpu_memory()
            except GpuFaultError:
                raise
            except DeviceError:
                pass  # It has none.
        return replace(self, cards=(int(_GPU_SHARE * driver), int(_GPU_SHARE * workers)))

    def without_gpus(self) -> Resources:
        return replace(self, cards=(0, 0))
