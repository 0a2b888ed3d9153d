"""How a term's data and plans are held, and which routes it takes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

ROUTE_NAMES = {"dense": "dense exact", "sparse": "sparse exact", "lowrank": "low rank", "sampled": "sampled"}
EXACT = "dense", "sparse"


@dataclass(frozen=True)
class Strategy:
    form: str
    """How the tensors are held: "dense" arrays, "sparse" entries in memory, or "streamed" in chunks."""
    filled: bool
    """Whether the tensors have so few zeros that they count as dense."""
    dense_plans: bool
    soft: str
    """The route while plans are soft."""
    sharp: str | None
    """The exact route for the finish, or None if there is no finish."""
    rank: int
    samples: int
    block: int
    """How many entries of each side meet at a time when they are streamed."""
    cache: int
    """How many bytes of each streamed side stay in memory."""
    spare: int
    """Bytes that routes may use for their own work."""
    memory: int
    """Bytes for the tensors and the routes, without the plans."""
    step_time: float
    """Nominal seconds for one step on soft plans."""
    traffic: int
    """Bytes that one step sends to and from the workers of a cluster."""
    gpu: bool = False
    """Whether dense plans, gains and arrays are on the driver's GPU."""
    resident: int | None = None
    """How many bytes of each side's chunks stay on a worker's GPU, or None if passes run on CPUs."""
    gpu_memory: int = 0
    """Bytes on a GPU for the tensors and the routes, without the plans."""

    @classmethod
    def without_tensors(cls, dense_plans: bool, gpu: bool) -> Strategy:
        sizes = dict.fromkeys(("rank", "samples", "block", "cache", "spare", "memory", "traffic"), 0)
        routes: dict[str, Any] = {"form": "dense", "soft": "dense", "sharp": "dense", **sizes}
        return cls(filled=True, dense_plans=dense_plans, step_time=0.0, gpu=gpu, **routes)


def candidates_carried(order: int) -> int:
    """How many entries of each row of a soft sparse plan take part in gains, so that a fiber has 16 images or so."""
    return max(2, round(16 ** (1 / (order - 1))))
