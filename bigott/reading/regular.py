"""The fast way through a block of text: Arrow's parser, wherever it is sure to agree with `Dialect.records`."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from bigott.reading.cells import blanks, tidy
from bigott.reading.dialect import SPACES, Dialect
from bigott.reading.lines import Block


def _parse(data: bytes, separator: str, fields: int, columns: Sequence[int]) -> dict[int, pa.Array] | None:
    names = [str(column) for column in range(fields)]
    try:
        table = csv.read_csv(
            pa.py_buffer(data),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(delimiter=separator),
            csv.ConvertOptions(
                include_columns=[names[column] for column in columns],
                # Left to infer types, Arrow would read the id 007 as 7.
                column_types=dict.fromkeys(names, pa.large_string()),
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    batches = table.combine_chunks().to_batches()
    return dict(zip(columns, batches[0].columns, strict=True)) if len(table) else None


def _parse_spaced(data: bytes, fields: int, quoted: bool) -> dict[int, pa.Array] | None:
    """Arrow takes each space for a separator, so runs of them must go first. They show as empty cells."""
    data = data.replace(b"\t", b" ")
    parsed = _parse(data, SPACES, fields, range(fields))
    if parsed and all(pc.min(pc.binary_length(array)).as_py() for array in parsed.values()):
        return parsed
    if quoted:
        return None
    while b"  " in data:
        data = data.replace(b"  ", b" ")
    return _parse(data.replace(b" \n", b"\n").replace(b"\n ", b"\n").lstrip(b" "), SPACES, fields, range(fields))


def regular_columns(
    block: Block, dialect: Dialect, fields: int, width: int, columns: Sequence[int]
) -> list[pa.Array] | None:
    """Tidy columns of a block whose lines all have `fields` cells, with none filled past `width`. Otherwise None."""
    text, quoted, spare = block.text, '"' in block.text, range(width, fields)
    if fields < width or dialect.may_hold_comments(text):
        return None
    if dialect.separator == SPACES:
        parsed = _parse_spaced(block.data, fields, quoted)
    elif quoted and " " in text and ' "' in text:
        return None
    else:
        parsed = _parse(block.data, dialect.separator, fields, [*columns, *spare])
    if parsed is None or not all(blanks(parsed[column]).all() for column in spare):
        return None
    # A quote may be left open, which takes in the line end, or be closed only on a later line.
    if quoted and (len(parsed[columns[0]]) != block.lines or text.count('"') % 2):
        return None
    arrays = [tidy(parsed[column]) for column in columns]
    # An empty first cell may belong to a row of bare separators.
    return None if blanks(arrays[0]).any() else arrays
