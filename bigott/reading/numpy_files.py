"""NumPy's .npy and .npz files: as a table of rows, as a dense tensor, or as a saved sparse matrix.

`numpy.load(mmap_mode=)` takes 0.9 times as long, but cannot map a URL, a compressed file or a member of an archive.
"""

import math
import zipfile
from collections.abc import Iterator, Sequence
from typing import IO

import numpy as np
import pyarrow as pa
import scipy.sparse

from bigott.errors import DataError
from bigott.reading.entries import check_shape
from bigott.reading.limits import batch_bytes, check_fits, check_row
from bigott.reading.options import option
from bigott.reading.paths import open_member
from bigott.reading.reader import Entries
from bigott.reading.tables import Table, TypedTable, arrow_column
from bigott.tensors.base import MAX_ORDER

_LONGEST_HEADER = 2**16
_ROW_COPIES = 8
"""Text is copied as it is read, turned into UTF-8, tidied and numbered."""


def check_values(name: str, indices: np.ndarray, values: np.ndarray) -> Entries:
    if values.dtype.kind not in "biuf":
        raise DataError(f"{name} holds values of type {values.dtype}, not real numbers.")
    values = values.astype(np.float64, copy=False)
    if not (finite := np.isfinite(values)).all():
        raise DataError(f"{name} holds {values[finite.argmin()]} at {indices[:, finite.argmin()].tolist()}.")
    return indices, values


def _check_fits(name: str, size: int, budget: int) -> None:
    check_fits(f"{name} can only be read whole, which", size, budget, "or save the rows as Parquet or CSV")


class _HeaderStream:
    """NumPy reads as long a header as a file claims, and only then refuses it as too long."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    def read(self, size: int = _LONGEST_HEADER) -> bytes:
        if size > _LONGEST_HEADER:
            raise ValueError(f"its header claims {size:,} bytes, and the limit is {_LONGEST_HEADER:,}")
        return self._stream.read(size)


class ArrayFile:
    """One array in .npy form, read in pieces and never unpickled."""

    def __init__(self, name: str, stream: IO[bytes], budget: int) -> None:
        self.name, self._stream, self._budget = name, stream, budget
        formats = np.lib.format
        read_header = (
            formats.read_array_header_1_0 if formats.read_magic(stream)[0] == 1 else formats.read_array_header_2_0
        )
        self.shape, self._fortran, self._dtype = read_header(_HeaderStream(stream))
        if self._dtype.hasobject:
            raise DataError(f"{name} holds pickled Python objects, which are never loaded. Save numbers or text.")
        if min(self.shape, default=0) < 0 or not self._dtype.itemsize:
            raise DataError(f"{name} is damaged: its header gives the shape {self.shape} and the type {self._dtype}.")
        self._start = stream.tell()
        self.nbytes = math.prod(self.shape) * self._dtype.itemsize

    def _at_a_time(self, rows: int, width: int) -> int:
        """As many of `rows` rows of `width` values as make a batch."""
        size = width * self._dtype.itemsize
        check_row(self.name, _ROW_COPIES * size, self._budget)
        return max(min(rows, batch_bytes(self._budget) // size), 1)

    def _flat(self, step: int) -> Iterator[tuple[int, np.ndarray]]:
        self._stream.seek(self._start)
        for first in range(0, math.prod(self.shape), max(step, 1)):
            size = min(step, math.prod(self.shape) - first) * self._dtype.itemsize
            if len(data := self._stream.read(size)) < size:
                raise DataError(f"{self.name} is cut short: it ends before the {self.shape} values that it declares.")
            yield first, np.frombuffer(data, self._dtype).astype(self._dtype.newbyteorder("="), copy=False)

    def entries(self) -> Iterator[Entries]:
        step = self._at_a_time(min(self._budget // (128 * len(self.shape)) + 1, 2**20), 1)
        for first, values in self._flat(step):
            places = np.flatnonzero(values)
            indices = np.unravel_index(first + places, self.shape, order="F" if self._fortran else "C")
            yield check_values(self.name, np.stack(indices), values[places])

    def table(self) -> Table:
        fields = self._dtype.names
        if len(self.shape) != (1 if fields else 2):
            raise DataError(f"{self.name} has the shape {self.shape}, which is no table. Leave out the kind.")
        # Graph libraries keep an edge list as two long rows.
        lying = not fields and self.shape[0] in (2, 3) and self.shape[1] > MAX_ORDER
        width = len(fields) if fields else self.shape[0 if lying else 1]

        def blocks(rows: int) -> Iterator[np.ndarray]:
            if fields or self._fortran == lying:
                return (
                    flat if fields else flat.reshape(-1, width)
                    for _, flat in self._flat(rows * (1 if fields else width))
                )
            _check_fits(self.name, 2 * self.nbytes, self._budget)
            wholes = (flat.reshape(width, -1).T for _, flat in self._flat(math.prod(self.shape)))
            return (whole[start : start + rows] for whole in wholes for start in range(0, len(whole), rows))

        def read(columns: Sequence[int], rows: int) -> Iterator[list[pa.Array]]:
            for block in blocks(self._at_a_time(rows * len(columns) // width, 1 if fields else width)):
                yield [arrow_column(block[fields[at]] if fields else block[:, at], self.name) for at in columns]

        return TypedTable(self.name, list(fields) if fields else None, width, read, self._budget)


class Archive:
    """An .npz file."""

    def __init__(self, name: str, stream: IO[bytes], budget: int) -> None:
        self.name, self._stream, self._budget = name, stream, budget
        self._zip = zipfile.ZipFile(stream)
        self._members = {member.removesuffix(".npy"): member for member in self._zip.namelist()}

    @property
    def is_sparse(self) -> bool:
        """Whether SciPy or the sparse package wrote it."""
        return {"data", "shape"} <= set(self._members) and bool({"format", "coords"} & set(self._members))

    def array(self, member: str | None) -> ArrayFile:
        if member is None and len(self._members) == 1:
            (member,) = self._members
        if member not in self._members:
            raise DataError(
                f"{self.name} holds the arrays {', '.join(self._members)}. Pick one with {option('array')}."
            )
        return ArrayFile(
            f"{self.name}[{member}]", open_member(self._zip, self._members[member], self._budget), self._budget
        )

    def sparse(self) -> tuple[tuple[int, ...], Entries]:
        _check_fits(self.name, 6 * sum(self.array(member).nbytes for member in self._members), self._budget)
        self._stream.seek(0)
        arrays = np.load(self._stream, allow_pickle=False)
        shape = tuple(arrays["shape"].tolist())
        check_shape(self.name, shape, None)
        if "offsets" in arrays:
            # SciPy turns diagonals into entries by way of a pointer for each row.
            _check_fits(self.name, 8 * sum(shape), self._budget)
        if "coords" not in arrays:
            self._stream.seek(0)
            matrix = scipy.sparse.load_npz(self._stream)
            if hasattr(matrix, "check_format"):
                matrix.check_format(full_check=True)
            matrix = matrix.tocoo()
            return shape, check_values(self.name, np.stack(matrix.coords), matrix.data)
        if arrays.get("fill_value", 0) != 0:
            raise DataError(f"{self.name} has the fill value {arrays['fill_value']}. Only 0 can be left unstored.")
        indices, values = arrays["coords"], arrays["data"]
        if indices.shape != (len(shape), len(values)) or ((indices < 0) | (shape <= indices.T).T).any():
            raise DataError(f"{self.name} is damaged: its coordinates do not fit the shape {shape}.")
        return shape, check_values(self.name, indices, values)
