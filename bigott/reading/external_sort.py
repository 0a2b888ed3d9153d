"""Sort more entries than memory holds: sorted runs in a scratch file, then merges.

Merging depends only on the order of the entries, so skewed ids and huge shapes cost nothing extra.
"""

import bisect
import struct
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bigott.errors import StoreError
from bigott.reading.ahead import ahead
from bigott.tensors.chunk import Chunk, compact, concatenate
from bigott.tensors.sorting import merge_repeats

LONGEST_RUN = 2**20
"""Longer runs sort more slowly for each entry, since they outgrow the processor's caches."""
SHORTEST_BLOCK = 2**11
_HEADER = struct.Struct("<qqq")


@dataclass(frozen=True)
class Layout:
    """What a source says about its entries, once it has given them all."""

    shape: tuple[int, ...]
    kind: str
    axes: str | None = None
    ids: Sequence[np.ndarray | None] | None = None
    ranks: Sequence[np.ndarray] | None = None
    """For each axis, the final position of each index that the entries were given with."""
    antisymmetric: bool = False


class Spill:
    """Chunks in a scratch file, which stays in memory while it is small.

    The file has no name, so the system reclaims it however the process ends.
    """

    def __init__(self, directory: Path | None, memory: int) -> None:
        self._directory, self._memory = directory, max(memory, 1)
        place = None if directory is None else str(directory)
        self._file = tempfile.SpooledTemporaryFile(self._memory, dir=place)  # noqa: SIM115
        self.end = 0

    def fresh(self) -> Spill:
        return Spill(self._directory, self._memory)

    def close(self) -> None:
        with suppress(OSError):  # On a full disk, closing fails to flush what nobody will read.
            self._file.close()

    @contextmanager
    def _at(self, offset: int) -> Iterator[None]:
        try:
            self._file.seek(offset)
            yield
        except OSError as error:
            place = self._directory or tempfile.gettempdir()
            raise StoreError(f"Cannot use scratch space for sorting in {place}: {error}") from error

    def append(self, chunk: Chunk) -> None:
        with self._at(self.end):
            self._file.write(_HEADER.pack(*chunk.indices.shape, chunk.values.itemsize))
            self._file.write(np.ascontiguousarray(chunk.indices).data)
            self._file.write(np.ascontiguousarray(chunk.values).data)
            self.end = self._file.tell()

    def read(self, start: int, end: int) -> Iterator[Chunk]:
        while start < end:
            with self._at(start):
                order, count, itemsize = _HEADER.unpack(self._file.read(_HEADER.size))
                indices = np.frombuffer(self._file.read(4 * order * count), np.int32).reshape(order, count)
                values = np.frombuffer(self._file.read(itemsize * count), f"f{itemsize}")
                start = self._file.tell()
            yield Chunk(indices, values)


def _view(chunk: Chunk, start: int, stop: int | None) -> Chunk:
    return Chunk(chunk.indices[:, start:stop], chunk.values[start:stop])


def _sorted(pieces: list[Chunk], shape: Sequence[int]) -> Chunk:
    whole = concatenate(pieces)
    pieces.clear()
    return merge_repeats(whole.indices, whole.values, shape)


def _count_up_to(chunk: Chunk, bound: list[int]) -> int:
    return bisect.bisect_right(range(len(chunk)), bound, key=lambda place: chunk.indices[:, place].tolist())


def _merge(runs: list[Iterator[Chunk]], shape: Sequence[int], block: int) -> Iterator[Chunk]:
    """Each round takes from every run what is not above the smallest of their last buffered entries."""
    buffers = {run: next(run) for run in runs}
    while buffers:
        bound = min(buffer.indices[:, -1].tolist() for buffer in buffers.values())
        taken = []
        for run, buffer in list(buffers.items()):
            cut = _count_up_to(buffer, bound)
            taken.append(_view(buffer, 0, cut))
            buffers[run] = _view(buffer, cut, None)
            while len(buffers[run]) < block and (more := next(run, None)) is not None:
                buffers[run] = concatenate([buffers[run], more])
            if not len(buffers[run]):
                del buffers[run]
        yield _sorted(taken, shape)


class Sorter:
    """Takes entries in any order, and gives them back sorted, with repeats added up."""

    def __init__(self, directory: Path | None, memory: int) -> None:
        self._spills = [Spill(directory, min(memory // 16, 2**22))]
        self.count = 0

    def close(self) -> None:
        for spill in self._spills:
            spill.close()

    def add(self, indices: np.ndarray, values: np.ndarray) -> None:
        if len(values):
            self._spills[0].append(Chunk(indices.astype(np.int32, copy=False), compact(values)))
            self.count += len(values)

    def _groups(self, prepare: Callable[[Chunk], Chunk], capacity: int) -> Iterator[list[Chunk]]:
        group: list[Chunk] = []
        room = capacity
        for piece in self._spills[0].read(0, self._spills[0].end):
            while len(piece):
                group.append(prepare(_view(piece, 0, room)))
                piece, room = _view(piece, room, None), room - len(group[-1])
                if not room:
                    yield group
                    group, room = [], capacity
        if group:
            yield group

    def _write_runs(self, runs: Iterable[Iterable[Chunk]], block: int) -> list[Iterator[Chunk]]:
        """Put runs in a new scratch file, and free the one that they came from."""
        spill = self._spills[0].fresh()
        self._spills.append(spill)
        readers = []
        for run in runs:
            start = spill.end
            for chunk in run:
                for first in range(0, len(chunk), block):
                    spill.append(_view(chunk, first, first + block))
            readers.append(spill.read(start, spill.end))
        self._spills.pop(0).close()
        return readers

    def sorted(self, shape: Sequence[int], prepare: Callable[[Chunk], Chunk], capacity: int) -> Iterator[Chunk]:
        """Sort what `prepare` makes of the entries, with about `capacity` of them in memory at a time."""
        first_runs = (_sorted(group, shape) for group in ahead(self._groups(prepare, capacity)))
        if self.count <= capacity:
            yield from first_runs
            return
        # A buffer holds up to two blocks.
        fan_in = max(min(capacity // (2 * SHORTEST_BLOCK), -(-self.count // capacity)), 2)
        block = max(capacity // (2 * fan_in), 1)
        runs = self._write_runs(([run] for run in first_runs), block)
        while len(runs) > fan_in:
            merges = [_merge(runs[first : first + fan_in], shape, block) for first in range(0, len(runs), fan_in)]
            runs = self._write_runs(merges, block)
        yield from ahead(_merge(runs, shape, block))


def run_capacity(order: int, memory: int) -> int:
    """How many entries to sort at a time, and to put in a chunk of the store: a power of two."""
    # A merge holds buffers, their join, sort keys and the result, while the store's writer gathers a chunk.
    per_entry = 10 * (4 * order + 8) + 32
    return min(1 << (max(memory // per_entry, 2**10).bit_length() - 1), LONGEST_RUN)
