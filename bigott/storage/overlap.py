"""Keep a call's outputs away from its inputs, however their paths are spelled."""

import os
import posixpath
from collections.abc import Hashable, Iterable, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from fsspec.registry import known_implementations

from bigott.errors import StoreError
from bigott.problem.terms import Cost, Term
from bigott.redaction import shown
from bigott.storage.folders import PathLike, resolve
from bigott.tensors.base import Tensor


def paths_in(value: Any) -> tuple[str, ...]:
    """The resolved paths that arguments name, also by way of stored tensors, terms, lists and dicts."""
    if isinstance(value, str | os.PathLike):
        return (resolve(value),)
    if isinstance(value, Tensor):
        return paths_in(getattr(value, "path", None))
    if isinstance(value, Term):
        return paths_in([value.source, value.target])
    if isinstance(value, Cost):
        return paths_in(value.matrix)
    parts = value.values() if isinstance(value, Mapping) else value if isinstance(value, list | tuple) else ()
    return tuple(path for part in parts if not isinstance(part, int | float) for path in paths_in(part))


def _identity(place: Path) -> Hashable:
    """The inode is the same through hard links and mounts, and on disks that ignore letter case."""
    try:
        status = place.stat()
    except OSError:
        return place
    return status.st_dev, status.st_ino


def _lineage(path: PathLike) -> list[Hashable]:
    """What identifies a place, and then each folder above it."""
    url = resolve(path)
    # The last link of a chained URL is where the bytes are.
    protocol, _, rest = (url.rpartition("::")[2] if "://" in url else url).partition("://")
    if not rest or protocol in ("file", "local"):
        place = Path(os.path.realpath(resolve(rest or protocol)))
        return [_identity(each) for each in (place, *place.parents)]
    system = known_implementations.get(protocol, {}).get("class", protocol)
    host, _, inside = rest.partition("?")[0].lstrip("/").partition("/")
    remote = PurePosixPath(posixpath.normpath(f"{host.rpartition('@')[2]}/{inside}"))
    return [(system, each) for each in (remote, *remote.parents)]


def check_apart(output: PathLike, inputs: Iterable[PathLike], role: str = "input") -> None:
    """Refuse an output that is one of `inputs`, holds one, or lies in one."""
    written = _lineage(output)
    for path in inputs:
        read = _lineage(path)
        if written[0] in read or read[0] in written:
            relation = "is" if written[0] == read[0] else "holds" if written[0] in read else "lies inside"
            raise StoreError(
                f"The output {shown(output)} {relation} the {role} {shown(path)}, which is never replaced or written "
                "into, even with overwrite=True (--overwrite). Give the output a path of its own."
            )
