"""The headers of a Parquet column's pages. Arrow allocates what they claim, and has no call that shows them."""

from collections.abc import Iterator
from typing import IO, Any, NamedTuple

# The numbers of types in Thrift's compact protocol, and of fields and enums in parquet.thrift.
_TRUE, _FALSE, _I16, _I32, _I64, _BINARY, _STRUCT = 1, 2, 4, 5, 6, 8, 12
_SIZE, _STORED_SIZE, _DATA, _DICTIONARY, _DATA_V2 = 2, 3, 5, 7, 8
_VALUES, _ENCODING, _ENCODING_V2 = 1, 2, 4
_ENCODINGS = {2: "codes", 7: "prefixes", 8: "codes"}


class Page(NamedTuple):
    holds: str
    """A "dictionary", "codes" into it, values that share "prefixes", or whole "values"."""
    size: int
    """Bytes once it is decompressed."""
    values: int


def _unsigned(stream: IO[bytes]) -> int:
    number = 0
    for shift in range(0, 70, 7):
        byte = ord(stream.read(1))
        number |= (byte & 127) << shift
        if byte < 128:
            break
    return number


def _signed(stream: IO[bytes]) -> int:
    zigzag = _unsigned(stream)
    return (zigzag >> 1) ^ -(zigzag & 1)


def _struct(stream: IO[bytes]) -> dict[int, Any]:
    """The integers and structs in a struct, by field."""
    fields: dict[int, Any] = {}
    field = 0
    while head := ord(stream.read(1)):
        step, kind = divmod(head, 16)
        field = field + step if step else _signed(stream)
        if kind == _STRUCT:
            fields[field] = _struct(stream)
        elif kind in (_I16, _I32, _I64):
            fields[field] = _signed(stream)
        elif kind == _BINARY:
            stream.seek(_unsigned(stream), 1)
        elif kind not in (_TRUE, _FALSE):
            raise ValueError(f"a field of type {kind}")
    return fields


def pages(stream: IO[bytes], chunk: Any) -> Iterator[Page]:
    """The pages of one column of one row group, given its metadata."""
    position, left = chunk.data_page_offset, chunk.num_values
    if chunk.has_dictionary_page and 0 < chunk.dictionary_page_offset < position:
        position = chunk.dictionary_page_offset
    while left > 0:
        try:
            stream.seek(position)
            header = _struct(stream)
            position, size = stream.tell() + max(header[_STORED_SIZE], 0), header[_SIZE]
            if _DICTIONARY in header:
                yield Page("dictionary", size, header[_DICTIONARY][_VALUES])
            elif data := header.get(_DATA) or header.get(_DATA_V2):
                left -= data[_VALUES]
                encoding = data[_ENCODING if _DATA in header else _ENCODING_V2]
                yield Page(_ENCODINGS.get(encoding, "values"), size, data[_VALUES])
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"column {chunk.path_in_schema!r} has a damaged page near byte {position:,}") from error
