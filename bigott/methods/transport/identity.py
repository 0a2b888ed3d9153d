"""What a checkpoint of a transport solve has to agree with. Format 1 has the same digests."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse

from bigott.losses.fitted import Loss
from bigott.methods.transport.setting import Options
from bigott.planning.overrides import Overrides
from bigott.problem.posed import Classes, Comparison, PairCosts, Problem
from bigott.tensors.base import Tensor


def problem_identity(problem: Problem) -> list[Any]:
    terms = [_traits(term) if isinstance(term, Comparison) else _fields(term) for term in problem.terms]
    polytopes = [
        [*(side.weights for side in own.sides), own.known, own.forbidden, own.share, own.stiffness]
        + ["adaptive"] * own.adaptive
        for own in problem.polytopes.values()
    ]
    return [terms, polytopes, problem.fixed]


def options_identity(problem: Problem, options: Options, overrides: Overrides) -> list[Any]:
    if overrides.plans == "auto" and (
        options.epsilon is not None or options.smoothing is not None or problem.unbalanced
    ):
        overrides = replace(overrides, plans="dense")
    return [option_fields(replace(options, max_iterations=None)), vars(overrides)]


def option_fields(options: Options) -> dict[str, Any]:
    """`smoothing` counts only where it is given, so that checkpoints from versions without it still agree."""
    return {name: value for name, value in vars(options).items() if name != "smoothing" or value is not None}


def loss_identity(loss: Loss, source: Tensor, target: Tensor) -> np.ndarray:
    """A user's loss is known by its values on the data's range."""
    x, y = (np.linspace(values[0], values[-1], 8) for values in (source.possible_values(), target.possible_values()))
    return loss(x[:, None], y).astype(np.float32)


def _traits(term: Comparison) -> list[Any]:
    return [term.axes, term.weight, loss_identity(term.loss, *term.sides)]


def _fields(term: PairCosts | Classes) -> dict[str, Any]:
    """Barred pairs are among the forbidden ones. Costs count the same sparse as dense, while that is quick."""
    fields = {name: value for name, value in vars(term).items() if name != "barred"}
    if isinstance(term, PairCosts) and scipy.sparse.issparse(term.matrix) and math.prod(term.matrix.shape) <= 2**28:
        matrix: Any = term.matrix
        fields["matrix"] = (matrix[start : start + 64].toarray() for start in range(0, matrix.shape[0], 64))
    return fields
