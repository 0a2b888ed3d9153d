"""Tables that are read a block of whole rows at a time, wherever they live."""

import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bigott.errors import DataError
from bigott.execution.passes import Passes
from bigott.tensors.base import Tensor
from bigott.tensors.chunk import concatenate
from bigott.tensors.convert import as_tensor, computed, is_instance
from bigott.tensors.dense import DenseTensor

BLOCK_CELLS = 2**20
_MOST_CELLS = 2**24
"""An array's own chunks are read whole up to this size, since a part of one takes as long as all of it."""


class Block(NamedTuple):
    start: int
    values: Any
    """An array, or a sparse matrix."""

    @property
    def nbytes(self) -> int:
        return self.values.nbytes if isinstance(self.values, np.ndarray) else 12 * self.values.nnz


class Rows(ABC):
    """What passes go over. Its chunks are blocks."""

    shape: tuple[int, int]
    in_memory = True
    """Whether the driver reads it. If not, a cluster's workers can."""
    height: int
    """The rows in a block."""

    @cached_property
    def chunk_sizes(self) -> tuple[int, ...]:
        n, width = self.shape
        return tuple(min(self.height, n - start) * width for start in range(0, n, self.height))

    def chunk(self, number: int) -> Block:
        start = number * self.height
        return Block(start, self._read(slice(start, min(start + self.height, self.shape[0]))))

    @abstractmethod
    def _read(self, rows: slice) -> Any: ...

    @property
    def extent(self) -> float:
        """Roughly the widest gap between two values."""
        return float(np.ptp(self.chunk(0).values))

    def taken(self, rows: np.ndarray, passes: Passes) -> Any:
        """Some rows in float64, in any order and with any repeats."""
        wanted, places = np.unique(rows, return_inverse=True)
        parts = [part for share in passes.run([(self, partial(_among, wanted))])[0] for part in share]
        if isinstance(parts[0], np.ndarray):
            return np.concatenate(parts, dtype=float)[places]
        from scipy.sparse import vstack

        return csr_array(vstack(parts), dtype=float)[places]

    @property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr(self.shape).encode())
        for number in range(len(self.chunk_sizes)):
            digest.update(np.ascontiguousarray(self.chunk(number).values).data)
        return digest.hexdigest()


def _among(wanted: np.ndarray, blocks: Iterable[Block]) -> list[Any]:
    parts = []
    for start, values in blocks:
        first, last = np.searchsorted(wanted, [start, start + values.shape[0]])
        parts.append(values[wanted[first:last] - start])
    return parts


class TensorRows(Rows):
    """The rows of a tensor with two axes. Where it is held as entries, there is a block for each of its chunks."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor, self.in_memory, self.shape = tensor, tensor.in_memory, (tensor.shape[0], tensor.shape[1])
        self.height, self._by_entries = max(1, BLOCK_CELLS // tensor.shape[1]), not isinstance(tensor, DenseTensor)

    @cached_property
    def chunk_sizes(self) -> tuple[int, ...]:
        return self.tensor.chunk_sizes if self._by_entries else super().chunk_sizes

    def _read(self, rows: slice) -> np.ndarray:
        return self.tensor.to_dense()[rows]

    def chunk(self, number: int) -> Block:
        """Chunks cut rows in two. So a block runs from after its chunk's first row, through that of the next chunk."""
        if not self._by_entries:
            return super().chunk(number)
        chunks, (stop, width) = [self.tensor.chunk(number)], self.shape
        start = int(chunks[0].indices[0, 0]) + 1 if number else 0
        for later in range(number + 1, len(self.chunk_sizes)):
            chunk = self.tensor.chunk(later)
            stop = min(stop, int(chunk.indices[0, 0]) + 1)
            chunks.append(chunk[: np.searchsorted(chunk.indices[0], stop)])
            if len(chunks[-1]) < len(chunk):
                break
        entries = concatenate(chunks)
        entries = entries[np.searchsorted(entries.indices[0], start) :]
        block = csr_array((entries.values, (entries.indices[0] - start, entries.indices[1])), (stop - start, width))
        return Block(start, block.toarray() if self.tensor.filled else block)

    @property
    def extent(self) -> float:
        return float(np.ptp(self.tensor.possible_values()))

    @property
    def fingerprint(self) -> str:
        return self.tensor.fingerprint


class LazyRows(Rows):
    """The rows of a Dask or Zarr array, checked as they are read."""

    def __init__(self, array: Any) -> None:
        self._dask = is_instance(array, "dask.array", "Array")
        self.array = array = array.copy().compute_chunk_sizes() if math.isnan(array.shape[0]) else array
        check_table(array.shape)
        # A Dask array is computed from the driver, by whatever scheduler it has.
        self.shape, self.in_memory = array.shape, self._dask
        own = array.chunksize[0] if self._dask else array.chunks[0]
        whole = own * max(1, BLOCK_CELLS // (own * array.shape[1]))
        self.height = max(1, min(whole, _MOST_CELLS // array.shape[1]))

    def _read(self, rows: slice) -> np.ndarray:
        block = computed(self.array[rows]) if self._dask else self.array[rows]
        return as_tensor(block, f"block of points from row {rows.start}").to_dense()


def check_table(shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or not all(shape):
        raise DataError(f"Points need a row for each point and a column for each coordinate, not shape {shape}.")
