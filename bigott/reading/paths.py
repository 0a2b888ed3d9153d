"""Input files: globs, URLs and compression.

fsspec's `compression=` is no faster (1.0 times), needs a package for .zst, and silently reads only a zip's first entry.
"""

import bz2
import glob
import gzip
import lzma
import os
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import IO, Any

import pyarrow as pa

from bigott.errors import DataError, failing_as
from bigott.reading.limits import check_fits
from bigott.redaction import MASK, shown
from bigott.storage.folders import PathLike, filesystem, resolve


def open_member(archive: zipfile.ZipFile, name: str, budget: int) -> IO[bytes]:
    member = archive.getinfo(name)
    # Only of these two does zipfile unpack no more than it is asked for.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        check_fits(f"Unpacking {name} from its archive", 2 * member.file_size, budget, "or unpack it first")
    return archive.open(member)


def _only_member(stream: IO[bytes], budget: int) -> IO[bytes]:
    archive = zipfile.ZipFile(stream)
    names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
    if len(names) != 1:
        raise ValueError(f"the archive holds {len(names)} files, not one. Unpack it, and pass the files to read")
    return open_member(archive, names[0], budget)


_DECOMPRESSORS: dict[str, Callable[[IO[bytes], int], Any]] = {
    ".gz": lambda stream, _: gzip.open(stream),  # noqa: SIM115
    ".bz2": lambda stream, _: bz2.open(stream),  # noqa: SIM115
    ".xz": lambda stream, _: lzma.open(stream),  # noqa: SIM115
    ".zip": _only_member,
    ".zst": lambda stream, _: pa.CompressedInputStream(stream, "zstd"),
}
_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".mat", ".pkl", ".h5", ".tar", ".tgz", ".graphml", ".gml")


def reading(path: str) -> AbstractContextManager[None]:
    """Put the name of the file on whatever goes wrong below."""
    return failing_as(DataError, "read", path)


@dataclass(frozen=True)
class InputFile:
    path: str = field(repr=False)
    size: int

    def __post_init__(self) -> None:
        if self.suffix in _OTHER_FORMATS:
            raise DataError(
                f"{self.name} is a {self.suffix} file, which bigott does not read. "
                "Save its table as CSV or Parquet, or load it in Python and pass the rows."
            )

    @property
    def name(self) -> str:
        """The file, for messages."""
        return shown(self.path)

    @property
    def _suffixes(self) -> tuple[str, str]:
        stem, last = os.path.splitext(self.name.lower().removesuffix(f"?{MASK}"))
        return (os.path.splitext(stem)[1], last) if last in _DECOMPRESSORS else (last, "")

    @property
    def suffix(self) -> str:
        """The ending that tells the format, before any that tells the compression."""
        return self._suffixes[0]

    @contextmanager
    def open(self, budget: int) -> Iterator[tuple[IO[bytes], Callable[[], int]]]:
        """The decompressed bytes, and a function that says how much of the file has been read."""
        with reading(self.path), ExitStack() as stack:
            system, path = filesystem(resolve(self.path))
            raw = stack.enter_context(system.open(path, "rb") if "://" in self.path else open(path, "rb"))  # noqa: SIM115
            compression = self._suffixes[1]
            stream = stack.enter_context(_DECOMPRESSORS[compression](raw, budget)) if compression else raw
            yield stream, lambda: raw.tell() if not raw.closed and raw.seekable() else self.size


def _matching(name: str) -> list[InputFile]:
    system, path = filesystem(resolve(name))
    system.invalidate_cache()
    label = shown(name)
    if system.isdir(path):
        raise DataError(f"{label} is a folder. Give a file, or a pattern such as '{label.rstrip('/')}/*.csv'.")
    if system.exists(path):
        return [InputFile(name, system.size(path))]
    found = system.glob(path, detail=True) if glob.has_magic(name) else {}
    files = [
        InputFile(system.unstrip_protocol(each) if "://" in name else each, details["size"])
        for each, details in sorted(found.items())
        if details["type"] != "directory"
    ]
    if not files:
        raise DataError(f"No file matches {label}." if glob.has_magic(name) else f"There is no file {label}.")
    return files


def find_files(paths: Sequence[PathLike]) -> list[InputFile]:
    """The files that paths, URLs and globs stand for. A name that exists is never taken for a pattern."""
    files = []
    for name in (os.fspath(path) for path in paths):
        with reading(name):
            files += _matching(name)
    return files
