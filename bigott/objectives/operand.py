"""One tensor in the forms that routes work on, each made once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from bigott.execution.passes import Passes
from bigott.execution.shares import Share
from bigott.kernels.contraction import contraction
from bigott.kernels.placement import like, on_host, placed
from bigott.kernels.threads import matmul
from bigott.losses.maps import Lookup, ValueMap
from bigott.objectives.fibers import Fibers, along, other_axes
from bigott.objectives.strategy import Form
from bigott.tensors.base import Tensor
from bigott.tensors.chunk import Chunk, concatenate
from bigott.tensors.memory import SparseTensor
from bigott.tensors.taming import sample_of, sample_of_entries

Sums = dict[int, np.ndarray]


class Operand:
    def __init__(self, tensor: Tensor, form: Form, passes: Passes, gpu: bool = False) -> None:
        self.given, self.form, self.passes, self._gpu = tensor, form, passes, gpu
        self._mapped: dict[ValueMap, np.ndarray] = {}
        self._fibers: dict[int, Fibers] = {}

    @cached_property
    def tensor(self) -> Tensor:
        """The tensor to pass over."""
        given = self.given
        if self.form is not Form.ENTRIES or isinstance(given, SparseTensor):
            return given
        return SparseTensor(concatenate(list(given.chunks())), given.shape, antisymmetric=given.antisymmetric)

    @cached_property
    def array(self) -> np.ndarray:
        return self.tensor.to_dense()

    @cached_property
    def held(self) -> np.ndarray:
        """The array, on the GPU if its strategy made room for it there."""
        return placed(self.array, self._gpu and self.form is Form.ARRAYS)

    def mapped(self, function: ValueMap) -> np.ndarray:
        """The function of the array, on the device where routes run."""
        if function not in self._mapped:
            self._mapped[function] = placed(function(self.held).astype(np.float32, copy=False), self._gpu)
        return self._mapped[function]

    def look_up(self, tables: Sequence[Lookup]) -> None:
        """Have `mapped` ready for tables on the same values, with one search for all."""
        positions = tables[0].positions(self.held)
        self._mapped.update({table: like(table.results, positions)[positions] for table in tables})

    def sample(self) -> np.ndarray:
        """Some of the values that routes meet, with the extremes."""
        if self.form is Form.ARRAYS:
            return sample_of(self.array)
        values = sample_of_entries(self.tensor)
        return np.append(values, -values) if self.tensor.antisymmetric else values

    def entries(self) -> Chunk:
        """All entries, implied ones included."""
        return self.tensor.all_entries()

    def fibers(self, axis: int) -> Fibers:
        if axis not in self._fibers:
            self._fibers[axis] = Fibers.of(self.entries(), self.tensor.shape, axis)
        return self._fibers[axis]


def contract(
    jobs: Sequence[tuple[Operand, Sequence[ValueMap], Sequence[np.ndarray]]], axes: Sequence[int]
) -> list[list[Sums]]:
    """For each job (tensor, value maps, a factor for each axis), each of its maps and each of `axes`: the mapped
    tensor times the factors of all other axes, as an array of shape (that axis's length, the other ranks in order).

    A map must take 0 to 0 if the tensor holds any. It takes one pass over each tensor.
    """
    chunked = [
        (operand.tensor, _ContractChunks(maps, factors, axes, operand.tensor.antisymmetric))
        for operand, maps, factors in jobs
        if operand.form is not Form.ARRAYS
    ]
    summed = iter(jobs[0][0].passes.run(chunked))
    return [
        [{axis: _contract_array(operand.mapped(function), factors, axis) for axis in axes} for function in maps]
        if operand.form is Form.ARRAYS
        else [_total(parts) for parts in zip(*next(summed), strict=True)]
        for operand, maps, factors in jobs
    ]


def _total(parts: Sequence[Mapping[int, np.ndarray]]) -> Sums:
    return {axis: sum((part[axis] for part in parts[1:]), first) for axis, first in parts[0].items()}


def _contract_array(array: np.ndarray, factors: Sequence[np.ndarray], axis: int) -> np.ndarray:
    others = other_axes(array.ndim, axis)
    for other in others:
        array = along(partial(matmul, like(factors[other].T, array)), array, other)
    return on_host(array.transpose(axis, *others))


@dataclass
class _ContractChunks:
    maps: Sequence[ValueMap]
    factors: Sequence[np.ndarray]
    axes: Sequence[int]
    antisymmetric: bool

    def __call__(self, share: Share) -> list[Sums]:
        shared = self.antisymmetric and np.array_equal(self.factors[-2], self.factors[-1])
        mirrors = [function.parity if shared else 0 for function in self.maps]
        sums = [contraction(self.factors, mirror, share.gpu) for mirror in mirrors]
        for chunk in share.for_kernels():
            for function, mirror, total in zip(self.maps, mirrors, sums, strict=True):
                for entries in chunk.with_implied(self.antisymmetric and not mirror):
                    total.add(entries.indices, function(entries.values).astype(np.float32, copy=False))
        return [{axis: array for axis, array in enumerate(total.result()) if axis in self.axes} for total in sums]
