"""What every route returns: the part of minus the gradient that differs between plans with the same marginals."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.sparse
from scipy.sparse import csr_array

from bigott.kernels.placement import like, namespace, on_gpu, on_host, placed
from bigott.kernels.products import add_product
from bigott.kernels.selection import Factors, Ranking, Selection, select
from bigott.kernels.threads import matmul
from bigott.plans.auctions.index import great_products
from bigott.plans.base import Plan
from bigott.plans.ragged import row_numbers
from bigott.plans.sparse import SparsePlan

F = np.float32

_MANY_COLUMNS = 4096
"""Beyond this, a tree proposes a row's columns sooner than a matrix product ranks them all."""
_SAMPLED = 256
"""The least gain among this many columns stands for a row's least."""


class _Shifts(NamedTuple):
    """Factors that stand for a term for each row plus one for each column."""

    left: np.ndarray
    right: np.ndarray


@dataclass(frozen=True, eq=False)
class Gain:
    """A float32 matrix, left as a sum of parts so that it need not fit in memory.

    The parts are a `dense` matrix, `factors` (U, V) that stand for U @ V.T, and sparse `products` (A, B) for A @ B.
    A gain is used up by adding it to another, by scaling it or by `to_dense`, which all reuse its dense part.
    """

    shape: tuple[int, int]
    dense: np.ndarray | None = None
    factors: tuple[tuple[np.ndarray, np.ndarray], ...] = ()
    products: tuple[tuple[csr_array, csr_array], ...] = ()

    @classmethod
    def of_entries(cls, matrix: csr_array) -> Gain:
        identity = scipy.sparse.eye_array(matrix.shape[0], format="csr", dtype=F)
        return cls(matrix.shape, products=((identity, matrix.astype(F)),))

    @classmethod
    def of_shifts(cls, rows: np.ndarray, columns: np.ndarray) -> Gain:
        """rows[i] + columns[k]."""
        left, right = np.column_stack([rows, np.ones_like(rows)]), np.column_stack([np.ones_like(columns), columns])
        return cls((len(rows), len(columns)), factors=(_Shifts(left, right),))

    def without_shifts(self) -> tuple[Gain, np.ndarray, np.ndarray]:
        """The rest of the gain, which may be sparse; and the terms for whole rows and for whole columns."""
        rows, columns = np.zeros(self.shape[0]), np.zeros(self.shape[1])
        for left, right in (pair for pair in self.factors if isinstance(pair, _Shifts)):
            rows, columns = rows + left[:, 0], columns + left[0, 1] * right[:, 1]
        return (
            replace(self, factors=tuple(pair for pair in self.factors if not isinstance(pair, _Shifts))),
            rows,
            columns,
        )

    @property
    def sparse(self) -> bool:
        return self.dense is None and not self.factors

    @property
    def gpu(self) -> bool:
        """Whether any part is on the GPU."""
        return on_gpu(self.dense) or any(on_gpu(left) for left, _ in self.factors)

    def __add__(self, other: Gain) -> Gain:
        dense = other.dense if self.dense is None else self.dense
        if self.dense is not None and other.dense is not None:
            dense, addend = (
                placed(part, on_gpu(self.dense) or on_gpu(other.dense)) for part in (self.dense, other.dense)
            )
            dense += addend
        return Gain(self.shape, dense, self.factors + other.factors, self.products + other.products)

    def scaled(self, factor: float) -> Gain:
        if factor == 1:
            return self
        dense = None if self.dense is None else np.multiply(self.dense, F(factor), out=self.dense)
        factors = tuple(_times(pair, factor) for pair in self.factors)
        return Gain(self.shape, dense, factors, tuple((left * F(factor), right) for left, right in self.products))

    def inner(self, plan: Plan) -> float:
        """The sum of the gain times the plan."""
        total = sum(float((like(left, right) * plan.pull(right)).sum(dtype=float)) for left, right in self.factors)
        products, matrix = Gain(self.shape, products=self.products), plan.matrix
        if not isinstance(plan, SparsePlan):
            parts = [self.dense, products.to_dense(on_gpu(matrix)) if self.products else None]
            return total + sum(
                float((like(part, matrix) * matrix).sum(dtype=float)) for part in parts if part is not None
            )
        if self.dense is not None:
            total += float(
                on_host(self.dense[like(row_numbers(matrix), self.dense), like(matrix.indices, self.dense)])
                @ matrix.data
            )
        if self.products:
            total += float(
                products.select(Ranking.plain(self.shape[0], np.zeros(self.shape[1])), 0, matrix).listed @ matrix.data
            )
        return total

    def _merged(self, gpu: bool = False) -> Gain:
        """The same gain with at most one part of each kind, on the GPU if asked or if any part is there."""
        gpu = gpu or self.gpu
        factors, products = (
            tuple((placed(left, gpu), placed(right, gpu)) for left, right in self.factors),
            self.products,
        )
        if len(factors) > 1:
            factors = ((np.hstack([left for left, _ in factors]), np.hstack([right for _, right in factors])),)
        if len(products) > 1:
            lefts, rights = zip(*products, strict=True)
            products = ((scipy.sparse.hstack(lefts, format="csr"), scipy.sparse.vstack(rights, format="csr")),)
        return Gain(self.shape, None if self.dense is None else placed(self.dense, gpu), factors, products)

    def _dense_rows(self, rows: slice) -> np.ndarray:
        parts = [matmul(left[rows], right.T) for left, right in self.factors]
        parts += [] if self.dense is None else [self.dense[rows]]
        for part in parts[1:]:
            parts[0] += part
        return parts[0]

    def to_dense(self, gpu: bool = False) -> np.ndarray:
        if self.sparse:
            matrix = namespace(gpu).zeros(self.shape, F)
        else:
            matrix = namespace(gpu).ascontiguousarray(placed(self._merged(gpu)._dense_rows(slice(None)), gpu), F)
        for left, right in self.products:
            add_product(matrix, csr_array(left), csr_array(right))
        return matrix

    def select(self, ranking: Ranking, count: int, bonus: csr_array | None = None) -> Selection:
        """The best `count` columns of each row, and the gain at the pairs of `bonus`."""
        merged = self._merged()
        dense = None if self.sparse else lambda rows: on_host(merged._dense_rows(rows))
        return select(ranking, count, dense=dense, product=next(iter(merged.products), None), bonus=bonus)

    def propose(self, ranking: Ranking, count: int, plan: Plan, bonus: csr_array | None = None) -> Selection:
        """Like `select`, for a plain ranking at about this plan's prices.

        Where wide factors stand beside a sparse part, as features do beside graphs, only some pairs compete: those of
        the sparse part, and those that the factors alone rank high.
        """
        if self.dense is not None or not (self.factors and self.products) or self.shape[1] <= _MANY_COLUMNS:
            return self.select(ranking, count, bonus)
        merged = self._merged()
        left, right = (np.ascontiguousarray(on_host(side), F) for side in merged.factors[0])
        partners = on_host(plan.push(left)) / np.maximum(plan.target.weights, 1e-30)[:, None]
        near = great_products(left, right, ranking.bias, partners, count)
        found = select(ranking, count, product=merged.products[0], bonus=bonus, factors=Factors(left, right, near))
        return found._replace(floor=matmul(left, right[:: len(right) // _SAMPLED].T).min(1))

    def centred(self) -> tuple[Gain, float]:
        """The gain less its row and column means, and its spread about them. Both come from a few rows."""
        (n, m), merged = self.shape, self._merged()
        rows = slice(0, None, max(1, n // 128))
        products = tuple((left[rows], right) for left, right in merged.products)
        factors = tuple((left[rows], right) for left, right in merged.factors)
        dense = None if self.dense is None else self.dense[rows].copy()
        block = Gain((len(range(n)[rows]), m), dense, factors, products).to_dense()
        row_means = np.zeros(n, F) if self.dense is None else self.dense.mean(1)
        for left, right in merged.factors:
            row_means += left @ right.mean(0)
        for left, right in merged.products:
            row_means += left @ right.mean(1)
        block -= row_means[rows, None]
        column_means = block.mean(0)
        return merged + Gain.of_shifts(-row_means, -column_means), float((block - column_means).std())


def _times(pair: tuple[np.ndarray, np.ndarray], factor: float) -> tuple[np.ndarray, np.ndarray]:
    left = pair[0] * F(factor)
    return pair._replace(left=left) if isinstance(pair, _Shifts) else (left, pair[1])
