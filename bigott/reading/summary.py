"""What an ingest did."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Summary:
    """Counts that account for every row. `str` gives the text that the command prints."""

    rows: int = 0
    shape: tuple[int, ...] = ()
    entries: int = 0
    """Non-zero entries of the tensor, implied ones included."""
    repeats: int = 0
    """Entries that were added to an earlier one at the same place."""
    zeros: int = 0
    """Places whose values add up to zero, and so hold no entry."""
    tallies: Counter[str] = field(default_factory=Counter)
    """Rows and lines that got special treatment, such as ties."""
    notes: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def __str__(self) -> str:
        counts = {
            "rows read": f"{self.rows:,}",
            "items on each axis": " x ".join(f"{length:,}" for length in self.shape),
            "entries": f"{self.entries:,}",
            "repeats merged": f"{self.repeats:,}",
            **({"sums of zero, left out": f"{self.zeros:,}"} if self.zeros else {}),
            **{name: f"{count:,}" for name, count in sorted(self.tallies.items())},
        }
        return "\n".join([*(f"{name}: {count}" for name, count in counts.items()), *self.notes])
