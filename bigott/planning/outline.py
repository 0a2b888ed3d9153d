"""Problems that have shapes and counts but no arrays, for refusing a job before its items take any memory."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from bigott.objectives.footprint import SPARSE_COST_BYTES, SPARSE_PLAN_BYTES
from bigott.planning.budget import Budget, within_budget
from bigott.planning.resources import Resources
from bigott.planning.strategies import job_of
from bigott.plans.items import Items
from bigott.plans.polytope import Polytope
from bigott.plans.sparse import SparsePlan
from bigott.problem.posed import FEATURES, Classes, Comparison, PairCosts, Problem, fitted_loss
from bigott.problem.terms import AnyTerm, Cost, Term
from bigott.tensors.base import Tensor, ValueSummary
from bigott.tensors.chunk import CHUNK_ENTRIES, Chunk
from bigott.tensors.dense import DenseTensor
from bigott.tensors.points.tensor import PointTensor

_GIVEN_BYTES = 64
"""For each item of a fixed plan, and each feature: its weights, and its entry in the plan."""
_WORTH_CHECKING = 2**26
"""A job that needs fewer bytes for its items is checked whole first, so that any fault in it is named first."""


class TensorOutline(Tensor):
    """Stands for a tensor of this shape with the entries of `like`, or else with any value in every cell."""

    def __init__(self, shape: Sequence[int], like: Tensor, filled: bool = False) -> None:
        self.shape, self._like, self._filled = tuple(shape), like, filled
        self.in_memory, self.antisymmetric = like.in_memory or filled, like.antisymmetric and not filled

    @property
    def chunk_sizes(self) -> tuple[int, ...]:
        """A filled one lists only its first chunk, since it may have billions."""
        return (min(self.size, CHUNK_ENTRIES),) if self._filled else self._like.chunk_sizes or (0,)

    @property
    def nnz(self) -> int:
        return self.size if self._filled else self._like.nnz

    @property
    def summary(self) -> ValueSummary:
        values = self._like.possible_values()
        return ValueSummary(values[0], values[-1], None) if self._filled else self._like.summary

    @property
    def fingerprint(self) -> str:
        raise TypeError("An outline has no entries.")

    def chunk(self, number: int) -> Chunk:
        raise TypeError("An outline has no entries.")

    def ids(self, axis: int) -> None:
        return None


class _EvenItems(Items):
    even = True


class _Matching(NamedTuple):
    nnz: int


def check_items(
    terms: Sequence[AnyTerm],
    resources: Resources,
    plan: Callable[[Problem, Resources], Any],
    fixed: Any = None,
    unbalanced: Any = None,
) -> None:
    """Refuse now a job whose items alone are too many. `plan` is what the job's problem will have to pass."""
    given = {FEATURES, *map(str, fixed if isinstance(fixed, Collection) else ())}
    sparse_costs = [term.matrix for term in terms if isinstance(term, Cost) and not _is_array(term.matrix)]
    cost_bytes = SPARSE_COST_BYTES * sum(matrix.nnz for matrix in sparse_costs)
    sizes = ((name, sum(shape)) for name, shape in _shapes(terms).items())
    item_bytes = sum(count * (_GIVEN_BYTES if name in given else SPARSE_PLAN_BYTES) for name, count in sizes)
    loaded = sum(8 * term.matrix.size for term in terms if isinstance(term, Cost) and _is_stored_array(term.matrix))
    if item_bytes + cost_bytes + loaded <= max(resources.budget, _WORTH_CHECKING):
        return
    problem = outline(terms, given, unbalanced is not None and unbalanced is not False)

    def fit(resources: Resources) -> None:
        Budget.all_of(resources)[0].take(item_bytes + cost_bytes + loaded, "items alone")
        plan(problem, resources.with_budget(resources.budget - cost_bytes))

    within_budget(fit, resources, job_of(problem))


def outline(terms: Sequence[AnyTerm], fixed: Collection[str] = (), unbalanced: bool = False) -> Problem:
    """The terms hold tensors. Sparse costs are left out."""
    stiffness, polytopes, plans = (1.0, 1.0) if unbalanced else None, {}, {}
    for name, shape in _shapes(terms).items():
        source, target = (_EvenItems(np.broadcast_to(1.0, length)) for length in shape)
        polytopes[name] = Polytope(name, source, target, stiffness=stiffness)
        if name in fixed or name == FEATURES:
            plans[name] = SparsePlan(_Matching(max(shape)), source, target)
    posed = [_posed(term, polytopes, plans) for term in terms if not isinstance(term, Cost) or _is_array(term.matrix)]
    polytopes.pop(FEATURES, None)
    return Problem(posed, polytopes, {name: plan for name, plan in plans.items() if name in polytopes})


def _is_array(matrix: Tensor) -> bool:
    return isinstance(matrix, DenseTensor) or matrix.filled


def _is_stored_array(matrix: Tensor) -> bool:
    return matrix.filled and not matrix.in_memory


def _sides(term: Term) -> tuple[Tensor, Tensor, str]:
    source, target = (
        side if isinstance(side, PointTensor) else TensorOutline(side.shape + (1,) * (side.order == 1), side)
        for side in (term.source, term.target)
    )
    return source, target, str(term.axes or term.source.axes).ljust(source.order, FEATURES)


def _shapes(terms: Sequence[AnyTerm]) -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {}
    for term in terms:
        if isinstance(term, Term):
            source, target, axes = _sides(term)
            shapes |= zip(axes, zip(source.shape, target.shape, strict=False), strict=False)
        elif isinstance(term, Cost):
            shapes.setdefault(str(term.plan), (*term.matrix.shape, 1)[:2])
    return shapes


def _posed(term: AnyTerm, polytopes: dict[str, Polytope], plans: dict[str, Any]) -> Comparison | PairCosts | Classes:
    nothing: Any = np.empty((0, 0))
    if not isinstance(term, Term):
        return PairCosts(term.plan, nothing, None) if isinstance(term, Cost) else Classes(term.plan, nothing, 1.0)
    source, target, axes = _sides(term)
    own, fixed = {name: polytopes[name] for name in axes}, {name: plans[name] for name in axes if name in plans}
    return Comparison(source, target, axes, fitted_loss(term.loss, source, target), own, fixed)
