"""Every error and warning that bigott raises on purpose."""


class BigottError(Exception):
    """The base of bigott's errors. The message names the cause."""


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


class EstimateWarning(UserWarning):
    """A value is an estimate from samples, because the exact one would take too long."""


class ConvergenceWarning(UserWarning):
    """The solver stopped while the plans were still improving."""
