"""Tensors from arrays or from the paths of stores."""

import os
from typing import Any

from bigott.tensors.base import Tensor
from bigott.tensors.convert import as_tensor


def tensor_of(data: Any, name: str, budget: int | None = None, infinite: bool = False) -> Tensor:
    """A tensor from an array of any supported library, or from the path or URL of a store."""
    if not isinstance(data, str | os.PathLike):
        return as_tensor(data, name, budget, infinite)
    from bigott.storage.tensors import open_tensor

    return open_tensor(data)
