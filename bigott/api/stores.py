"""Write a tensor, and open whatever a store holds."""

from typing import Any

from bigott.errors import DataError, StoreError
from bigott.redaction import shown
from bigott.result import Result
from bigott.storage.folders import PathLike
from bigott.storage.layout import content_of
from bigott.storage.opening import tensor_of
from bigott.tensors.base import Tensor
from bigott.tensors.points.tensor import PointTensor


def save(data: Any, store: PathLike, *, overwrite: bool = False) -> Tensor:
    """Write a tensor, or any array that `align` takes, to a Zarr store. Returns the stored tensor."""
    from bigott.storage.tensors import save_tensor

    if isinstance(data, PointTensor):
        raise DataError("Save the coordinates rather than the Points. Points(path, metric) then reads the store.")
    return save_tensor(tensor_of(data, "array"), store, overwrite=overwrite)


def open(path: PathLike) -> Any:
    """The tensor or the result at a path or an fsspec URL. Of a tensor, only the metadata is read."""
    content = content_of(path)
    if content == "tensor":
        from bigott.storage.tensors import open_tensor

        return open_tensor(path)
    if content == "result":
        from bigott.storage.results import open_result

        return Result.of(open_result(path))
    raise StoreError(
        f"{shown(path)} holds a {content}. To resume from it, make the same call again with checkpoint={shown(path)!r}."
    )
