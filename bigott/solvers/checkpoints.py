"""Keep a solve's state in a store, and take it up again."""

from __future__ import annotations

import hashlib
import math
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse

from bigott.errors import StoreError
from bigott.gradients.choice import Wishes
from bigott.gradients.total import Score
from bigott.kernels.simplex import Basis
from bigott.plans.base import Plan
from bigott.problem.posed import Classes, Comparison, PairCosts, Problem
from bigott.redaction import shown
from bigott.result import Record
from bigott.solvers.attempts import Options
from bigott.solvers.state import Candidates, Logits, State
from bigott.storage.bundles import read_bundle, write_bundle
from bigott.storage.folders import PathLike
from bigott.storage.layout import check_writable, exists
from bigott.storage.overlap import check_apart
from bigott.storage.results import Arrays, matrix_arrays, plan_from, under, within

_TRACKS: dict[str, Any] = {kind.__name__: kind for kind in (Logits, Candidates, Basis)}
_OVERHEAD = 0.1
"""The share of the time that writing may take."""


class Checkpoint:
    """A callback that writes the state after a step, unless the last writing was too recent for its cost."""

    def __init__(self, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
        self._path, self._due = path, 0.0
        self._attributes, self._arrays = read_bundle(path, "checkpoint") if exists(path) else ({}, {})
        check_apart(path, inputs)
        check_writable(path, overwrite=True)

    @property
    def budget(self) -> int | None:
        """The memory budget of the run that wrote it, if one has."""
        return self._attributes.get("budget")

    def resume(self, problem: Problem, options: Options, wishes: Wishes, budget: int) -> State:
        """The state that was kept, or a fresh one."""
        kept, arrays = self._attributes, self._arrays
        self._problem, self._arrays = problem, {}
        self._attributes = {"budget": budget, **_digests(problem, options, wishes)}
        if not kept:
            return State()
        for what in "data", "problem", "options":
            if kept[what] != self._attributes[what]:
                raise StoreError(
                    f"The checkpoint {shown(self._path)} is from a run that differs from this one in its {what}. "
                    "Give another path, or remove it to start afresh."
                )
        tracks = {name: _TRACKS[kind](**within(f"tracks/{name}", arrays)) for name, kind in kept["tracks"].items()}
        return State(
            **kept["position"],
            plans=self._plans(within("plans", arrays)),
            best=self._plans(within("best", arrays)),
            tracks=tracks,
            history=tuple(Record(*row) for row in kept["history"]),
            best_score=Score(*arrays["score"].tolist()),
        )

    def _plans(self, arrays: Arrays) -> dict[str, Plan]:
        if not arrays:
            return {}
        plans = dict(self._problem.fixed)
        for name in self._problem.free:
            own, (source, target) = within(name, arrays), self._problem.polytopes[name].sides
            if "rows" in own:
                source = replace(source, weights=own["rows"], offered=source.weights)
                target = replace(target, weights=own["columns"], offered=target.weights)
            plans[name] = plan_from(own, source, target)
        return plans

    def __call__(self, state: State) -> None:
        start = time.monotonic()
        if start < self._due and state.phase != "start":
            return
        state = state.placed(gpu=False)
        arrays = {"score": np.array(state.best_score)}
        for group, plans in ("plans", state.plans), ("best", state.best):
            for name in (name for name in plans if name in self._problem.free):
                plan = plans[name]
                moved = (
                    {} if plan.source.offered is None else {"rows": plan.source.weights, "columns": plan.target.weights}
                )
                arrays |= under(f"{group}/{name}", {**matrix_arrays(plan), **moved})
        for name, track in state.tracks.items():
            arrays |= under(f"tracks/{name}", track._asdict())
        attributes = {
            **self._attributes,
            "position": {key: getattr(state, key) for key in ("attempt", "phase", "steps", "settled", "best_settled")},
            "history": state.history,
            "tracks": {name: type(track).__name__ for name, track in state.tracks.items()},
        }
        write_bundle(self._path, "checkpoint", attributes, arrays, overwrite=True)
        self._due = start + (time.monotonic() - start) / _OVERHEAD


def _digests(problem: Problem, options: Options, wishes: Wishes) -> dict[str, str]:
    data = [side.fingerprint for term in problem.comparisons for side in term.sides]
    terms = [_traits(term) if isinstance(term, Comparison) else _fields(term) for term in problem.terms]
    polytopes = [
        [*(side.weights for side in own.sides), own.known, own.forbidden, own.share, own.stiffness]
        + ["adaptive"] * own.adaptive
        for own in problem.polytopes.values()
    ]
    parts = {
        "data": data,
        "problem": [terms, polytopes, problem.fixed],
        "options": [vars(replace(options, max_iterations=None)), vars(wishes)],
    }
    return {what: _digest(part) for what, part in parts.items()}


def _fields(term: PairCosts | Classes) -> dict[str, Any]:
    """Barred pairs are among the forbidden ones. Costs count the same sparse as dense, while that is quick."""
    fields = {name: value for name, value in vars(term).items() if name != "barred"}
    if isinstance(term, PairCosts) and scipy.sparse.issparse(term.matrix) and math.prod(term.matrix.shape) <= 2**28:
        matrix: Any = term.matrix
        fields["matrix"] = (matrix[start : start + 64].toarray() for start in range(0, matrix.shape[0], 64))
    return fields


def _traits(term: Comparison) -> list[Any]:
    """A user's loss is known by its values on the data's range."""
    x, y = (np.linspace(values[0], values[-1], 8) for values in (side.possible_values() for side in term.sides))
    return [term.axes, term.weight, term.loss(x[:, None], y).astype(np.float32)]


def _digest(content: Any) -> str:
    digest = hashlib.sha256()
    for piece in _pieces(content):
        digest.update(piece)
    return digest.hexdigest()


def _pieces(content: Any) -> Iterator[Any]:
    if isinstance(content, Plan):
        content = content.matrix
    if scipy.sparse.issparse(content):
        content = [content.indptr, content.indices, content.data]
    if isinstance(content, np.ndarray):
        yield np.ascontiguousarray(content).data
    elif isinstance(content, Mapping | list | tuple | Iterator):
        for part in content.items() if isinstance(content, Mapping) else content:
            yield from _pieces(part)
    else:
        yield f"{content!r};".encode()
