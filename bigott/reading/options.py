"""How a source is to be read, and the limits on what is read."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from bigott.errors import DataError

KINDS = ("triplets", "odd-one-out", "most-central", "edges", "hyperedges", "ratings", "entries", "array")
CODINGS = ("boolean", "signed")

MAX_LINE = 2**22
"""Characters in a line of text."""
MAX_HYPEREDGE_ENTRIES = 2**27
"""Entries that one hyperedge may add: its size to the power of the order."""
MAX_CHOICES = 64
"""Items in one odd-one-out or most-central question."""

Column = str | int
Columns = str | Sequence[Column] | Mapping[str, Column | Sequence[Column]]

TEXT_OPTIONS = ("separator", "encoding", "header", "skip", "comment")


@dataclass(frozen=True)
class Options:
    """The reading options of `ingest`, which documents them. None means that an option was not given."""

    columns: Columns | None = None
    axes: str | None = None
    header: bool | None = None
    skip: int | None = None
    separator: str | None = None
    decimal: str | None = None
    comment: str | None = None
    encoding: str | None = None
    array: str | None = None
    values: bool | None = None
    coding: str | None = None
    directed: bool | None = None
    bin_width: float | str | None = None
    time_format: str | None = None
    order: int | None = None

    def __post_init__(self) -> None:
        for name, allowed in (("decimal", (".", ",")), ("coding", CODINGS)):
            if getattr(self, name) not in (None, *allowed):
                raise DataError(f"{name}={getattr(self, name)!r} is not one of {', '.join(map(repr, allowed))}.")
        if self.time_format is not None and "%" not in self.time_format:
            raise DataError(f"time_format={self.time_format!r} is not a strptime format, such as '%d/%m/%Y'.")
        if self.skip is not None and self.skip < 0:
            raise DataError(f"skip={self.skip} is negative. Give the number of lines to pass over.")

    def allow_only(self, allowed: Collection[str], subject: str) -> None:
        """Refuse an option that would have no effect."""
        for name in (field.name for field in dataclasses.fields(self)):
            if getattr(self, name) is not None and name not in allowed:
                raise DataError(f"The option {name} does not apply to {subject}. Leave it out.")


def option(name: str, value: object = ...) -> str:
    """An option as Python and the command line spell it, for messages."""
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        return f"{name}={value} (--{flag if value else f'no-{flag}'})"
    return f"{name}= (--{flag})" if value is ... else f"{name}={value!r} (--{flag} {value!r})"
