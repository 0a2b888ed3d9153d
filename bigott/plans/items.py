"""The items on one side of a plan."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from bigott.errors import ProblemError
from bigott.tensors.convert import as_tensor, is_instance


@dataclass(frozen=True, eq=False)
class Items:
    weights: np.ndarray
    """The plan's marginal on this side."""
    ids: np.ndarray | None = None
    """The user's id for each position, or None where the positions are the ids."""
    offered: np.ndarray | None = None
    """The weights that were given, where a partial or unbalanced plan need not keep to them."""

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def even(self) -> bool:
        """Whether all items that were given any weight were given the same."""
        weights = self.weights if self.offered is None else self.offered
        return bool(weights.max() - weights[weights > 0].min() <= 1e-9 * weights.max())

    @property
    def matched(self) -> np.ndarray:
        """Which items have a partner: those that move at least half of the weight that they were given."""
        return (self.weights > 0) & (self.offered is None or self.weights >= 0.499 * self.offered)

    def scaled(self, factor: float) -> Items:
        offered = None if self.offered is None else self.offered * factor
        return replace(self, weights=self.weights * factor, offered=offered)

    def mixed(self, other: Items, share: float) -> Items:
        """The marginal of a mixture of two plans, with this share of the other's."""
        return (
            self
            if self.offered is None
            else replace(self, weights=self.weights + share * (other.weights - self.weights))
        )

    def names(self, positions: np.ndarray) -> np.ndarray:
        return positions.astype(np.int64) if self.ids is None else self.ids[positions]

    def positions(self, names: Any, what: str) -> np.ndarray:
        """Where the items with these ids are. Ids are compared as text, so 17 finds the id "17" of a file."""
        if not len(names):
            return np.empty(0, int)
        known, wanted = _texts(self.names(np.arange(len(self))), what), _texts(names)
        positions = known.get_indexer(wanted)
        if (positions < 0).any():
            raise ProblemError(
                f"The {what} name {wanted[positions.argmin()]!r}, which is not among the {len(self):,} items "
                f"({', '.join(known[:3])}, ...)."
            )
        return positions

    def among(self, names: Any, what: str) -> np.ndarray:
        """Where each item is in a list of ids, which may hold others too."""
        own = _texts(self.names(np.arange(len(self))))
        positions = _texts(names, what).get_indexer(own)
        if (positions < 0).any():
            raise ProblemError(f"The {what} lack the item {own[positions.argmin()]!r}.")
        return positions

    def order_in(self, labels: np.ndarray | None, what: str) -> np.ndarray | None:
        """Where each item is among the labels of a table's rows, or None if the rows are in the items' order.

        A default index names nothing, unless the items' own ids are the same numbers.
        """
        if labels is None or (unnamed(labels) and len(labels) == len(self) and not numbered(self.ids)):
            return None
        order = self.among(labels, what)
        return None if np.array_equal(order, np.arange(len(labels))) else order

    def arrange(self, values: Any, what: str, missing: Any) -> np.ndarray:
        """One value for each position, from a sequence by position, or from a dict or Series by id."""
        if isinstance(values, Mapping) or is_instance(values, "pandas", "Series"):
            arranged, ids = np.full(len(self), missing, dtype=object), _texts(values.keys(), what)
            arranged[self.positions(ids, what)] = np.fromiter((value for _, value in values.items()), object, len(ids))
            return arranged
        arranged = values if isinstance(values, np.ndarray) else np.asarray(values, dtype=object)
        if arranged.shape != (len(self),):
            raise ProblemError(f"The {what} have shape {arranged.shape}, but there are {len(self):,} items.")
        return arranged

    def rows_of(self, values: Any, what: str) -> np.ndarray | csr_array:
        """A float64 row for each position, from a dense or sparse array by position, or from pandas by id."""
        if is_table(values):
            labels = np.asarray(values.index if values.index.nlevels == 1 else values.index.map(str))
            order = self.order_in(labels, what)
            values = values if order is None else values.iloc[order]
        if np.ndim(values) not in (1, 2) or np.shape(values)[0] != len(self):
            raise ProblemError(
                f"The {what} have shape {np.shape(values)}, but need a number or a row for each of {len(self):,} items."
            )
        tensor = as_tensor(values, f"table of {what}")
        if issparse(values):
            return csr_array(values.reshape((len(self), -1)), dtype=float)
        return tensor.to_dense().astype(float, copy=False).reshape(len(self), -1)

    def labelled(self, rows: np.ndarray, like: Any) -> Any:
        """One row for each item, under the items' ids if `like` is a DataFrame or Series."""
        if not is_table(like):
            return rows
        import pandas as pd

        ids = self.names(np.arange(len(self)))
        return pd.DataFrame(rows, ids, like.columns) if rows.ndim == 2 else pd.Series(rows, ids, name=like.name)

    def one_hot(self, labels: Any) -> tuple[csr_array, np.ndarray]:
        """A row for each item, with a 1 in the column of its label if it has one; and the label of each column."""
        import pandas as pd

        codes, classes = pd.factorize(self.arrange(labels, "labels", missing=None))
        labelled = np.flatnonzero(codes >= 0)
        shape = len(codes), max(len(classes), 1)
        return csr_array((np.ones(len(labelled)), (labelled, codes[labelled])), shape=shape), classes


def is_table(values: Any) -> bool:
    return any(is_instance(values, "pandas", kind) for kind in ("Series", "DataFrame"))


def unnamed(ids: np.ndarray | None) -> bool:
    """Whether the ids are only the positions, as in a DataFrame's default index."""
    return ids is None or (ids.dtype.kind in "iu" and np.array_equal(ids, np.arange(len(ids))))


def numbered(ids: np.ndarray | None) -> bool:
    """Whether the ids are the numbers from 0 in some order, so that positions could be taken for them."""
    if ids is None or not str(ids[0]).isdigit():
        return False
    return set(map(str, ids)) == set(map(str, range(len(ids))))


def _texts(names: Any, unique_for: str | None = None) -> Any:
    import pandas as pd

    texts = pd.Index([str(name) for name in names], dtype=object)
    if unique_for and not texts.is_unique:
        raise ProblemError(f"The {unique_for} go by id, but the id {texts[texts.duplicated()][0]!r} occurs twice.")
    return texts
