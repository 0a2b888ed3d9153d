"""The few file operations that a store needs, on a local disk or any fsspec URL."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fsspec

from bigott.errors import StoreError, failing_as
from bigott.redaction import shown

PathLike = str | os.PathLike[str]


def resolve(path: PathLike) -> str:
    """A URL as it is, and a local path made absolute, so that it means the same to another process."""
    text = os.fspath(path).removeprefix("file://")
    return text.rstrip("/") if "://" in text else os.path.abspath(os.path.expanduser(text))


def filesystem(url: str) -> tuple[Any, str]:
    """The fsspec file system of a resolved path, and the path within it."""
    return fsspec.core.url_to_fs(url) if "://" in url else (fsspec.filesystem("file"), url)


@dataclass(frozen=True, repr=False)
class Folder:
    """A resolved path. Every failure of the file system comes out as a `StoreError`."""

    url: str

    def __repr__(self) -> str:
        return shown(self.url)

    def __truediv__(self, name: str) -> Folder:
        return Folder(f"{self.url}/{name}")

    @property
    def local(self) -> bool:
        return "://" not in self.url

    @contextmanager
    def _access(self, action: str) -> Iterator[tuple[Any, str]]:
        with failing_as(StoreError, action, self.url):
            yield filesystem(self.url)

    def names(self) -> list[str]:
        """What the folder holds: nothing if it is absent, and its own name if it is a file."""
        with self._access("list") as (system, path):
            system.invalidate_cache(path)
            try:
                found = system.ls(path, detail=False)
            except FileNotFoundError:
                return []
            return [name.rstrip("/").rpartition("/")[2] for name in found if not name.endswith(f"{path}/")]

    def read(self, name: str) -> bytes | None:
        """The bytes of a file, or None if it is absent."""
        with (self / name)._access("read") as (system, path):
            try:
                return Path(path).read_bytes() if self.local else system.cat_file(path)
            except FileNotFoundError, NotADirectoryError:
                return None

    def write(self, name: str, data: bytes) -> None:
        with (self / name)._access("write") as (system, path):
            if not self.local:
                system.pipe_file(path, data)
                return
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "wb") as file:
                file.write(data)
                file.flush()
                # Without this, a power cut could keep the new manifest and lose the chunks that it names.
                os.fsync(file.fileno())

    def replace(self, name: str, data: bytes, staging: str) -> None:
        """Write a file in one step. An object store does that anyway; a disk needs a rename from `staging`."""
        self.write(staging if self.local else name, data)
        if self.local:
            with self._access("write") as (_, path):
                os.replace(f"{path}/{staging}", f"{path}/{name}")

    def remove(self) -> None:
        with self._access("remove") as (system, path):
            system.invalidate_cache(path)
            if system.exists(path):
                system.rm(path, recursive=True)

    def nearest_directory(self) -> Path | None:
        """The closest local directory that exists, this one included."""
        path = Path(self.url)
        return next(place for place in (path, *path.parents) if os.path.exists(place)) if self.local else None
