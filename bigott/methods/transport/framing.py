"""The stages that align two spaces before there is any plan: pairs grow from each start, and the best give the plan."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from bigott.engine.method import Method, Stage, Stages, Subsolve
from bigott.engine.state import State, Step, generator
from bigott.matching.chances import Chances
from bigott.matching.frames.chances import weighed
from bigott.matching.frames.frame import Finder, Pairs
from bigott.matching.frames.mirrors import poses
from bigott.matching.frames.profiles import COLOURS, alike, along_axes
from bigott.matching.frames.search import MOST_STEPS, Search, advanced
from bigott.matching.frames.spaces import Spaces, both_ways, some_of
from bigott.methods.transport import matches
from bigott.methods.transport.landmarks import Landmarks
from bigott.methods.transport.pairing import Pairing
from bigott.methods.transport.placing import plan_in, soft_plan
from bigott.methods.transport.setting import Setting
from bigott.methods.transport.signatures import by_features
from bigott.methods.transport.spacing import Spacing, on_surfaces, width_of
from bigott.methods.transport.work import Posterior, Work
from bigott.objectives.operands import Operands
from bigott.solution import Solution
from bigott.tensors.base import Tensor
from bigott.tensors.points.rows import TensorRows
from bigott.tensors.points.spectra import Spectrum, of_relations
from bigott.tensors.points.tensor import PointTensor

_CORES = 3
"""Each has other landmarks. One alone may swap two limbs."""
_PERSISTENT = 1500
"""With fewer items, dense mirror steps take less time than other profiles would."""
_FIRST_PAIRS = 4096
_STARTS, _GROWTH, _OTHERS, _CORE, _REGROWTH, _PLACE, _POSES = range(7)


def _searching(state: State[Work]) -> bool:
    return state.work.search is not None and bool(state.work.search.waiting)


class Framing:
    def __init__(
        self, setting: Setting, spacing: Spacing, identifies: bool, solve: Callable[[Setting], Method[Any, Solution]]
    ) -> None:
        """`identifies` says that items are to be named, and not only mass moved. `solve` makes the core's method."""
        self._setting, self._spacing, self._identifies, self._solve = setting, spacing, identifies, solve
        (self._term,), (self._name,) = setting.problem.relational, setting.problem.free
        self._polytope = setting.problem.polytopes[self._name]

    def stages(self) -> Stages:
        gpu = self._spacing.gpu
        stages: list[Stage | Subsolve] = [
            Stage("profile", self._first_starts, self._wanted, gpu),
            Stage("grow", self._grow, _searching, gpu),
        ]
        if not self._surveyed and (self._spacing.core is not None or min(self._polytope.shape) >= _PERSISTENT):
            stages.append(Stage("other profiles", self._other_starts, self._lost, gpu))
        if self._spacing.core is not None:
            stages.append(Subsolve("core", self._pose_core, self._adopt_core, self._lost))
        stages.append(Stage("regrow", self._grow, _searching, gpu))
        return [*stages, Stage("place", self._place, lambda state: state.work.search is not None, gpu)]

    @property
    def _surveyed(self) -> bool:
        """On a surface, the crowd about a point shows only how it was sampled, so landmarks have to start."""
        return on_surfaces(self._term) and self._spacing.core is not None

    def _wanted(self, state: State[Work]) -> bool:
        return not state.work.copied and (self._spacing.alone or not state.work.given)

    def _lost(self, state: State[Work]) -> bool:
        return state.work.search is not None and not state.work.search.identified

    def _rng(self, *position: int) -> np.random.Generator:
        return generator(self._setting.options.seed, 0, 0, 0, *position)

    @cached_property
    def _spaces(self) -> Spaces:
        source, target = map(self._spectrum, self._term.sides)
        ours, theirs = (np.flatnonzero(side.weights > 0) for side in self._polytope.sides)
        known, seed = Pairs.of(self._polytope.known_partners), self._setting.options.seed
        rough = any(side.measure.rough for side in self._term.points)
        return Spaces((source, target), (ours, theirs), known, self._features(), self._spacing.gpu, seed, rough)

    def _spectrum(self, side: Tensor) -> Spectrum:
        if isinstance(side, PointTensor):
            return side.measure.spectrum(self._setting.passes)
        return of_relations(TensorRows(side), width_of(side), self._setting.passes)

    def _features(self) -> tuple[np.ndarray, np.ndarray] | None:
        setting = self._setting
        terms = zip(setting.problem.comparisons, setting.strategies, strict=True)
        found = [by_features(Operands(*own, setting.passes))[self._name] for own in terms if own[0] is not self._term]
        return (np.hstack([own.source for own in found]), np.hstack([own.target for own in found])) if found else None

    def _first_starts(self, state: State[Work]) -> Step[Work]:
        spaces, rng, starts = self._spaces, self._rng(_STARTS), []
        if self._name in state.work.given:
            starts.append(Pairs.of(matches.heaviest(state.work.given[self._name])))
        if len(spaces.known.sources) > 1:
            starts.append(spaces.known)
        if spaces.features is not None:
            rows, columns = items = some_of(spaces.seen, 4 * _FIRST_PAIRS, rng)
            points = spaces.features[0][rows], spaces.features[1][columns]
            starts.append(both_ways(Finder(thin=False), points, items, _FIRST_PAIRS, rng))
        if not self._surveyed:
            starts += [along_axes(spaces, rng)] if spaces.thin else []
            starts.append(alike(spaces, COLOURS[0], rng))
        return Step(replace(state.work, search=Search(starts, [])))

    def _other_starts(self, state: State[Work]) -> Step[Work]:
        assert state.work.search is not None
        rng, colours = self._rng(_OTHERS), () if self._spaces.thin else COLOURS[1:]
        starts = [alike(self._spaces, colour, rng) for colour in colours[: self._setting.options.restarts]]
        return Step(replace(state.work, search=state.work.search._replace(waiting=starts)))

    def _grow(self, state: State[Work]) -> Step[Work]:
        assert state.work.search is not None
        limit, position = (
            self._setting.options.max_iterations or MOST_STEPS,
            _GROWTH if state.stage == "grow" else _REGROWTH,
        )
        search = advanced(self._spaces, state.work.search, limit, self._rng(position, state.steps))
        return Step(replace(state.work, search=search), done=not search.waiting)

    def _landmarks(self, state: State[Work]) -> Landmarks:
        related = not self._term.points or on_surfaces(self._term)
        return Landmarks.of(self._spaces, related, self._rng(_CORE, state.steps))

    def _pose_core(self, state: State[Work]) -> Method[Any, Solution]:
        assert self._spacing.core is not None
        return self._solve(self._landmarks(state).setting(self._spacing.core, self._setting.passes))

    def _adopt_core(self, state: State[Work], solution: Solution) -> Step[Work]:
        search, restarts = state.work.search, self._setting.options.restarts
        assert search is not None
        search = search._replace(waiting=[*search.waiting, self._landmarks(state).pairs(solution.plans["a"])])
        return Step(
            replace(state.work, search=search), state.steps + 1 >= (_CORES if restarts is None else 1 + restarts)
        )

    def _place(self, state: State[Work]) -> Step[Work]:
        """Where nothing was identified and mirror steps can follow, it leaves them the work."""
        search, work = state.work.search, replace(state.work, search=None)
        assert search is not None
        if search.identified or self._spacing.alone:
            work = self._placed(work, search)
        self.__dict__.pop("_spaces", None)
        return Step(work)

    def _placed(self, work: Work, search: Search) -> Work:
        spaces, polytope, pairs, chances = self._spaces, self._polytope, search.best, None
        assert pairs is not None
        allowed = Pairing(self._setting, self._name).allowed
        if search.identified and (self._identifies or not spaces.thin) and allowed.most_pairs:
            chances, pairs = weighed(spaces, pairs, allowed, self._rng(_PLACE))
        work = replace(work, framed=True, settled=search.settled)
        if not search.identified and on_surfaces(self._term):
            return replace(work, placed=soft_plan(polytope, spaces, pairs))
        work = replace(work, placed=plan_in(polytope, spaces.everywhere(pairs), chances))
        if not self._identifies or (search.identified and chances is None):
            return work
        if chances is None:
            return replace(work, posterior=Posterior({self._name: Chances.of(np.full(polytope.shape[0], -1))}, 0.0))
        count = poses(spaces, pairs, self._rng(_POSES))
        if count > 1 and self._spacing.core is None:
            return work
        chances = chances._replace(chances=chances.chances / count)
        return replace(work, posterior=Posterior({self._name: chances}, 1.0))
