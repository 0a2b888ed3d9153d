"""Which reader takes which source."""

import dataclasses
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import IO, Any

import numpy as np
import pandas as pd

from bigott.errors import BudgetError, DataError
from bigott.reading.comparisons import MostCentral, OddOneOut, Triplets
from bigott.reading.entries import GeneralEntries, Matrix, Ratings, check_shape
from bigott.reading.external_sort import Layout, Sorter
from bigott.reading.graphs import add_tensor, is_graph, read_graphs, read_layers
from bigott.reading.lines import read_blocks
from bigott.reading.matrix_market import MatrixMarket
from bigott.reading.networks import Edges, Hyperedges
from bigott.reading.numpy_files import Archive, ArrayFile
from bigott.reading.options import KINDS, TEXT_OPTIONS, Options, option
from bigott.reading.parquet import parquet_table
from bigott.reading.paths import InputFile, find_files, reading
from bigott.reading.reader import Entries, Reader
from bigott.reading.summary import Summary
from bigott.reading.tables import Table, frame_table
from bigott.reading.text import TextTable
from bigott.storage.folders import PathLike
from bigott.storage.overlap import check_apart, paths_in
from bigott.tensors.base import Tensor
from bigott.tensors.convert import as_tensor

_READERS: dict[str, type[Reader]] = {
    reader.kind: reader
    for reader in (Triplets, OddOneOut, MostCentral, Edges, Hyperedges, Ratings, GeneralEntries, Matrix)
}
_PARQUET = (".parquet", ".pq", ".parq")
_MATRIX_AXES = {"edges": "aa", "ratings": "ab", "entries": None, "array": None}
"""The kinds that a whole matrix can be, and the axes that they imply."""


@dataclass
class Intake:
    """Feeds the entries of a source to a sorter."""

    kind: str | None
    options: Options
    budget: int
    sorter: Sorter
    summary: Summary
    bar: Any
    store: PathLike | None = None
    """Where the tensor will be written."""
    held_bytes: int = 0
    """Memory that the ids take."""

    def take(self, source: Any) -> Layout:
        if self.kind not in (None, *KINDS):
            raise DataError(f"There is no kind {self.kind!r}. The kinds are {', '.join(KINDS)}.")
        if isinstance(source, str | os.PathLike):
            return self._files(find_files([source]))
        if is_graph(source):
            return self._graphs(read_graphs, source)
        if isinstance(source, Tensor):
            self._keep(paths_in(source))
        if not isinstance(source, list | tuple):
            return self._in_memory(source)
        if not source:
            raise DataError("The list to ingest is empty.")
        if all(isinstance(item, str | os.PathLike) for item in source):
            return self._files(find_files(source))
        if all(map(is_graph, source)):
            return self._graphs(read_graphs, source)
        if all(len(getattr(item, "shape", ())) == 2 for item in source):
            self._keep(paths_in(source))
            return self._graphs(partial(read_layers, budget=self.budget), source)
        return self._in_memory(source)

    def _keep(self, inputs: Iterable[str]) -> None:
        if self.store is not None:
            check_apart(self.store, inputs)

    def _graphs(self, read: Callable[[Any, Sorter, Summary], Layout], source: Any) -> Layout:
        if self.kind not in (None, "edges"):
            raise DataError(f"Graphs and adjacency matrices hold edges, not {self.kind}. Leave out the kind.")
        self.options.allow_only((), "graphs and adjacency matrices")
        return read(source, self.sorter, self.summary)

    def _in_memory(self, source: Any) -> Layout:
        rows = isinstance(source, pd.DataFrame | list | tuple) or (isinstance(source, np.ndarray) and self.kind)
        if rows and self.kind != "array":
            reader = self._reader(self.kind, "a table in memory", ())
            with reading("the table"):
                self._add(reader.read(frame_table(source, self.budget)))
            return self._finish(reader)
        tensor = as_tensor(source, budget=self.budget)
        layout = self._matrix_layout("The array", tensor.shape, ())
        add_tensor(tensor, self.sorter, self.summary)
        ids = [tensor.ids(axis) for axis in range(tensor.order)]
        return dataclasses.replace(layout, axes=layout.axes or tensor.axes, ids=ids, antisymmetric=tensor.antisymmetric)

    def _add(self, pieces: Iterable[Entries], position: Callable[[], int] = int) -> None:
        start = self.bar.n
        for indices, values in pieces:
            self.sorter.add(indices, values)
            self.bar.update(start + position() - self.bar.n)

    def _reader(self, kind: str | None, subject: str, format_options: Iterable[str]) -> Reader:
        if kind is None:
            raise DataError(f"Say what the rows of {subject} are with {option('kind')}: {', '.join(KINDS)}.")
        self.options.allow_only(("columns", *_READERS[kind].takes, *format_options), f"{kind} in {subject}")
        return _READERS[kind](self.options, self.budget, self.summary)

    def _finish(self, reader: Reader) -> Layout:
        if not self.summary.rows:
            raise DataError("There are no rows of data to read.")
        self.held_bytes = reader.held_bytes
        return reader.layout()

    def _matrix_layout(self, name: str, shape: tuple[int, ...], format_options: Iterable[str]) -> Layout:
        kind = self.kind or "array"
        if kind not in _MATRIX_AXES:
            raise DataError(f"{name} is a matrix, not rows of {kind}. For cblearn's tensors, use from_triplets.")
        self.options.allow_only((*format_options, *(() if _MATRIX_AXES[kind] else ("axes",))), f"the matrix in {name}")
        axes = _MATRIX_AXES[kind] or self.options.axes
        check_shape(name, shape, axes)
        return Layout(shape, kind, axes)

    def _matrix_market(self, file: InputFile, stream: IO[bytes], position: Callable[[], int]) -> Layout:
        matrix = MatrixMarket(file.name, stream, self.options, self.budget, self.summary)
        layout = self._matrix_layout(file.name, matrix.shape, ("encoding",))
        self.held_bytes = 8 * sum(matrix.shape)
        if self.held_bytes > self.budget // 2:
            raise BudgetError(f"{file.name} declares the shape {matrix.shape}, whose ids fill the memory budget.")
        self._add(matrix.entries(), position)
        # The file counts from 1, and matches should name rows as the file does.
        ids = [np.arange(1, length + 1) for length in matrix.shape]
        return dataclasses.replace(layout, ids=ids, axes=layout.axes or ("aa" if matrix.symmetric else None))

    def _array_file(self, file: InputFile, stream: IO[bytes]) -> ArrayFile:
        if file.suffix == ".npz":
            return Archive(file.name, stream, self.budget).array(self.options.array)
        return ArrayFile(file.name, stream, self.budget)

    def _whole_matrix(self, file: InputFile) -> Layout | None:
        """Read a file that holds a tensor as it is. For one that holds rows, do nothing."""
        if file.suffix not in (".mtx", ".npy", ".npz") or self.options.skip is not None:
            return None
        with file.open(self.budget) as (stream, position):
            if file.suffix == ".mtx":
                return self._matrix_market(file, stream, position)
            if file.suffix == ".npz" and (archive := Archive(file.name, stream, self.budget)).is_sparse:
                shape, entries = archive.sparse()
                layout, pieces = self._matrix_layout(file.name, shape, ()), iter([entries])
            elif self.kind in (None, "array"):
                array = self._array_file(file, stream)
                layout, pieces = self._matrix_layout(array.name, array.shape, _options_of(file)), array.entries()
            else:
                return None
            self._add(pieces, position)
        self.summary.rows = self.sorter.count
        return layout

    def _table(self, file: InputFile, stream: IO[bytes], reader: Reader) -> Table:
        if file.suffix in _PARQUET:
            return parquet_table(file.name, stream, self.budget)
        if file.suffix in (".npy", ".npz"):
            return self._array_file(file, stream).table()
        blocks = read_blocks(file.name, stream, self.options, self.budget)
        names = reader.roles.names(reader.request)
        return TextTable(file.name, blocks, self.options, names, reader.ragged, self.summary, self.budget)

    def _files(self, files: list[InputFile]) -> Layout:
        self._keep(file.path for file in files)
        self.bar.total = sum(file.size for file in files)
        for file in files:
            if (layout := self._whole_matrix(file)) is not None:
                if len(files) > 1:
                    raise DataError(f"{file.name} holds a whole tensor, so it cannot be joined with other files.")
                return layout
        kind = self.kind or ("entries" if files[0].suffix == ".tns" else None)
        reader = self._reader(kind, files[0].name, [name for file in files for name in _options_of(file)])
        for file in files:
            with file.open(self.budget) as (stream, position):
                self._add(reader.read(self._table(file, stream, reader)), position)
        return self._finish(reader)


def _options_of(file: InputFile) -> tuple[str, ...]:
    """The options that are particular to a file's format."""
    if file.suffix == ".npz":
        return ("array",)
    return () if file.suffix in (*_PARQUET, ".npy") else TEXT_OPTIONS
