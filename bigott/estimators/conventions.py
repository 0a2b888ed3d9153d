"""What scikit-learn's parameters mean to the solvers."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from bigott.api.running import checked_count
from bigott.errors import ConvergenceWarning, ProblemError
from bigott.solvers.barycenter import Solution


def generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31 - 1)
    if isinstance(random_state, np.random.Generator):
        return random_state
    return np.random.default_rng(checked_count(random_state, "random_state", 0))


def checked_clusters(count: Any, length: int, items: str) -> int:
    if count is None or checked_count(count, "n_clusters", 1) > length:
        raise ProblemError(
            f"n_clusters={count!r} must be a number from 1 to {length:,}, which is how many {items} there are."
        )
    return int(count)


def warn_if_unsettled(solution: Solution) -> None:
    if not solution.converged:
        warnings.warn("The clusters were still changing at the last step allowed.", ConvergenceWarning, stacklevel=3)
