"""A batch of rows, and its cells as ids, numbers or times. A cell that is none of these is named by its place."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bigott.errors import DataError
from bigott.reading.options import option

_GROUPED = {".": r"^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$", ",": r"^[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?$"}
_SPACE = "[ \u00a0\u202f]"
_SPACE_GROUPED = rf"^[+-]?[1-9]\d{{0,2}}({_SPACE}\d{{3}})+([.,]\d*)?$"
_ZONED = r":\d\d(\.\d+)?(Z|[+-]\d\d(:?\d\d)?)$"
_NOT_A_NUMBER = f"is not a number. If the column holds something else, say which is which with {option('columns')}"
_NOT_A_TIME = f"is not a time such as 2024-01-31 13:45:00. Give a {option('time_format')} such as '%d/%m/%Y %H:%M'"


def flags(mask: pa.Array) -> np.ndarray:
    return mask.to_numpy(zero_copy_only=False)


def is_text(array: pa.Array) -> bool:
    return pa.types.is_string(array.type) or pa.types.is_large_string(array.type)


def tidy(array: pa.Array) -> pa.Array:
    """Text without padding and with accents composed, as one system saves them and another does not."""
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if not is_text(array) or array.buffers()[2] is None:
        return array
    letters = np.frombuffer(array.buffers()[2], np.int8)
    if (lowest := letters.min(initial=127)) >= 0:  # Bytes outside ASCII are negative.
        return array if lowest > ord(" ") else pc.ascii_trim_whitespace(array)
    distinct = array.dictionary_encode()
    texts = [unicodedata.normalize("NFC", text.strip().lstrip("\ufeff")) for text in distinct.dictionary.to_pylist()]
    return pa.array(texts, array.type).take(distinct.indices)


def blanks(array: pa.Array) -> np.ndarray:
    """Which cells of a tidy column hold nothing."""
    if is_text(array):
        return pc.binary_length(array).fill_null(0).to_numpy() == 0
    return flags(array.is_null(nan_is_null=True))


@dataclass(frozen=True)
class Cells:
    """One tidy column of a batch."""

    array: pa.Array
    name: str
    where: Callable[[int], str]
    """The file and line of a row."""

    def error(self, row: int, fault: str) -> DataError:
        return DataError(f"{self.where(row)}: {str(self.array[row])[:80]!r} in column {self.name} {fault}.")

    def refuse(self, faulty: np.ndarray, fault: str) -> None:
        if faulty.any():
            raise self.error(int(faulty.argmax()), fault)

    def filled(self) -> pa.Array:
        if (empty := blanks(self.array)).any():
            raise DataError(f"{self.where(int(empty.argmax()))}: column {self.name} is empty. Fill or remove the row.")
        return self.array

    def cast(self, array: pa.Array, to: pa.DataType, fault: str) -> pa.Array:
        try:
            return array.cast(to, safe=False)
        except pa.ArrowInvalid, pa.ArrowNotImplementedError:
            low, high = 0, len(array)
        # Arrow does not say which cell it failed on.
        while high - low > 1:
            middle = (low + high) // 2
            try:
                array[low:middle].cast(to, safe=False)
                low = middle
            except pa.ArrowInvalid, pa.ArrowNotImplementedError:
                high = middle
        raise self.error(low, fault)

    def ids(self) -> pa.Array:
        array = self.filled()
        if pa.types.is_floating(array.type) and pc.all(pc.equal(pc.floor(array), array)).as_py():
            self.refuse(np.abs(array.to_numpy()) >= 2.0**53, "is too large to be exact as a float. Save ids as text")
            return array.cast(pa.int64())
        if pa.types.is_integer(array.type) or is_text(array):
            return array
        return tidy(self.cast(array, pa.large_string(), "cannot be an id"))


def _any(mask: pa.Array) -> bool:
    return bool(pc.any(mask).as_py())


def _plainly_written(texts: pa.Array) -> pa.Array:
    """Numbers without the minus sign and the spaces between thousands that some locales write."""
    if np.frombuffer(texts.buffers()[2], np.int8).min() > ord(" "):
        return texts
    texts = pc.replace_substring(texts, "\N{MINUS SIGN}", "-")
    grouped = pc.match_substring_regex(texts, _SPACE_GROUPED)
    return pc.if_else(grouped, pc.replace_substring_regex(texts, _SPACE, ""), texts)


class Numbers:
    """Reads columns of numbers, and holds each file to one decimal mark.

    `doubt_points` is for files from places where 1.234 is as likely a thousand and more.
    """

    def __init__(self, decimal: str | None, doubt_points: bool = False) -> None:
        self._certain = self._mark = decimal
        self._doubt_points = doubt_points

    def _settle_mark(self, cells: Cells) -> None:
        holds = {mark: pc.match_substring(cells.array, mark) for mark in ",."}
        both = cells.array.filter(pc.and_(holds[","], holds["."]))
        if len(both):
            self._certain = self._mark = max(",.", key=both[0].as_py().rfind)
        elif _any(holds[","]) or _any(holds["."]):
            mark, other = (",", ".") if _any(holds[","]) else (".", ",")
            if mark == "," or self._doubt_points:
                plain = pc.and_not(holds[mark], pc.match_substring_regex(cells.array, _GROUPED[other]))
                choices = f"{option('decimal', ',')} or {option('decimal', '.')}"
                fault = f"may hold a decimal mark or a thousands separator. Give {choices}"
                cells.refuse(flags(holds[mark]) & (not _any(plain)), fault)
            self._mark = mark

    def _with_points(self, cells: Cells) -> pa.Array:
        texts = _plainly_written(cells.array)
        if self._mark is None:
            self._settle_mark(cells)
        other = "." if self._mark == "," else ","
        if self._mark and _any(foreign := pc.match_substring(texts, other)):
            if self._certain:
                foreign = pc.and_not(foreign, pc.match_substring_regex(texts, _GROUPED[self._certain]))
            advice = f"Use one mark, and give {option('decimal')} if the other separates thousands"
            cells.refuse(flags(foreign), f"is not a number with the decimal mark {self._mark!r}. {advice}")
            texts = pc.replace_substring(texts, other, "")
        return pc.replace_substring(texts, ",", ".") if self._mark == "," else texts

    def __call__(self, cells: Cells, fault: str = _NOT_A_NUMBER) -> np.ndarray:
        array = self._with_points(cells) if is_text(cells.filled()) else cells.array
        numbers = cells.cast(array, pa.float64(), fault).to_numpy()
        cells.refuse(~np.isfinite(numbers), "is not a finite number")
        return numbers


def is_dated(cells: Cells) -> bool:
    """Whether a column of times holds dates, as opposed to plain numbers."""
    if is_text(cells.filled()):
        return pc.match_substring_regex(cells.array[:1], r"^\d+[-/ ]|^\d+\.\d+\.|^[A-Za-z]")[0].as_py()
    return pa.types.is_timestamp(cells.array.type) or pa.types.is_date(cells.array.type)


def _formatted_seconds(cells: Cells, time_format: str) -> np.ndarray:
    texts = cells.cast(cells.filled(), pa.large_string(), _NOT_A_TIME).to_pandas()
    try:
        # Arrow's strptime would read the 31st of February as a day in March.
        times = pd.to_datetime(texts, format=time_format, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise DataError(f"time_format={time_format!r} is not a strptime format: {error}") from error
    cells.refuse(times.isna().to_numpy(), f"is not a time in the format {time_format!r}")
    return (times - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds().to_numpy()


def seconds(cells: Cells, time_format: str | None) -> np.ndarray:
    """Dates and times as seconds since 1970. Those without a zone are taken as UTC."""
    if time_format is not None:
        return _formatted_seconds(cells, time_format)
    zoned = is_text(cells.filled()) and pc.match_substring_regex(cells.array[:1], _ZONED)[0].as_py()
    fine = is_text(cells.array) and pc.any(pc.match_substring_regex(cells.array, r"\.\d{7}")).as_py()
    times = cells.cast(cells.array, pa.timestamp("ns" if fine else "us", "UTC" if zoned else None), _NOT_A_TIME)
    return times.cast(pa.int64()).to_numpy() / (1e9 if fine else 1e6)
