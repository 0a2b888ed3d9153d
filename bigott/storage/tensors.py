"""Tensors in Zarr stores: one array of indices for each axis, one of values, and the id tables."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from bigott.errors import DataError, StoreError
from bigott.storage.arrays import StoredArray, write_array
from bigott.storage.folders import Folder, PathLike, resolve
from bigott.storage.layout import Manifest, digest, new_generation, read_manifest
from bigott.storage.overlap import check_apart, paths_in
from bigott.tensors.base import MAX_AXIS_LENGTH, Tensor, ValueSummary
from bigott.tensors.chunk import CHUNK_ENTRIES, Chunk, concatenate

_VALUE_TYPES = ("|i1", "<i2", "<f4", "<f8")
"""Each holds every value of the one before."""


class StoredTensor(Tensor):
    """A tensor that reads a chunk when asked. It pickles as its path and manifest."""

    def __init__(self, path: str, manifest: Manifest) -> None:
        self.path, self._manifest = path, manifest
        self.shape = tuple(manifest["shape"])
        self.antisymmetric, self.kind, self.axes = manifest["antisymmetric"], manifest["kind"], manifest["axes"]
        folder = Folder(path) / manifest["generation"]
        self._arrays = {name: StoredArray.of(folder, name, record) for name, record in manifest["arrays"].items()}
        self._tables: dict[str, np.ndarray] = {}
        if not self._consistent():
            raise StoreError(
                f"{Folder(path)} is damaged: its arrays do not fit its shape {self.shape}. "
                "Restore it or write it again."
            )

    def _consistent(self) -> bool:
        values, indices = self._arrays["values"], (self._arrays[f"indices_{axis}"] for axis in range(self.order))
        tables = zip(self._manifest["ids"], self.shape, strict=True)
        return (
            all(0 < length <= MAX_AXIS_LENGTH for length in self.shape)
            and all((array.shape, array.rows) == (values.shape, values.rows) for array in indices)
            and all(name is None or self._arrays[name].shape == [length] for name, length in tables)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredTensor, (self.path, self._manifest)

    @property
    def chunk_sizes(self) -> tuple[int, ...]:
        values = self._arrays["values"]
        full, rest = divmod(values.shape[0], values.rows)
        return (values.rows,) * full + ((rest,) if rest else ())

    @property
    def summary(self) -> ValueSummary:
        low, high, distinct = self._manifest["summary"]
        return ValueSummary(low, high, None if distinct is None else tuple(distinct))

    @property
    def fingerprint(self) -> str:
        return self._manifest["fingerprint"]

    def chunk(self, number: int) -> Chunk:
        values = self._arrays["values"].block(number)
        indices = np.empty((self.order, len(values)), dtype=np.int32)
        for axis, length in enumerate(self.shape):
            array = self._arrays[f"indices_{axis}"]
            row = array.block(number)
            # Unsigned on disk, so one comparison guards kernels that check nothing.
            if row.dtype.kind != "u" or row.max() >= length:
                raise array.damage(number, f"holds an index outside an axis of length {length}")
            indices[axis] = row
        return Chunk(indices, values.astype(np.float64 if values.itemsize == 8 else np.float32))

    def ids(self, axis: int) -> np.ndarray | None:
        name = self._manifest["ids"][axis]
        if name is not None and name not in self._tables:
            self._tables[name] = self._arrays[name].read()
        return self._tables.get(name)


def open_tensor(path: PathLike) -> StoredTensor:
    """Open the tensor at a path or an fsspec URL, reading only its manifest."""
    url = resolve(path)
    return StoredTensor(url, read_manifest(Folder(url), "tensor"))


def _recut(pieces: Iterable[Chunk], size: int) -> Iterator[Chunk]:
    """The same entries in chunks of `size`, and then the rest."""
    held: list[Chunk] = []
    room = size
    for piece in pieces:
        start = 0
        while start < len(piece):
            held.append(piece if start == 0 and len(piece) <= room else piece[start : start + room])
            start, room = start + len(held[-1]), room - len(held[-1])
            if not room:
                whole, held, room = concatenate(held), [], size
                yield whole
    if held:
        yield concatenate(held)


def _widened(array: StoredArray, values: np.ndarray) -> StoredArray:
    """The array of values, written again in a wider type if `values` do not fit the present one."""
    with np.errstate(invalid="ignore", over="ignore"):
        candidates = _VALUE_TYPES[_VALUE_TYPES.index(array.dtype) :]
        dtype = next(dtype for dtype in candidates if np.array_equal(values.astype(dtype), values))
    if dtype == array.dtype:
        return array
    wider = dataclasses.replace(array, dtype=dtype, shuffle="noshuffle", checksums=[])
    for number in range(len(array.checksums)):
        wider.append(array.block(number))
    return wider


def _write_entries(folder: Folder, chunks: Iterator[Chunk], shape: Sequence[int]) -> tuple[Manifest, ValueSummary]:
    first = next(chunks, None)
    if first is None:
        raise DataError("The tensor has no non-zero entry, so there is nothing to store.")
    # Shuffling pays only on the middle axes and on small values. Elsewhere it slows decoding and saves little.
    shuffles = ["shuffle" if 0 < axis < len(shape) - 1 else "noshuffle" for axis in range(len(shape))]
    axes = [
        StoredArray(folder, f"indices_{axis}", np.min_scalar_type(length - 1).str, [0], len(first), shuffles[axis])
        for axis, length in enumerate(shape)
    ]
    values = StoredArray(folder, "values", _VALUE_TYPES[0], [0], len(first), "bitshuffle")
    summary = ValueSummary()
    chunks, first = itertools.chain(iter([first]), chunks), None
    for chunk in chunks:
        if not np.isfinite(chunk.values).all():
            raise DataError("A value to store is NaN or infinite.")
        if chunk.indices.min() < 0 or (chunk.indices.max(axis=1) >= shape).any():
            raise DataError(f"An index to store lies outside the shape {tuple(shape)}.")
        summary |= ValueSummary.of(chunk.values)
        values = _widened(values, chunk.values)
        for array, block in zip([*axes, values], [*chunk.indices, chunk.values], strict=True):
            array.append(block)
            array.shape = [array.shape[0] + len(chunk)]
    return {array.name: array.finish() for array in [*axes, values]}, summary


def _table_names(ids: Sequence[np.ndarray | None]) -> list[str | None]:
    """The id table of each axis, named for the first axis with the same ids."""

    def first_like(table: np.ndarray) -> int:
        alike = ((axis, other) for axis, other in enumerate(ids) if other is not None and other.dtype == table.dtype)
        return next(axis for axis, other in alike if other is table or np.array_equal(other, table))

    return [None if table is None else f"ids_{first_like(table)}" for table in ids]


def write_tensor(
    path: PathLike,
    chunks: Iterable[Chunk],
    shape: Sequence[int],
    *,
    ids: Sequence[np.ndarray | None] | None = None,
    antisymmetric: bool = False,
    kind: str | None = None,
    axes: str | None = None,
    overwrite: bool = False,
    chunk_entries: int = CHUNK_ENTRIES,
) -> StoredTensor:
    """Stream sorted, unique, non-zero entries, given in pieces of any size, into a store."""
    shape = [int(length) for length in shape]
    tables = [None] * len(shape) if ids is None else ids
    with new_generation(path, "tensor", overwrite) as (folder, manifest):
        arrays, summary = _write_entries(folder, _recut(chunks, chunk_entries), shape)
        manifest.update(shape=shape, antisymmetric=antisymmetric, kind=kind, axes=axes, arrays=arrays)
        manifest.update(summary=dataclasses.astuple(summary), fingerprint=digest([shape, antisymmetric, arrays]))
        manifest["ids"] = _table_names(tables)
        for name, table in zip(manifest["ids"], tables, strict=True):
            if table is not None and name not in arrays:
                arrays[name] = write_array(folder, name, table)
    return open_tensor(path)


def save_tensor(
    tensor: Tensor, path: PathLike, *, overwrite: bool = False, chunk_entries: int = CHUNK_ENTRIES
) -> StoredTensor:
    """Write any tensor to a store, a chunk at a time."""
    check_apart(path, paths_in(tensor))
    return write_tensor(
        path,
        map(tensor.chunk, range(len(tensor.chunk_sizes))),
        tensor.shape,
        ids=[tensor.ids(axis) for axis in range(tensor.order)],
        antisymmetric=tensor.antisymmetric,
        kind=tensor.kind,
        axes=tensor.axes,
        overwrite=overwrite,
        chunk_entries=chunk_entries,
    )
