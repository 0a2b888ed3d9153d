"""How every CPU kernel is compiled."""

from collections.abc import Callable
from typing import Any

import numba

# Reordering lets sums vectorise. The other fast-math flags would assume that nothing is infinite.
_FLAGS = {"reassoc", "contract", "nsz"}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, and cache on disk. Kernels release the GIL, start no threads and check no bounds."""
    return _compiled(function, _FLAGS)


def strict_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel whose sums are taken in the order written, as those that keep their rounding errors must be."""
    return _compiled(function, False)


def bare_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that allocates nothing, and so need not count references to the many arrays that its pieces share."""
    return _compiled(function, _FLAGS, _nrt=False)


def bare_strict_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that is both bare and strict."""
    return _compiled(function, False, _nrt=False)


def _compiled(function: Callable[..., Any], flags: set[str] | bool, **options: Any) -> Callable[..., Any]:
    options |= {"nogil": True, "fastmath": flags, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # Neither the package's folder nor the user's cache folder can be written.
        return numba.njit(**options)(function)


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """A piece of a kernel, compiled into its caller."""
    return numba.njit(inline="always")(function)
