"""Zarr arrays whose chunks are written and read directly, each with a checksum for the manifest.

Zarr's own reader takes a missing chunk for zeros, misses a swapped one, and costs more than the kernels that it feeds.
"""

import json
import math
from dataclasses import dataclass, field
from typing import Any

import google_crc32c
import numpy as np
from numcodecs import Blosc, VLenUTF8, blosc

from bigott.errors import BudgetError, StoreError
from bigott.execution.memory import free_memory
from bigott.storage.folders import Folder
from bigott.storage.layout import METADATA

CHUNK_BYTES = 2**23
CHUNK_IDS = 2**16
_LEVEL = 9
_GROWTH = 4
_MOST_RATIO = 256
"""LZ4 compresses nothing further."""
_SHUFFLES = {"noshuffle": Blosc.NOSHUFFLE, "shuffle": Blosc.SHUFFLE, "bitshuffle": Blosc.BITSHUFFLE}

# As in Zarr: callers own the threads, and Blosc's would make the bytes, and so the checksums, vary between runs.
blosc.use_threads = False


@dataclass
class StoredArray:
    """An array cut along its first axis into chunks of `rows`. All but `folder` is its record in the manifest."""

    folder: Folder
    name: str
    dtype: str
    """A NumPy type, "text", or "json" for ids of mixed types."""
    shape: list[int]
    rows: int
    shuffle: str = "noshuffle"
    checksums: list[int] = field(default_factory=list)

    @classmethod
    def of(cls, folder: Folder, name: str, record: dict[str, Any]) -> StoredArray:
        """The array of a manifest's record, whose shape must be what its chunks add up to."""
        array = cls(folder, name, **record)
        length = (array.shape or [1])[0]
        cut = 1 <= array.rows <= max(length, 1) and min(array.shape, default=0) >= 0
        if not cut or len(array.checksums) != (-(-length // array.rows) if all(array.shape) else 0):
            raise StoreError(
                f"{folder / name} is damaged: the shape {tuple(array.shape)} does not fit its "
                f"{len(array.checksums):,} chunks of {array.rows:,} rows. Restore the store or write it again."
            )
        return array

    @property
    def _itemsize(self) -> int:
        return np.dtype(object if self.textual else self.dtype).itemsize

    @property
    def nbytes(self) -> int:
        """What the array takes in memory, without the text of ids."""
        return math.prod(self.shape) * self._itemsize

    @property
    def textual(self) -> bool:
        return self.dtype in ("text", "json")

    def _key(self, number: int) -> str:
        return f"{self.name}/c/{number}" + "/0" * (len(self.shape) - 1)

    def _encode(self, block: np.ndarray) -> np.ndarray | bytes:
        # Zarr's last chunk is as long as the others.
        shape = (self.rows, *self.shape[1:])
        if not self.textual:
            if block.shape == shape:
                return np.ascontiguousarray(block, dtype=self.dtype)
            padded = np.zeros(shape, dtype=self.dtype)
            padded[: len(block)] = block
            return padded
        texts = block.tolist() if self.dtype == "text" else [json.dumps(item, default=_plain) for item in block]
        return VLenUTF8().encode(np.array(texts + [""] * (self.rows - len(texts)), dtype=object))

    def append(self, block: np.ndarray) -> None:
        data = Blosc("lz4", _LEVEL, _SHUFFLES[self.shuffle]).encode(self._encode(block))
        self.folder.write(self._key(len(self.checksums)), data)
        self.checksums.append(google_crc32c.value(data))

    def finish(self) -> dict[str, Any]:
        """Write the Zarr metadata, and return the record for the manifest."""
        import zarr  # Slow to import, and readers do without it.

        codec: Any = {"name": "blosc", "configuration": {"cname": "lz4", "clevel": _LEVEL, "shuffle": self.shuffle}}
        documents: dict[str, Any] = {}
        zarr.create_array(
            documents,
            shape=tuple(self.shape or [1]),
            chunks=(self.rows, *(max(length, 1) for length in self.shape[1:])),
            dtype=str if self.textual else self.dtype,
            compressors=codec,
            zarr_format=3,
        )
        self.folder.write(f"{self.name}/{METADATA}", documents[METADATA].to_bytes())
        return {key: value for key, value in vars(self).items() if key not in ("folder", "name")}

    def damage(self, number: int, fault: str) -> StoreError:
        return StoreError(
            f"Chunk {self.folder / self._key(number)} {fault}. "
            "The store is damaged, or was replaced after it was opened. Open it again, restore it or write it again."
        )

    def _unpacked(self, number: int, data: bytes) -> bytes:
        """Both codecs allocate what their headers claim."""
        size, cells = int.from_bytes(data[4:8], "little"), self.rows * math.prod(self.shape[1:])
        sized = size > 4 * cells if self.textual else size == cells * self._itemsize
        if not sized or size > _MOST_RATIO * len(data):
            raise self.damage(number, f"claims {size:,} bytes for its {cells:,} cells")
        check_free(self.folder / self._key(number), size)
        unpacked = Blosc().decode(data)
        if self.textual and int.from_bytes(unpacked[:4], "little") != cells:
            raise self.damage(number, f"does not hold {cells:,} ids")
        return unpacked

    def block(self, number: int) -> np.ndarray:
        """One verified chunk, in the type that it has on disk."""
        data = self.folder.read(self._key(number))
        if data is None:
            raise self.damage(number, "is missing")
        if google_crc32c.value(data) != self.checksums[number]:
            raise self.damage(number, "fails its checksum")
        unpacked = self._unpacked(number, data)
        length = min(self.rows, (self.shape or [1])[0] - number * self.rows)
        if not self.textual:
            return np.frombuffer(unpacked, self.dtype).reshape(self.rows, *self.shape[1:])[:length]
        texts = VLenUTF8().decode(unpacked)[:length]
        return texts if self.dtype == "text" else np.fromiter(map(_from_json, texts), dtype=object)

    def read(self) -> np.ndarray:
        check_free(self.folder / self.name, self.nbytes)
        array = np.empty((0, *self.shape[1:]), dtype=object if self.textual else self.dtype)
        for number in range(len(self.checksums)):
            block, start = self.block(number), number * self.rows
            # Room follows the chunks that are really there, not the length that the manifest claims.
            if start + len(block) > len(array):
                length = min(_GROWTH * (start + len(block)), (self.shape or [1])[0])
                array.resize((length, *self.shape[1:]), refcheck=False)
            array[start : start + len(block)] = block
        return array.reshape(self.shape)


def check_free(place: Folder, size: int) -> None:
    """Refuse to read what the machine has no room for."""
    if size > CHUNK_BYTES and size > (free := free_memory()):
        raise BudgetError(
            f"{place} takes {size / 1e6:,.0f} MB in memory, and {free / 1e6:,.0f} MB is free. "
            "Open it where there is more."
        )


def _plain(item: Any) -> Any:
    return item.item() if isinstance(item, np.number | np.bool_) else str(item)


def _from_json(text: str) -> Any:
    def hashable(item: Any) -> Any:
        return tuple(map(hashable, item)) if isinstance(item, list) else item

    return hashable(json.loads(text))


def write_array(folder: Folder, name: str, array: np.ndarray) -> dict[str, Any]:
    """Write a whole array of numbers or ids, and return its record for the manifest."""
    if array.dtype.kind in "OSTU":
        text = array.dtype.kind in "TU" or all(isinstance(item, str) for item in array)
        dtype, rows = "text" if text else "json", CHUNK_IDS
    else:
        dtype = array.dtype.newbyteorder("<").str
        rows = CHUNK_BYTES // max(array.itemsize * math.prod(array.shape[1:]), 1)
    blocks = np.atleast_1d(array)
    stored = StoredArray(folder, name, dtype, list(array.shape), max(min(rows, len(blocks)), 1))
    for start in range(0, len(blocks) if array.size else 0, stored.rows):
        stored.append(blocks[start : start + stored.rows])
    return stored.finish()
