"""A worker's share of a tensor's chunks: read ahead of the kernel, and kept where they fit."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Protocol

from bigott.kernels.cuda.entries import Uploader
from bigott.kernels.threads import check_stop


class Chunked(Protocol):
    @property
    def chunk_sizes(self) -> tuple[int, ...]: ...

    @property
    def in_memory(self) -> bool: ...

    def chunk(self, number: int) -> Any: ...


class Allowance(NamedTuple):
    """How many bytes of chunks may stay between passes."""

    host: int = 0
    gpu: int | None = None
    """None where kernels run on the CPU."""

    def divided(self, parts: int) -> Allowance:
        return Allowance(self.host // parts, None if self.gpu is None else self.gpu // parts)


class _Cache:
    """Keeps the first chunks that fit. Every pass reads all chunks in turn, so none is worth more than another."""

    def __init__(self, room: int) -> None:
        self.room = room
        self.kept: dict[int, Any] = {}

    def fetch(self, read: Callable[[int], Any], number: int) -> Any:
        if number in self.kept:
            return self.kept[number]
        chunk = read(number)
        if chunk.nbytes <= self.room:
            self.room -= chunk.nbytes
            self.kept[number] = chunk
        return chunk


class Share:
    def __init__(self, tensor: Chunked, numbers: range, allowance: Allowance) -> None:
        self.tensor, self.numbers, self.allowance = tensor, numbers, allowance
        self._host, self._gpu = _Cache(allowance.host), _Cache(allowance.gpu or 0)
        self._uploader: Uploader | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """A share that moves to another worker reads its chunks again."""
        return Share, (self.tensor, self.numbers, self.allowance)

    @property
    def gpu(self) -> bool:
        return self.allowance.gpu is not None

    def __iter__(self) -> Iterator[Any]:
        """The chunks, on the host."""
        return map(self.tensor.chunk, self._wanted()) if self.tensor.in_memory else self._ahead(self._read)

    def _wanted(self) -> Iterator[int]:
        for number in self.numbers:
            check_stop()
            yield number

    def for_kernels(self) -> Iterator[Any]:
        """The chunks, on the device where kernels run."""
        if not self.gpu:
            yield from self
            return
        upload = self._uploader = self._uploader or Uploader()
        for chunk in self._ahead(partial(self._gpu.fetch, partial(self._uploaded, upload))):
            yield chunk
            upload.wait_for_kernels()

    def _read(self, number: int) -> Any:
        return self._host.fetch(self.tensor.chunk, number)

    def _uploaded(self, upload: Uploader, number: int) -> Any:
        chunk = self.tensor.chunk(number) if self.tensor.in_memory else self._read(number)
        return replace(chunk, indices=upload(chunk.indices), values=upload(chunk.values))

    def _ahead(self, read: Callable[[int], Any]) -> Iterator[Any]:
        with ThreadPoolExecutor(1) as reader:
            ahead = None
            for number in self._wanted():
                current, ahead = ahead, reader.submit(read, number)
                if current is not None:
                    yield current.result()
            if ahead is not None:
                yield ahead.result()
