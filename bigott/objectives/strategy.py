"""How a term's data and plans are held, and which routes it takes."""

from dataclasses import dataclass
from enum import Enum


class Form(Enum):
    """How tensors are held."""

    ARRAYS = "in memory as arrays"
    ENTRIES = "in memory as entries"
    STREAMED = "streamed in chunks"
    POINTS = "as coordinates, read in chunks"


@dataclass(frozen=True)
class Strategy:
    """The defaults are for a problem that has costs and no tensors."""

    dense_plans: bool
    form: Form = Form.ARRAYS
    filled: bool = True
    """Whether the tensors have so few zeros that they count as dense."""
    soft: str = "dense"
    """The route while plans are soft."""
    exact: bool = True
    """Whether that route is exact."""
    size: int = 0
    """Its rank, or its number of samples."""
    sharp: str | None = "dense"
    """The route for the finish, or None if there is no finish. Unless it is exact, a polish follows."""
    block: int = 0
    """How many entries of each side meet at a time when they are streamed."""
    cache: int = 0
    """How many bytes of each streamed side stay in memory."""
    spare: int = 0
    """Bytes that routes may use for their own work."""
    memory: int = 0
    """Bytes for the tensors and the routes, without the plans."""
    step_time: float = 0.0
    """Nominal seconds for one step on soft plans."""
    traffic: int = 0
    """Bytes that one step sends to and from the workers of a cluster."""
    gpu: bool = False
    """Whether dense plans, gains and arrays are on the driver's GPU."""
    resident: int | None = None
    """How many bytes of each side's chunks stay on a worker's GPU, or None if passes run on CPUs."""
    gpu_memory: int = 0
    """Bytes on a GPU for the tensors and the routes, without the plans."""


def candidates_carried(order: int) -> int:
    """How many entries of each row of a soft sparse plan take part in gains, so that a fiber has 16 images or so."""
    return max(2, round(16 ** (1 / (order - 1))))
