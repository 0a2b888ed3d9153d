"""Keep a solve's state in a store, and take it up again."""

import hashlib
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import scipy.sparse

from bigott.engine.encoding import decoded, encoded
from bigott.engine.loop import Run
from bigott.engine.method import Job
from bigott.engine.state import State
from bigott.errors import StoreError
from bigott.plans.base import Plan
from bigott.redaction import shown
from bigott.storage.bundles import read_bundle, write_bundle
from bigott.storage.folders import PathLike
from bigott.storage.layout import check_writable, exists
from bigott.storage.overlap import check_apart

_OVERHEAD = 0.1
"""The share of the time that writing may take."""


class Checkpoint:
    def __init__(self, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
        self.path, self._due = path, 0.0
        self._attributes, self._arrays = read_bundle(path, "checkpoint") if exists(path) else ({}, {})
        check_apart(path, inputs)
        check_writable(path, overwrite=True)

    @property
    def begun(self) -> bool:
        return bool(self._attributes)

    @property
    def budget(self) -> int | None:
        """The memory budget of the run that wrote it, if one has."""
        return self._attributes.get("budget")

    @property
    def seed(self) -> int | None:
        return self._attributes.get("seed")

    def check(self, job: Job[Any, Any]) -> dict[str, str]:
        """Refuse a job that is not the one that wrote it. Returns what the job is known by."""
        parts = {"data": [tensor.fingerprint for tensor in job.tensors], **job.identity()}
        known_by = {"method": job.name, **{what: _digest(part) for what, part in parts.items()}}
        kept = {"method": "align", **self._attributes}  # Format 1 had no other.
        for what in (what for what in known_by if self.begun and kept[what] != known_by[what]):
            raise StoreError(
                f"The checkpoint {shown(self.path)} is from a run that differs from this one in its {what}. "
                "Give another path, or remove it to start afresh."
            )
        return known_by

    def resume(self, job: Job[Any, Any], run: Run[Any, Any], budget: int, seed: int) -> State[Any]:
        """The state that was kept, or a fresh one."""
        known_by, kept, arrays = self.check(job), self._attributes, self._arrays
        self._attributes, self._arrays = {"budget": budget, "seed": seed, **known_by}, {}
        if "states" in kept:
            return decoded(run, kept["states"], arrays)
        return State(job.warm_start(arrays)) if kept else run.first_state()

    def keep(self, run: Run[Any, Any], state: State[Any]) -> None:
        """Write the state, unless more will follow and the last writing was too recent for its cost."""
        start = time.monotonic()
        if start < self._due and not run.ended(state):
            return
        states, arrays = encoded(run, state)
        attributes = {**self._attributes, "stage": state.stage, "states": states}
        write_bundle(self.path, "checkpoint", attributes, arrays, overwrite=True)
        self._due = start + (time.monotonic() - start) / _OVERHEAD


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
