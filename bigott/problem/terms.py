"""The terms of an objective, as users write them. A fused problem is a list of terms that share plans."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from bigott.losses.fitted import Function


@dataclass(frozen=True, eq=False)
class Term:
    """`weight` times the sum of loss(source[i...], target[k...]) * product over axes d of plan[axes[d]][i_d, k_d].

    With `weight=None`, plans that pair items at random pay as much more than need be in this term as in the first.
    """

    source: Any
    target: Any
    axes: str | None = None
    _: KW_ONLY
    loss: str | Function = "square"
    weight: float | None = 1.0


@dataclass(frozen=True, eq=False)
class Cost:
    """`weight` times the sum of matrix[i, k] * plan[i, k]. A DataFrame goes by its labels, and inf forbids a pair."""

    matrix: Any
    plan: str = "a"
    _: KW_ONLY
    weight: float | None = 1.0


@dataclass(frozen=True, eq=False)
class ClassPenalty:
    """Courty's regulariser, which favours plans in which each target draws on one class of sources.

    It is the sum over targets k and classes c of sqrt(q[k] * the mass that k gets from c), times `strength` and
    what plans that pair items at random pay beyond the unavoidable. It guides the solve, and is no part of the value.
    """

    labels: Any
    plan: str = "a"
    _: KW_ONLY
    strength: float = 0.1


AnyTerm = Term | Cost | ClassPenalty
