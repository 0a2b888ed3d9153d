"""The routes by name."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np

from bigott.gradients.dense import dense_gain
from bigott.gradients.gain import Gain
from bigott.gradients.lowrank import lowrank_gain
from bigott.gradients.operands import Operands
from bigott.gradients.sampled import sampled_gain
from bigott.gradients.sparse import sparse_gain
from bigott.plans.base import Plan

Route = Callable[[Operands, Mapping[str, Plan], str, np.random.Generator], Gain]

ROUTES: dict[str, Route] = {
    "dense": dense_gain,
    "sparse": sparse_gain,
    "lowrank": lowrank_gain,
    "sampled": sampled_gain,
}
