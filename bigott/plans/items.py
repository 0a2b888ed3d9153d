"""The items on one side of a plan."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bigott.errors import ProblemError
from bigott.tensors.convert import is_instance


@dataclass(frozen=True, eq=False)
class Items:
    weights: np.ndarray
    ids: np.ndarray | None = None
    """The user's id for each position, or None where the positions are the ids."""

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def even(self) -> bool:
        """Whether all items with any weight have the same."""
        positive = self.weights[self.weights > 0]
        return bool(positive.max() - positive.min() <= 1e-9 * positive.max())

    def names(self, positions: np.ndarray) -> np.ndarray:
        return positions.astype(np.int64) if self.ids is None else self.ids[positions]

    def positions(self, names: Any, what: str) -> np.ndarray:
        """Where the items with these ids are. Ids are compared as text, so 17 finds the id "17" of a file."""
        import pandas as pd

        known = pd.Index(self.names(np.arange(len(self)))).astype(str)
        if not known.is_unique:
            raise ProblemError(f"The {what} go by id, but the id {known[known.duplicated()][0]!r} occurs twice.")
        wanted = pd.Index(list(names), dtype=object).astype(str)
        positions = known.get_indexer(wanted)
        if (positions < 0).any():
            raise ProblemError(
                f"The {what} name {wanted[positions.argmin()]!r}, which is not among the {len(self):,} items "
                f"({', '.join(known[:3])}, ...)."
            )
        return positions

    def arrange(self, values: Any, what: str, missing: Any) -> np.ndarray:
        """One value for each position, from a sequence by position, or from a dict or Series by id."""
        if isinstance(values, Mapping) or is_instance(values, "pandas", "Series"):
            values = dict(values.items())
            arranged = np.full(len(self), missing, dtype=object)
            arranged[self.positions(values, what)] = np.fromiter(values.values(), object, len(values))
            return arranged
        arranged = values if isinstance(values, np.ndarray) else np.asarray(values, dtype=object)
        if arranged.shape != (len(self),):
            raise ProblemError(f"The {what} have shape {arranged.shape}, but there are {len(self):,} items.")
        return arranged
