"""The ids seen on an axis, and the order that they end up in."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bigott.errors import DataError
from bigott.kernels.interning import PADDING, intern
from bigott.tensors.base import MAX_AXIS_LENGTH

_SLICE = 2**14
_ODDITY_LIMIT = 2**16
_NUMERAL = re.compile(r"[+-]?\d+(\.\d+)?(e[+-]?\d{1,3})?")


def natural_order(texts: pa.Array) -> np.ndarray:
    """The order that sorts ids: by value if all are whole numbers, and else by code point."""
    if not pc.all(pc.match_substring_regex(texts, r"^-?[0-9]{1,18}$")).as_py():
        return pc.sort_indices(texts).to_numpy()
    keys = pa.table({"value": texts.cast(pa.int64()), "text": texts})
    return pc.sort_indices(keys, [("value", "ascending"), ("text", "ascending")]).to_numpy()


def _gist(text: str) -> str | Decimal:
    """What is left of an id without the ways in which it may have been retyped."""
    text = unicodedata.normalize("NFKC", text).casefold().rstrip(".")
    return Decimal(text) if _NUMERAL.fullmatch(text) else text


def _with_room(array: np.ndarray, size: int) -> np.ndarray:
    """The array, or a longer copy, with room for `size` items and the kernel's padding."""
    if size + PADDING <= len(array):
        return array
    larger = np.zeros((size + size // 2) // 8 * 8 + 2 * PADDING, array.dtype)
    larger[: len(array)] = array
    return larger


class Vocabulary:
    """Gives each id a code as it first appears. `finish` then says where each code belongs."""

    def __init__(self) -> None:
        self._slots = np.zeros(1, np.int32)
        self._starts = np.zeros(1, np.int64)
        self._letters = np.zeros(1, np.uint8)
        self._integers = True
        self.count = 0

    @property
    def peak_bytes(self) -> int:
        """A bound on the memory that these ids take while they are collected, sorted and written."""
        return 3 * int(self._starts[self.count]) + 72 * self.count

    def _intern(self, offsets: np.ndarray, data: np.ndarray, count: int) -> np.ndarray:
        codes = np.empty(len(offsets) - 1, np.int32)
        self.count = intern(offsets, data, self._slots, self._starts, self._letters, count, codes)
        return codes

    def _reserve(self, ids: int, letters: int) -> None:
        if self.count + ids >= MAX_AXIS_LENGTH:
            raise DataError(f"An axis has too many distinct ids. The limit is {MAX_AXIS_LENGTH:,}.")
        self._letters = _with_room(self._letters, self._starts[self.count] + letters)
        self._starts = _with_room(self._starts, self.count + ids + 1)
        if 2 * (self.count + ids) > len(self._slots):
            self._slots = np.zeros(2 << (self.count + ids).bit_length(), np.int32)
            # Entering the known ids again fills the new table, and copies each onto itself.
            self._intern(self._starts[: self.count + 1], self._letters, 0)

    def encode(self, ids: pa.Array) -> np.ndarray:
        """The codes of text or integer ids, none of them null. The number 7 is the same id as the text "7"."""
        if not len(ids):
            return np.empty(0, np.int32)
        self._integers &= pa.types.is_integer(ids.type)
        texts = ids.cast(pa.large_string())
        _, offset_buffer, data = texts.buffers()
        offsets = np.frombuffer(offset_buffer, np.int64, len(texts) + 1, 8 * texts.offset)
        letters = np.frombuffer(data, np.uint8)[offsets[0] : offsets[-1]]
        self._reserve(len(texts), len(letters))
        return self._intern(offsets - offsets[0], _with_room(letters, len(letters)), self.count)

    def _texts(self) -> pa.Array:
        return pa.LargeStringArray.from_buffers(self.count, pa.py_buffer(self._starts), pa.py_buffer(self._letters))

    def oddities(self) -> Iterator[str]:
        """Notes on ids that may be slips, in a table of modest size."""
        texts = sorted(self._texts().to_pylist()) if self.count <= _ODDITY_LIMIT else []
        seen: dict[str | Decimal, str] = {}
        for text in texts:
            if (other := seen.setdefault(_gist(text), text)) != text:
                yield f"ids are kept as typed, so {other!r} and {text!r} are two items"
                break
        words = [text for text in texts if not text.lstrip("-").isdecimal()]
        if 0 < len(words) <= min(3, len(texts) // 4):
            yield f"most ids are whole numbers, but these are items too: {', '.join(map(repr, words))}"

    def finish(self) -> tuple[np.ndarray, np.ndarray]:
        """The sorted ids, which are integers if only integers were given, and the position of each code."""
        self._slots = np.zeros(1, np.int32)
        texts = self._texts()
        order = natural_order(texts)
        ranks = np.empty(self.count, np.int32)
        ranks[order] = np.arange(self.count, dtype=np.int32)
        integers = self._integers and pc.max(pc.binary_length(texts)).as_py() <= 18
        ids = np.empty(self.count, np.int64 if integers else np.dtypes.StringDType())
        for start in range(0, self.count, _SLICE):
            some = texts.take(order[start : start + _SLICE])
            ids[start : start + _SLICE] = (some.cast(pa.int64()) if integers else some).to_numpy(zero_copy_only=False)
        return ids, ranks
