"""Whether a text table has a header, and where."""

import itertools
import re
from collections.abc import Collection
from dataclasses import dataclass

from bigott.errors import DataError
from bigott.reading.dialect import NUMBER, Record
from bigott.reading.options import option

_MOST_TITLE_ROWS = 20
_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+.*")


def plain(name: str) -> str:
    """A column's name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold()) or name


@dataclass(frozen=True)
class Names:
    """What a header would hold."""

    known: Collection[str]
    """Plain names that the kind gives a role to."""
    wanted: Collection[str]
    """Plain names that the user asked for."""


def _numeric(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell) or _DATE.fullmatch(cell))


def _recurs(row: Record, below: list[Record]) -> bool:
    cells = [cell for cell in row.cells if cell]
    later = {cell for record in below if record.cells != row.cells for cell in record.cells}
    return 2 * sum(cell in later for cell in cells) >= len(cells)


def _looks_like_data(row: Record, below: list[Record]) -> bool:
    """Numbers are not names, and a name does not come again as an id."""
    return any(map(_numeric, row.cells)) or _recurs(row, below)


def _is_named(row: Record, below: list[Record], names: Names) -> bool:
    cells = [plain(cell) for cell in row.cells if cell]
    if names.wanted:
        return set(names.wanted) <= set(cells)
    # A name such as a or node1 is as likely an id.
    known = sum(cell in names.known and len(cell) > 1 and cell.isalpha() for cell in cells)
    return known >= 2 and (known == len(cells) or not _looks_like_data(row, below))


def _tops_numbers(row: Record, below: list[Record]) -> bool:
    columns = ([other.cells[place] for other in below if place < other.filled] for place in range(row.filled))
    return any(column and 10 * sum(map(_numeric, column)) >= 9 * len(column) for column in columns)


def _undecided(name: str, row: Record) -> DataError:
    return DataError(
        f"{name}, line {row.line}: cannot tell whether {', '.join(row.cells)[:80]!r} is a header or data. "
        f"Give {option('header', True)} or {option('header', False)}."
    )


def _refuse_data_above(name: str, above: list[Record], header: Record, below: list[Record]) -> None:
    for row in above:
        if not row.marked and (all(map(_numeric, filter(None, row.cells))) or _recurs(row, below)):
            raise DataError(
                f"{name}: line {header.line} looks like a header, but line {row.line} like data. "
                f"Give {option('skip', header.line - 1)} or {option('header', False)}."
            )


def _likeliest(records: list[Record], width: int | None) -> int:
    """Where a header would be, going by the shape of the rows alone."""
    top = records[:_MOST_TITLE_ROWS]
    if width is not None:
        # pandas leaves the name of its index column empty.
        return next((place for place, row in enumerate(top) if all(row.cells[1:width]) and row.filled >= width), 0)
    words = len(list(itertools.takewhile(lambda row: not any(map(_numeric, row.cells)), top)))
    return words - 1 if words and _tops_numbers(top[words - 1], records[words:]) else 0


def find_header(name: str, records: list[Record], width: int | None, names: Names, header: bool | None) -> int | None:
    """The place of the header among the first records, or None. What comes before it is a title.

    `width` is None where rows may have any length.
    """
    if header is False:
        return None
    top = enumerate(records[:_MOST_TITLE_ROWS])
    named = next((place for place, row in top if _is_named(row, records[place + 1 :], names)), None)
    place = named if named is not None else _likeliest(records, width)
    row, below = records[place], records[place + 1 :]
    if not (header or names.wanted):
        if named is None and _looks_like_data(row, below):
            return None
        if _recurs(row, below) if named is not None else not _tops_numbers(row, below):
            raise _undecided(name, row)
    elif place and named is None and not names.wanted and _looks_like_data(row, below):
        raise DataError(
            f"{name}, line {row.line}: this is the first full row, and it looks like data. Give "
            f"{option('skip', row.line - 1)}, with {option('header', False)} unless it is the header."
        )
    _refuse_data_above(name, [above for above in records[:place] if above.filled > 1], row, below)
    return place
