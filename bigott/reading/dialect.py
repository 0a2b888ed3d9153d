"""Delimited text to records, and the choice of the separator."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from bigott.errors import DataError
from bigott.reading.options import option

SPACES = " "
"""As a separator, any run of spaces and tabs."""
NUMBER = re.compile(r"[+-]?(\d+(\.\d*|,\d+)?|\.\d+)([eE][+-]?\d+)?")
_TRIAL_ROWS = 200
_NAMED = {"tab": "\t", r"\t": "\t", "space": SPACES}
_CLEAR_COMMENT = re.compile(r"[#%]([\s#%=*!-]|$)")


class Record(NamedTuple):
    line: int
    cells: list[str]
    marked: bool
    """Whether the line starts with # or %, yet may be data, as a hashtag is."""

    @property
    def filled(self) -> int:
        """The number of cells up to the last that holds something."""
        return next((place for place in range(len(self.cells), 0, -1) if self.cells[place - 1]), 0)


@dataclass
class Dialect:
    name: str
    """The file, for messages."""
    separator: str
    comment: str | None
    comments: int = 0
    """How many comment lines `records` has passed over."""

    def may_hold_comments(self, text: str) -> bool:
        marks = "#%" if self.comment is None else [self.comment] if self.comment else []
        return any(mark in text and re.search(rf"(?m)^[ \t]*{re.escape(mark)}", text) for mark in marks)

    def _is_comment(self, line: str) -> bool:
        if self.comment is None:
            return bool(_CLEAR_COMMENT.match(line))
        return bool(self.comment) and line.startswith(self.comment)

    def _reader(self, lines: Iterator[str], strict: bool = False) -> Iterator[list[str]]:
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=strict)

    def records(self, text: str, first_line: int) -> Iterator[Record]:
        """The rows of whole lines of text, trimmed, without blank rows and comments."""
        spaced = self.separator == SPACES
        lines = (text.replace("\t", " ") if spaced else text).split("\n")
        pending: list[tuple[int, str]] = []

        def feed() -> Iterator[str]:
            for number, line in enumerate(lines, first_line):
                if not pending and self._is_comment(line.lstrip(" \t")):
                    self.comments += 1
                    continue
                pending.append((number, (line.strip(" ") if spaced else line) + "\n"))
                yield pending[-1][1]

        try:
            for cells in self._reader(feed()):
                if len(pending) > 1:
                    # A stray quote would swallow the rows below it without a word.
                    next(self._reader((line for _, line in pending), strict=True))
                number, line = pending[0]
                pending.clear()
                if any(cells := [cell.strip() for cell in cells]):
                    yield Record(number, cells, self.comment is None and line.lstrip()[0] in "#%")
        except csv.Error as error:
            raise DataError(
                f"{self.name}, line {pending[0][0]}: a quote is not closed, or a cell is too long ({error})."
            ) from error


def usual_width(records: list[Record]) -> int:
    """The most common number of cells, with lone cells such as titles counting only if there is nothing else."""
    widths = Counter(len(record.cells) for record in records if len(record.cells) > 1)
    return widths.most_common(1)[0][0] if widths else 1


def given_separator(separator: str) -> str:
    separator = _NAMED.get(separator, separator)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise DataError(f"The separator {separator!r} cannot be used. Give one character, 'tab' or 'space'.")
    return separator


def _trial(dialect: Dialect, text: str) -> list[Record]:
    records = []
    try:
        for record in itertools.islice(dialect.records(text, 1), _TRIAL_ROWS):
            records.append(record)
    except DataError:  # Under the right separator, the error comes again with its true line.
        pass
    return [record for record in records if not record.marked] or records


def choose_separator(name: str, text: str, comment: str | None, ragged: bool) -> str:
    """The separator under which Python's csv module finds the most regular table."""
    trials = {mark: _trial(Dialect(name, mark, comment), text) for mark in f"\t;|,{SPACES}"}
    shares = {}
    for mark, records in trials.items():
        width = usual_width(records)
        regular = sum(len(record.cells) > 1 and (ragged or len(record.cells) == width) for record in records)
        shares[mark] = regular / max(len(records), 1)

    def cells(mark: str) -> Iterator[str]:
        return (cell for record in trials[mark] for cell in record.cells)

    for mark in f"\t;|{SPACES}":
        if shares[mark] >= max(shares[","], 0.5) and all(NUMBER.fullmatch(cell) for cell in cells(mark) if "," in cell):
            shares[","] = 0  # The commas are decimal marks.
    best = max("\t;|,", key=shares.__getitem__)
    if shares[best] < 0.5 and shares[best] < shares[SPACES]:
        return SPACES
    if best == "\t":
        mixed = usual_width(trials[SPACES]) > usual_width(trials[best]) and all(map(NUMBER.fullmatch, cells(SPACES)))
        return SPACES if mixed else best
    if len(rivals := [mark for mark in ";|," if shares[mark] == shares[best]]) > 1:
        raise DataError(f"{name} could be separated by {' or '.join(map(repr, rivals))}. Give {option('separator')}.")
    return best
