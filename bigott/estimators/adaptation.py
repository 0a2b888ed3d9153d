"""Labels for the items of one tensor, from those of another."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from bigott.api.alignment import align, misfit
from bigott.api.inputs import tensor_of
from bigott.api.running import checked_count
from bigott.errors import ConvergenceWarning, ProblemError
from bigott.estimators.conventions import generator
from bigott.execution.budget import memory_budget
from bigott.losses import Function
from bigott.plans.items import Items
from bigott.problem.axes import checked_axes, items_of, lined_up, plan_names
from bigott.problem.checks import by_plan
from bigott.problem.terms import ClassPenalty, Term
from bigott.result import Result
from bigott.solvers.clusters_propagation import propagate

_SOFT_STEPS = 2
_CLOSE_FIT = 0.5
"""Sharp plans are kept if they bring the misfit below this share of the soft plans'."""


class DomainAdaptation(BaseEstimator):
    """Aligns a labelled source tensor with a target, and carries the labels along the plan.

    Parameters
    ----------
    axes, loss
        As in `bigott.align`. Preference tensors imply "abb".
    plan
        The plan whose items have the labels. The default is the first of those that most axes share.
    class_penalty
        The strength of Courty's regulariser, as in `bigott.ClassPenalty`, or 0 for none.
    steps
        How many mirror steps to take: few leave the plans soft, so that each target draws on many sources. None solves
        to the end. "auto" does both, and keeps the sharp plans only if they fit much better.
    memory, client
        The budget, such as "2GB"; a `dask.distributed.Client` for stored tensors.

    Attributes
    ----------
    labels_, confidence_, ids_
        For each target item: its label, the share of its mass that comes from that class, and its id.
    classes_, plans_, steps_
        The source's labels; the plans by name; and the `steps` that gave them.
    """

    def __init__(
        self,
        axes: str | None = None,
        *,
        plan: str | None = None,
        loss: str | Function = "square",
        class_penalty: float = 1.0,
        steps: int | str | None = "auto",
        random_state: Any = 0,
        memory: int | str | None = None,
        client: Any = None,
    ) -> None:
        self.axes = axes
        self.plan = plan
        self.loss = loss
        self.class_penalty = class_penalty
        self.steps = steps
        self.random_state = random_state
        self.memory = memory
        self.client = client

    def fit(
        self,
        source: Any,
        labels: Any,
        target: Any,
        target_labels: Any = None,
        *,
        pairs: Mapping[str, Any] | None = None,
    ) -> Self:
        """Labels are a sequence by position with None for unknown, or a dict or Series by id.

        `pairs` gives, by plan, rows of (source id, target id) that are known to match, or "same" if all ids do.
        """
        budget = memory_budget(self.memory)
        source, target = tensor_of(source, "source", budget), tensor_of(target, "target", budget)
        source, target = lined_up(source, target, self.axes)
        axes = checked_axes(source, target, self.axes)
        names = plan_names(axes)
        (name,) = by_plan({max(names, key=axes.count) if self.plan is None else self.plan: None}, "plan", names)
        sources, targets = items_of(source, "source", axes, name), items_of(target, "target", axes, name)
        members, self.classes_ = sources.one_hot(labels)
        if not members.nnz:
            raise ProblemError("No source item has a label.")
        known = self._known_classes(targets, target_labels)
        penalty = [ClassPenalty(labels, name, strength=self.class_penalty)] if self.class_penalty != 0 else []
        given = by_plan(pairs, "pairs", names)
        options: dict[str, Any] = {
            "fixed": {key: value for key, value in given.items() if isinstance(value, str)},
            "known": {key: value for key, value in given.items() if not isinstance(value, str)},
        }
        alike, unlike = _labelled_pairs(sources, members, targets, known)
        # Soft plans spread each known target over its class. Sharp ones choose within it.
        soft = {**options, "known": {**options["known"], name: alike}}
        sharp = {**options, "forbidden": {name: unlike}} if _have_room(members, known) else soft
        if name in given:
            soft = sharp = options
        result = self._solve([Term(source, target, axes, loss=self.loss), *penalty], soft, sharp)
        codes, shares = propagate(result.plans[name], members, known)
        self.labels_ = pd.Series(self.classes_).infer_objects().to_numpy()[codes]
        self.confidence_, self.plans_ = shares[np.arange(len(codes)), codes], result.plans
        self.ids_ = targets.names(np.arange(len(targets)))
        return self

    def fit_predict(self, source: Any, labels: Any, target: Any, target_labels: Any = None, **pairs: Any) -> np.ndarray:
        return self.fit(source, labels, target, target_labels, **pairs).labels_

    def _known_classes(self, targets: Items, labels: Any) -> np.ndarray:
        """For each target item, the number of its class, or -1."""
        if labels is None:
            return np.full(len(targets), -1)
        given = targets.arrange(labels, "target labels", missing=None)
        codes = pd.Index(self.classes_, dtype=object).get_indexer(given)
        if (strange := (codes < 0) & pd.notna(given)).any():
            raise ProblemError(f"The target label {given[strange][0]!r} is that of no source item.")
        return codes

    def _solve(self, terms: list[Any], soft: dict[str, Any], sharp: dict[str, Any]) -> Result:
        seed, auto = int(generator(self.random_state).integers(2**31)), self.steps == "auto"
        solve = partial(align, terms, seed=seed, memory=self.memory, client=self.client)
        self.steps_ = _SOFT_STEPS if auto else checked_count(self.steps, "steps", 1)
        if self.steps_ is None:
            return solve(**sharp)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            result = solve(init="independent", max_iterations=self.steps_, restarts=0, finish=False, **soft)
        measure = partial(misfit, terms[0], memory=self.memory, client=self.client)
        if auto and measure(solved := solve(**sharp)) < _CLOSE_FIT * measure(result):
            self.steps_, result = None, solved
        return result


def _have_room(members: Any, known: np.ndarray) -> bool:
    """Whether each class of sources has the mass for the targets that are known to belong to it."""
    wanted = np.bincount(known[known >= 0], minlength=members.shape[1]) / len(known)
    return bool((wanted <= members.mean(0) + 1e-12).all())


def _labelled_pairs(sources: Items, members: Any, targets: Items, known: np.ndarray) -> Iterator[list[tuple[Any, Any]]]:
    """The pairs of a source and a target whose labels are the same; then those whose labels differ."""
    (labelled, classes), given = members.nonzero(), np.flatnonzero(known >= 0)
    same = classes[:, None] == known[given]
    for rows, columns in same.nonzero(), (~same).nonzero():
        yield list(zip(sources.names(labelled[rows]), targets.names(given[columns]), strict=True))
