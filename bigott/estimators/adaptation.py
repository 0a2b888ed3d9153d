"""Labels for the items of one tensor, from those of another."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from bigott.engine.runtime import Runtime
from bigott.errors import ProblemError
from bigott.estimators.conventions import reported, runtime_of
from bigott.losses.fitted import Function
from bigott.methods.adaptation import Adaptation, propagate
from bigott.methods.transport.posing import movable_time, plan_transport
from bigott.methods.transport.setting import Options, Setting
from bigott.planning.outline import check_items
from bigott.planning.resources import Resources
from bigott.planning.strategies import job_of
from bigott.plans.items import Items
from bigott.problem.axes import checked_axes, items_of, lined_up, plan_names
from bigott.problem.checks import by_plan, checked_count, make_problem
from bigott.problem.terms import ClassPenalty, Term
from bigott.result import for_users
from bigott.storage.opening import tensor_of

_SOFT_STEPS = 2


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
    memory, client, device, checkpoint, progress
        As in `bigott.align`.

    Attributes
    ----------
    labels_, confidence_, ids_
        For each target item: its label, the share of its mass that comes from that class, and its id.
    classes_, plans_, steps_
        The source's labels; the plans by name; and the `steps` that gave them.
    status_
        Why the fit ended: "converged", "max_iterations" or "interrupted".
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
        device: str = "auto",
        checkpoint: Any = None,
        progress: bool | None = None,
    ) -> None:
        self.axes = axes
        self.plan = plan
        self.loss = loss
        self.class_penalty = class_penalty
        self.steps = steps
        self.random_state = random_state
        self.memory = memory
        self.client = client
        self.device = device
        self.checkpoint = checkpoint
        self.progress = progress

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
        runtime = runtime_of(self, source, target)
        budget = runtime.resources.budget
        source, target = tensor_of(source, "source", budget), tensor_of(target, "target", budget)
        source, target = lined_up(source, target, self.axes)
        axes = checked_axes(source, target, self.axes)
        names = plan_names(axes)
        (name,) = by_plan({max(names, key=axes.count) if self.plan is None else self.plan: None}, "plan", names)
        term = Term(source, target, axes, loss=self.loss)
        check_items([term], runtime.resources, plan_transport)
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
        result = runtime.solve(lambda: self._job(runtime, [term, *penalty], {"soft": soft, "sharp": sharp}))
        self.steps_ = self._soft_steps() if result.kind == "soft" else None
        codes, shares = propagate(result.plans[name], members, known)
        self.labels_ = pd.Series(self.classes_).infer_objects().to_numpy()[codes]
        self.confidence_, self.plans_ = shares[np.arange(len(codes)), codes], for_users(result.plans)
        self.status_ = reported(result.status)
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

    def _soft_steps(self) -> int | None:
        return _SOFT_STEPS if self.steps == "auto" else checked_count(self.steps, "steps", 1)

    def _job(self, runtime: Runtime, terms: list[Any], pairs: Mapping[str, dict[str, Any]]) -> Adaptation:
        """`pairs` has the constraints of the "soft" solve and of the "sharp" one."""
        options, steps = {}, self._soft_steps()
        if steps is not None:
            options["soft"] = Options(runtime.seed, informed=False, finish=False, restarts=0, max_iterations=steps)
        if steps is None or self.steps == "auto":
            options["sharp"] = Options(runtime.seed)
        problems = {kind: make_problem(terms, seed=runtime.seed, **pairs[kind]) for kind in options}

        def fit(resources: Resources) -> dict[str, Setting]:
            return {
                kind: Setting(problem, plan_transport(problem, resources, options[kind]), runtime.passes, options[kind])
                for kind, problem in problems.items()
            }

        def movable(settings: dict[str, Setting]) -> float:
            return max(movable_time(setting.problem, setting.strategies) for setting in settings.values())

        settings = runtime.plan(fit, job_of(next(iter(problems.values()))), movable)
        return Adaptation(terms[0], settings, runtime.resources)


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
