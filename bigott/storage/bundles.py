"""Named arrays with JSON attributes: the stored form of results and checkpoints."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bigott.storage.arrays import StoredArray, check_free, write_array
from bigott.storage.folders import Folder, PathLike, resolve
from bigott.storage.layout import new_generation, read_manifest


def write_bundle(
    path: PathLike,
    content: str,
    attributes: Mapping[str, Any],
    arrays: Mapping[str, np.ndarray],
    *,
    overwrite: bool = False,
) -> None:
    """Write a store, whole or not at all. Arrays hold numbers in any shape, or ids in one dimension."""
    with new_generation(path, content, overwrite) as (folder, manifest):
        # A name may hold a plan's letter, and "a" and "A" are one folder on some disks, so folders are numbered.
        manifest["names"] = list(arrays)
        manifest["attributes"] = dict(attributes)
        manifest["arrays"] = {
            f"array_{number}": write_array(folder, f"array_{number}", np.asarray(array))
            for number, array in enumerate(arrays.values())
        }


def read_bundle(path: PathLike, content: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The attributes and the verified arrays of a store that holds `content`."""
    root = Folder(resolve(path))
    manifest = read_manifest(root, content)
    stored = [StoredArray.of(root / manifest["generation"], *named) for named in manifest["arrays"].items()]
    check_free(root, sum(array.nbytes for array in stored))
    return manifest["attributes"], {name: array.read() for name, array in zip(manifest["names"], stored, strict=True)}
