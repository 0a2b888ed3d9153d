"""Open whatever a store holds."""

from __future__ import annotations

from typing import Any

from bigott.errors import StoreError
from bigott.redaction import shown
from bigott.storage.folders import PathLike
from bigott.storage.layout import content_of


def open(path: PathLike) -> Any:
    """The tensor or the result at a path or an fsspec URL. Of a tensor, only the metadata is read."""
    content = content_of(path)
    if content == "tensor":
        from bigott.storage.tensors import open_tensor

        return open_tensor(path)
    if content == "result":
        from bigott.storage.results import open_result

        return open_result(path)
    raise StoreError(
        f"{shown(path)} holds a {content}. To resume from it, align again with checkpoint={shown(path)!r}."
    )
