"""Every error and warning that bigott raises on purpose."""

from collections.abc import Iterator
from contextlib import contextmanager

from bigott.redaction import redacted, shown


class BigottError(Exception):
    """The base of bigott's errors. The message names the cause, and never a URL's secrets."""

    def __init__(self, *parts: object) -> None:
        super().__init__(*(redacted(part) if isinstance(part, str) else part for part in parts))


class DataError(BigottError, ValueError):
    """An array or a file holds something that cannot become a tensor."""


class ProblemError(BigottError, ValueError):
    """The axes, weights, loss or options do not fit the tensors."""


class BudgetError(BigottError, MemoryError):
    """The job cannot be done in the memory allowed."""


class StoreError(BigottError):
    """A store cannot be read or written."""


class DeviceError(BigottError):
    """The GPU or the cluster that was asked for cannot be used."""


class GpuFaultError(DeviceError):
    """There is a GPU, and it does not work."""

    @classmethod
    def of(cls, error: Exception) -> GpuFaultError:
        first_line = str(error).strip().partition("\n")[0]  # A compiler's log may follow.
        return cls(f"The GPU failed with {type(error).__name__}: {first_line.rstrip('.')}.")


class DeviceWarning(UserWarning):
    """The GPU failed, and the work went to the CPU."""


class EstimateWarning(UserWarning):
    """A value is an estimate from samples, because the exact one would take too long."""


class ConvergenceWarning(UserWarning):
    """The solver stopped while the plans were still improving."""


@contextmanager
def plain_interrupts() -> Iterator[None]:
    """Ctrl-C during a kernel that returns arrays comes out of Numba as the cause of a `SystemError`. Unwrap it."""
    try:
        yield
    except SystemError as error:
        cause: BaseException | None = error
        while isinstance(cause, SystemError):
            cause = cause.__cause__
        if isinstance(cause, KeyboardInterrupt):
            raise cause from None
        raise


@contextmanager
def failing_as(kind: type[BigottError], action: str, url: str) -> Iterator[None]:
    """Turn what a library raises about a path or a URL into "Cannot <action> <url>: <why>"."""
    try:
        yield
    except BigottError, MemoryError:
        raise
    except Exception as error:  # File systems, decompressors and parsers raise their own classes, which share no base.
        failure = kind(f"Cannot {action} {shown(url)}: {redacted(str(error), url) or type(error).__name__}")
        if "://" not in url and shown(url) == url:
            raise failure from error
        # A traceback would print the library's own text, with this URL or a signed one that it was redirected to.
        try:
            raise failure from None
        finally:
            failure.__context__ = None
