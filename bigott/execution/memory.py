"""How much memory a job may use."""

from pathlib import Path

import psutil
from dask.utils import parse_bytes

from bigott.errors import ProblemError

DEFAULT_SHARE = 0.6
"""The share of free memory that a job takes when no budget is given."""

_CGROUP = Path("/sys/fs/cgroup")
# For cgroups 2 and 1: the limit, the statistics, and the statistic that counts memory the kernel cannot reclaim.
_CONTROLS = (
    ("memory.max", "memory.stat", "anon"),
    ("memory/memory.limit_in_bytes", "memory/memory.stat", "total_rss"),
)


def free_memory(cgroup: Path = _CGROUP) -> int:
    """Bytes that this process can still take, on the machine and within its container."""
    free = psutil.virtual_memory().available
    for limit_file, statistics_file, held in _CONTROLS:
        try:
            limit = int((cgroup / limit_file).read_text())
            statistics = dict(line.split() for line in (cgroup / statistics_file).read_text().splitlines())
        except OSError, ValueError:  # No such controller, or the limit reads "max".
            continue
        free = min(free, limit - int(statistics.get(held, 0)))
    return free


def memory_budget(memory: int | str | None) -> int:
    """The budget in bytes for a `memory=` argument such as "2GB"."""
    if memory is None:
        return int(DEFAULT_SHARE * free_memory())
    try:
        budget = parse_bytes(memory)
    except ValueError, AttributeError:
        budget = 0
    if budget <= 0:
        raise ProblemError(f"memory={memory!r} is not a size. Give a number of bytes, or text such as '2GB'.")
    return budget
