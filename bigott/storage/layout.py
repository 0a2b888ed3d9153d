"""What makes a folder a store, and how one is replaced in a single step.

The arrays of a store live in a subgroup, a generation, which the manifest in the root `zarr.json` names. A writer
fills a new generation and then replaces that one file. This needs no renaming of folders, which object stores lack.
"""

import hashlib
import json
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from bigott.errors import StoreError
from bigott.storage.folders import Folder, PathLike, resolve

FORMAT_VERSION = 2
_WRITTEN_AS = {"tensor": 1, "result": 1, "checkpoint": 2}
"""Each content is written in the oldest version that holds it, so that older releases read what they can."""
METADATA = "zarr.json"
_GENERATION = re.compile(r"bigott-[0-9a-f]{16}")

Manifest = dict[str, Any]


def digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def group_metadata(attributes: dict[str, Any]) -> bytes:
    return json.dumps({"zarr_format": 3, "node_type": "group", "attributes": attributes}).encode()


def _claimed_manifest(folder: Folder) -> Manifest | None:
    """The manifest, unverified, or None if the folder has none. A newer format is neither read nor replaced."""
    try:
        manifest = json.loads(folder.read(METADATA) or b"")["attributes"]["bigott"]
        version = int(manifest["version"])
    except ValueError, KeyError, TypeError:
        return None
    if version > FORMAT_VERSION:
        raise StoreError(
            f"{folder} has format version {version}, and this bigott knows versions up to {FORMAT_VERSION}. "
            "Upgrade bigott."
        )
    return manifest


def _why_no_manifest(folder: Folder) -> str:
    names = folder.names()
    if not names:
        return f"There is no store at {folder}."
    if not any(map(_GENERATION.fullmatch, names)):
        return f"{folder} is not a bigott store. To make one from a file, use `bigott ingest`."
    if METADATA in names:
        return f"{folder} is damaged: its {METADATA} holds no readable manifest. Restore it or write it again."
    return f"{folder} is an unfinished store: its writer was stopped or is still running. Write it again."


def read_manifest(folder: Folder, content: str | None = None) -> Manifest:
    """The verified manifest of a store, which must hold `content` if that is given."""
    manifest = _claimed_manifest(folder)
    if manifest is None:
        raise StoreError(_why_no_manifest(folder))
    if manifest.pop("digest", None) != digest(manifest):
        raise StoreError(f"{folder} is damaged: its {METADATA} fails its checksum. Restore it or write it again.")
    if content is not None and manifest["content"] != content:
        raise StoreError(f"{folder} holds a {manifest['content']}, not a {content}.")
    return manifest


def content_of(path: PathLike) -> str:
    """What a store holds: "tensor", "result" or "checkpoint"."""
    return read_manifest(Folder(resolve(path)))["content"]


def exists(path: PathLike) -> bool:
    """Whether anything is there, other than an empty folder or the leavings of a writer that was stopped."""
    return not all(map(_GENERATION.fullmatch, Folder(resolve(path)).names()))


def check_writable(path: PathLike, overwrite: bool) -> None:
    """Refuse now what writing a store to `path` would refuse later."""
    folder = Folder(resolve(path))
    if exists(path):
        others = [name for name in folder.names() if name != METADATA]
        only_generations = bool(others) and all(map(_GENERATION.fullmatch, others))
        if _claimed_manifest(folder) is None and not only_generations:
            raise StoreError(f"{folder} exists and is not a bigott store, so it is never replaced. Give another path.")
        if not overwrite:
            raise StoreError(f"{folder} already exists. Give another path, or overwrite=True (--overwrite).")
    directory = folder.nearest_directory()
    if directory is not None and not (directory.is_dir() and os.access(directory, os.W_OK)):
        raise StoreError(f"Cannot write {folder}: {directory} is not a writable folder.")


def _sweep(folder: Folder, generations: list[str]) -> None:
    """Remove those of `generations` that the manifest does not name. Nothing else in a folder is ever removed."""
    current = (_claimed_manifest(folder) or {}).get("generation")
    for name in filter(_GENERATION.fullmatch, generations):
        if name != current:
            (folder / name).remove()


def _publish(folder: Folder, manifest: Manifest) -> None:
    generation = manifest["generation"]
    if (folder / generation).read(METADATA) is None:
        raise StoreError(f"Another writer took over {folder} while this one was running. Give each its own path.")
    plain = json.loads(json.dumps(manifest, default=lambda value: value.tolist()))
    metadata = group_metadata({"bigott": {**plain, "digest": digest(plain)}})
    folder.replace(METADATA, metadata, staging=f"{generation}/manifest.partial")


@contextmanager
def new_generation(path: PathLike, content: str, overwrite: bool) -> Iterator[tuple[Folder, Manifest]]:
    """Give a folder for arrays and a manifest to fill in. They become the store if the block ends normally."""
    check_writable(path, overwrite)
    folder = Folder(resolve(path))
    created = folder.local and not os.path.exists(folder.url)
    earlier = folder.names()
    _sweep(folder, earlier)
    generation = f"bigott-{secrets.token_hex(8)}"
    manifest = {"version": _WRITTEN_AS[content], "content": content, "generation": generation}
    try:
        (folder / generation).write(METADATA, group_metadata({}))
        yield folder / generation, manifest
        _publish(folder, manifest)
    finally:
        # What cannot be removed now is swept by the next writer, and must not hide the error that led here.
        with suppress(StoreError, OSError):
            _sweep(folder, [*earlier, generation])
            if created and not folder.names():
                os.rmdir(folder.url)
