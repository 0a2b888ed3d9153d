"""Steps that improve a partition by the triplets that were asked, whatever their number and wherever they are kept."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from bigott.gradients.held import Held
from bigott.kernels.agreement import survey, swaps, tally
from bigott.tensors.chunk import Chunk

F = np.float32

_MOST_STEPS = 200
_TOLERANCE = 1e-5


class Partition(NamedTuple):
    value: float
    gains: np.ndarray
    labels: np.ndarray


@dataclass(frozen=True)
class Votes:
    held: Held
    unit: float
    """What brings the largest entry to 1."""

    def tables(self, labels: np.ndarray, count: int) -> np.ndarray:
        """For each item, as anchor and as option, the sum and size of its votes by the other two's clusters."""
        job = partial(_tally, self.unit, labels.astype(np.int32, copy=False), count)
        first, *others = self.held.passes.run([(self.held.tensor, job)])[0]
        return sum(others, first)

    def cells(self, labels: np.ndarray, count: int) -> np.ndarray:
        """The sum and the size of the votes with an anchor in cluster a and options in clusters b and c."""
        return _cells(self.tables(labels, count), labels)

    def fits(self, labels: np.ndarray, count: int) -> np.ndarray:
        """For each item and cluster, the log-likelihood of the item's answers if it lay there."""
        tables = self.tables(labels, count)
        cells = _cells(tables, labels)
        means = cells[..., 0] / (cells[..., 1] + 4)
        agree, differ = np.log1p(means), np.log1p(-means)
        worth = np.stack([agree - differ, agree + differ], axis=-1) / 2
        by_role = np.stack([worth, worth.swapaxes(0, 1)], axis=1)
        return tables.reshape(len(labels), -1) @ by_role.reshape(count, -1).T.astype(F)

    def climb(self, labels: np.ndarray, count: int, bar: float, fixed: bool) -> Partition:
        """Raise the agreement beyond `bar` of the cells [a, a, b]: move many items at once, and fewer if that fails.

        With sizes `fixed`, items swap, and each cell counts by its standard score, so that small clusters have a say.
        """

        def surveyed(labels: np.ndarray) -> Partition:
            value, gains = survey(self.tables(labels, count), labels, bar, fixed)
            return Partition(value, gains, labels)

        best, most = surveyed(labels.astype(np.int32)), len(labels)
        items, places = _moves(best, fixed)
        for _ in range(_MOST_STEPS):
            if not (most := min(most, len(items))):
                break
            labels = best.labels.copy()
            labels[items[:most]] = places[:most]
            trial = surveyed(labels)
            if trial.value <= best.value:
                most //= 2
            elif trial.value - best.value <= _TOLERANCE * abs(best.value):
                return trial
            else:
                best, most, (items, places) = trial, 4 * most, _moves(trial, fixed)
        return best


def _tally(unit: float, labels: np.ndarray, count: int, chunks: Iterable[Chunk]) -> np.ndarray:
    tables = np.zeros((len(labels), 2, count, count, 2), F)
    for chunk in chunks:
        tally(chunk.indices, chunk.values, unit, labels, tables)
    return tables


def _cells(tables: np.ndarray, labels: np.ndarray) -> np.ndarray:
    cells = np.stack([tables[labels == cluster, 0].sum(0, dtype=float) for cluster in range(tables.shape[2])])
    return cells + cells.swapaxes(1, 2) * [-1, 1]


def _moves(partition: Partition, fixed: bool) -> tuple[np.ndarray, np.ndarray]:
    """Items that gain by moving, the best first, and where they go."""
    if fixed:
        pairs = swaps(partition.gains, partition.labels)
        return pairs, partition.labels[pairs[:, ::-1]]
    gains = partition.gains.max(1)
    items = np.argsort(-gains)[: np.count_nonzero(gains > 0)]
    return items, partition.gains[items].argmax(1)
