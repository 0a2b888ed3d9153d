"""States as JSON and named arrays. Only the kinds that a method lists are ever made from a store."""

import dataclasses
import math
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from bigott.engine.loop import Run
from bigott.engine.state import Contender, State
from bigott.kernels.placement import on_gpu, on_host
from bigott.plans.dense import DensePlan
from bigott.plans.items import Items
from bigott.plans.sparse import SparsePlan
from bigott.solution import HeldOut, Record, Solution

Arrays = dict[str, np.ndarray]

_KINDS = State, Contender, Record, HeldOut, Solution, Items, DensePlan, SparsePlan
_SMALL = 2**16
"""Arrays of fewer numbers share a stored one, since each costs two files."""


def encoded(run: Run[Any, Any], state: State[Any]) -> tuple[list[Any], Arrays]:
    """A tree for the state and for each one within it, and the arrays that they point into."""
    store, trees = _ArrayStore(), []
    while True:
        trees.append(_Encoder(run, store).encode(dataclasses.replace(state, inner=None)))
        if state.inner is None:
            return trees, store.arrays()
        run, state = run.inner(state), state.inner


def decoded(run: Run[Any, Any], trees: list[Any], arrays: Arrays) -> State[Any]:
    state = _Decoder(run, arrays).decode(trees[0])
    return dataclasses.replace(state, inner=decoded(run.inner(state), trees[1:], arrays)) if trees[1:] else state


class _ArrayStore:
    def __init__(self) -> None:
        self._parts: dict[str, list[np.ndarray]] = {}
        self._seen: dict[int, tuple[Any, list[Any]]] = {}

    def place(self, array: Any) -> list[Any]:
        """The stored array that holds it, where it starts there, its shape and its order."""
        if id(array) not in self._seen:
            own = np.asarray(on_host(array))
            shared = own.size < _SMALL and own.dtype.kind in "biuf"
            name = own.dtype.name if shared else str(len(self._seen))
            parts, order = self._parts.setdefault(name, []), "F" if np.isfortran(own) else "C"
            self._seen[id(array)] = array, [name, sum(map(len, parts)), own.shape, order]
            parts.append(own.ravel(order))  # type: ignore[arg-type]
        return self._seen[id(array)][1]

    def arrays(self) -> Arrays:
        return {name: np.concatenate(parts) if parts[1:] else parts[0] for name, parts in self._parts.items()}


class _Encoder:
    """A node is a plain value, or a list of a tag and what it needs."""

    def __init__(self, run: Run[Any, Any], store: _ArrayStore) -> None:
        self._constants = run.method.constants()
        self._numbers = {id(own): number for number, own in enumerate(self._constants) if own is not None}
        self._kinds, self._store = {*_KINDS, *run.method.kinds}, store

    def encode(self, value: Any) -> Any:
        if id(value) in self._numbers:
            return ["constant", self._numbers[id(value)]]
        if isinstance(value, np.generic):
            return ["scalar", *self._store.place(value)]
        if isinstance(value, np.ndarray) or on_gpu(value):
            return ["array", *self._store.place(value)]
        if isinstance(value, float) and not math.isfinite(value):
            return ["float", str(value)]
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, csr_array):
            return ["csr", *map(self.encode, (value.data, value.indices, value.indptr, value.shape))]
        if type(value) in (list, tuple):
            return [type(value).__name__, *map(self.encode, value)]
        if isinstance(value, dict):
            return ["dict", {name: self.encode(part) for name, part in value.items()}]
        if type(value) not in self._kinds:
            raise TypeError(f"A state holds a {type(value).__name__}, which its method does not list among its kinds.")
        names = getattr(value, "_fields", None) or [own.name for own in dataclasses.fields(value)]
        return [type(value).__name__, {name: self.encode(getattr(value, name)) for name in names}]


class _Decoder:
    def __init__(self, run: Run[Any, Any], arrays: Arrays) -> None:
        self._constants, self._arrays = run.method.constants(), arrays
        self._kinds = {kind.__name__: kind for kind in (dict, *_KINDS, *run.method.kinds)}

    def decode(self, node: Any) -> Any:
        match node:
            case ["constant", number]:
                return self._constants[number]
            case ["array" | "scalar" as tag, name, start, shape, order]:
                array = self._arrays[name][start : start + math.prod(shape)].reshape(shape, order=order)
                return array[()] if tag == "scalar" else array
            case ["float", text]:
                return float(text)
            case ["csr", *parts, shape]:
                matrix = csr_array(tuple(map(self.decode, parts)), shape=self.decode(shape))
                matrix.check_format(full_check=True)
                return matrix
            case ["list", *parts]:
                return list(map(self.decode, parts))
            case ["tuple", *parts]:
                return tuple(map(self.decode, parts))
            case [kind, fields]:
                return self._kinds[kind](**{name: self.decode(part) for name, part in fields.items()})
        return node
