"""The diagonal's pull on a term's costs.

The cost of pairing i with k holds all pairs as they are, i's own and k's among them. So it compares the diagonal cells
(i, i) and (k, k) with ordinary ones. Where the diagonal stands out, as in distances and kernels, that favours whatever
the plan has. Had i taken k and left its partner to k's owner, diagonal cells would meet only each other.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bigott.matching.shortlists import owners_of
from bigott.objectives.fibers import BATCH
from bigott.objectives.operands import Operands
from bigott.objectives.strategy import Form
from bigott.plans.ragged import batches
from bigott.problem.posed import Comparison


@dataclass(frozen=True, eq=False)
class _Cells:
    """An array whose first two axes are the plan's."""

    array: np.ndarray
    layers: tuple[np.ndarray, ...]
    """The paired items of the other axes."""

    def __call__(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return self.array[first, second][:, *self.layers].reshape(len(first), -1)


@dataclass(frozen=True, eq=False)
class Pull:
    term: Comparison
    x: _Cells
    y: _Cells
    partners: np.ndarray
    owners: np.ndarray

    @classmethod
    def of(cls, operands: Operands, name: str, partners: Mapping[str, np.ndarray]) -> Pull | None:
        """None unless the term's arrays relate pairs of the plan's items."""
        term = operands.term
        axes = [axis for axis, letter in enumerate(term.axes) if letter == name]
        if len(axes) != 2 or operands.strategy.form is not Form.ARRAYS:
            return None
        layers = [
            _ends(partners[letter]) if letter in partners else term.fixed[letter].to_sparse().nonzero()
            for letter in term.axes.replace(name, "")
        ]
        x, y = (
            _Cells(np.moveaxis(operand.array, axes, (0, 1)), np.ix_(*(ends[side] for ends in layers)))
            for side, operand in enumerate(operands.sides)
        )
        return cls(term, x, y, partners[name], owners_of(partners[name], len(y.array)))

    def __call__(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """By how much the costs of these pairs are too high, at a weight of 1."""
        parts = batches(np.full(len(rows), self.x.array[0, 0].size), BATCH)
        return np.concatenate([np.empty(0), *(self._at(rows[part], columns[part]) for part in parts)]) / self.term.mass

    def _at(self, i: np.ndarray, k: np.ndarray) -> np.ndarray:
        """Source i has target m, and source j has target k."""
        x, y, loss, j, m = self.x, self.y, self.term.loss, self.owners[k], self.partners[i]
        x_ii, y_kk, paired, taken = x(i, i), y(k, k), m[:, None] >= 0, j[:, None] >= 0
        pull = -2 * paired * loss(x_ii, y_kk)
        for x_ij, y_km in (x(i, j), y(k, m)), (x(j, i), y(m, k)):
            pull += paired * loss(x_ii, y_km) + taken * (loss(x_ij, y_kk) - paired * loss(x_ij, y_km))
        return pull.sum(1)


def _ends(partners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.flatnonzero(partners >= 0), partners[partners >= 0]
