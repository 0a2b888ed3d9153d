"""How much of a source is in memory at a time, and the refusal of what cannot be cut that small."""

from bigott.errors import BudgetError

CELL_BYTES = 2**11
"""The budget for each cell of a batch, which leaves room for long ids and for the entries that a row expands to."""
LEAST_ROWS = 64
"""Shorter batches would take longer to hand on than to read."""
_SLIGHT = 2**21
"""Bytes that vanish beside what the libraries take, and so are allowed under any budget."""


def batch_bytes(budget: int) -> int:
    """One batch is read while another is tidied and numbered, which copies it several times."""
    return min(max(budget // 32, _SLIGHT // 8), 2**27)


def check_fits(work: str, size: int, budget: int, advice: str) -> None:
    if size > budget:
        raise BudgetError(
            f"{work} takes {size / 1e6:,.1f} MB, and the memory budget is {budget / 1e6:,.1f} MB. "
            f"Give a larger one with memory= (--memory), {advice}."
        )


def check_row(name: str, size: int, budget: int) -> None:
    """Refuse a row of `size` bytes, or one that takes as many to parse."""
    check_fits(f"Reading one row of {name}", size, max(budget, _SLIGHT), "or save fewer or shorter columns")
