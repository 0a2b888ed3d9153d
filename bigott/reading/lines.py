"""A byte stream as blocks of whole lines."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import IO

import numpy as np

from bigott.errors import DataError
from bigott.reading.limits import check_row
from bigott.reading.options import MAX_LINE, Options, option

_HEAD = 2**15
"""Characters in the first block, from which the dialect and the header are told, whatever the budget."""
_LONGEST_QUOTE = 1000
"""Lines by which a block grows, at most, so as not to end inside quotes."""
_MOST_QUOTED = 2**20
"""Characters after which it stops growing. Python's csv module reads no cell of more than an eighth of that."""
_PARSED_BYTES = 100
"""What parsing takes for each cell of a line, besides its text."""


@dataclass(frozen=True)
class Block:
    text: str
    """Lines that each end in a line feed."""
    line: int
    """The number of the first, from 1."""

    @cached_property
    def data(self) -> bytes:
        return self.text.encode()

    @cached_property
    def lines(self) -> int:
        # Several times faster than str.count.
        return int(np.count_nonzero(np.frombuffer(self.data, np.uint8) == ord("\n")))

    def after(self, line: int) -> Block:
        """What follows the line with that number."""
        dropped = min(max(line + 1 - self.line, 0), self.lines)
        return Block(self.text.split("\n", dropped)[-1], self.line + dropped)


def _whole_lines(file: IO[str], size: int) -> str:
    parts = [file.read(size), file.readline(MAX_LINE + 1)]
    quotes = sum(part.count('"') for part in parts if '"' in part)
    grown = 0
    while quotes % 2 and parts[-1].endswith("\n") and len(parts) < _LONGEST_QUOTE and grown <= _MOST_QUOTED:
        parts.append(file.readline(MAX_LINE + 1))
        quotes, grown = quotes + parts[-1].count('"'), grown + len(parts[-1])
    text = "".join(parts)
    return text if not text or text.endswith("\n") else text + "\n"


def _check(name: str, block: Block, budget: int) -> None:
    text = block.text
    if len(text) - text.rfind("\n", 0, -1) - 2 > MAX_LINE:
        raise DataError(
            f"{name}, line {block.line + block.lines - 1}: longer than the limit of {MAX_LINE:,} characters."
        )
    if len(text) > max(budget // _PARSED_BYTES, 2 * _HEAD):
        # Blocks are cut far shorter than this, unless a line or a quote runs on.
        cells = max(map(text.count, ",;|\t \n"))
        check_row(f"{name}, at or before line {block.line + block.lines - 1},", _PARSED_BYTES * cells, budget)
    if "\0" in text:
        line = block.line + text.count("\n", 0, text.index("\0"))
        raise DataError(f"{name}, line {line}: a NUL character. If the file is text, give its {option('encoding')}.")


@contextmanager
def _decoded(stream: IO[bytes], encoding: str) -> Iterator[IO[str]]:
    try:
        file = io.TextIOWrapper(stream, encoding)
    except LookupError as error:
        raise DataError(f"There is no text encoding named {encoding!r}.") from error
    try:
        yield file
    finally:
        # The stream is for its owner to close, which may have happened already.
        with suppress(ValueError):
            file.detach()


def read_blocks(name: str, stream: IO[bytes], options: Options, budget: int) -> Iterator[Block]:
    """Decode a stream, with any kind of line end, from the first line that is not skipped."""
    encoding, skip = options.encoding or "utf-8", options.skip or 0
    size, line = _HEAD, 1
    try:
        with _decoded(stream, encoding) as file:
            while text := _whole_lines(file, size):
                block = Block(text.removeprefix("\ufeff"), line)
                line += block.lines
                if (block := block.after(skip) if skip >= block.line else block).text:
                    _check(name, block, budget)
                    yield block
                    # Python's csv module takes some fifty times the size of a block.
                    size = min(max(budget // 256, 2**12), 2**20)
    except UnicodeError as error:
        raise DataError(
            f"{name} is not {encoding} text, at or after line {line} ({error}). "
            f"Give its {option('encoding')}, such as cp1252 or utf-16."
        ) from error
