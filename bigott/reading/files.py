"""The front door of ingest: from a source to a tensor, within a memory budget."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from bigott.errors import BudgetError, DataError
from bigott.execution.memory import memory_budget
from bigott.execution.progress import progress_bar
from bigott.reading.external_sort import Layout, Sorter, run_capacity
from bigott.reading.options import Columns, Options
from bigott.reading.sources import Intake
from bigott.reading.summary import Summary
from bigott.storage.folders import Folder, PathLike, resolve
from bigott.storage.layout import check_writable
from bigott.storage.tensors import write_tensor
from bigott.tensors.base import Tensor
from bigott.tensors.chunk import Chunk, concatenate
from bigott.tensors.memory import SparseTensor
from bigott.tensors.sorting import fold_triplets, without_zeros


def _placed(layout: Layout, piece: Chunk) -> Chunk:
    """Entries at their final positions."""
    if layout.ranks is None:
        return piece
    rows = [np.take(ranks, row) for ranks, row in zip(layout.ranks, piece.indices, strict=True)]
    if not layout.antisymmetric:
        return Chunk(np.stack(rows), piece.values)
    indices, signs = fold_triplets(*rows)
    return Chunk(indices, signs * piece.values)


def _canonical(sorter: Sorter, layout: Layout, capacity: int, summary: Summary, bar: Any) -> Iterator[Chunk]:
    places = kept = 0
    for piece in sorter.sorted(layout.shape, partial(_placed, layout), capacity):
        if not np.isfinite(piece.values).all():
            raise DataError("Repeated rows add up to more than a 64-bit float holds. Scale the values down.")
        bar.update(len(piece))
        places, piece = places + len(piece), without_zeros(piece)
        kept += len(piece)
        yield piece
    summary.shape, summary.entries = layout.shape, kept * (2 if layout.antisymmetric else 1)
    summary.repeats, summary.zeros = sorter.count - places, places - kept
    if not kept:
        raise DataError(f"The tensor would be empty: of {summary.rows:,} rows, none leaves a value other than zero.")


def _gathered(pieces: Iterable[Chunk], budget: int) -> Chunk:
    held, size = [], 0
    for piece in pieces:
        held.append(piece)
        size += piece.nbytes
        if 3 * size > budget:
            raise BudgetError(f"The tensor does not fit the memory budget of {budget / 1e6:,.1f} MB. Give it a store.")
    return concatenate(held)


def _build(
    pieces: Iterator[Chunk], layout: Layout, store: PathLike | None, overwrite: bool, capacity: int, budget: int
) -> Tensor:
    traits: dict[str, Any] = {"antisymmetric": layout.antisymmetric, "kind": layout.kind, "axes": layout.axes}
    if store is not None:
        return write_tensor(
            store, pieces, layout.shape, ids=layout.ids, overwrite=overwrite, chunk_entries=capacity, **traits
        )
    # Text ids are Python strings, as they are when a store gives them.
    tables = {id(ids): ids.astype(object) for ids in layout.ids or () if ids is not None and ids.dtype.kind == "T"}
    ids = layout.ids and [tables.get(id(ids), ids) for ids in layout.ids]
    return SparseTensor(_gathered(pieces, budget), layout.shape, ids=ids, **traits)


def ingest(
    source: Any,
    store: PathLike | None = None,
    *,
    kind: str | None = None,
    columns: Columns | None = None,
    memory: int | str | None = None,
    overwrite: bool = False,
    progress: bool | None = None,
    report: Callable[[Summary], object] | None = None,
    **reading: Any,
) -> Tensor:
    """Stream files, a table or graphs into a tensor: in the Zarr `store` if one is given, and else in memory.

    >>> ingest([("ann", "tea", 5), ("bob", "tea", 3), ("bob", "rum", 1)], kind="ratings").shape
    (2, 2)

    Parameters
    ----------
    source
        A path, URL or glob, or a list of them; a DataFrame, array or list with one record in each row; a NetworkX
        graph; or a list of graphs or of adjacency matrices.
    kind
        "triplets", "odd-one-out", "most-central", "edges", "hyperedges", "ratings", "entries" or "array".
    columns
        Names, or positions from 0: a list in the order of the kind's roles, or a mapping from role to column.
    memory
        The budget, such as "2GB". What does not fit is sorted on disk, beside the store.
    report
        Called with the `Summary`. By default the summary is printed wherever progress bars show.
    **reading
        For text: `header`, `skip`, `separator`, `decimal`, `comment` and `encoding`. For .npz files: `array`.
        For triplets: `coding`. For edges: `directed`, `bin_width` and `time_format`. For hyperedges: `order`.
        For entries: `values` and `axes`. docs/inputs.md describes each.
    """
    options, budget, summary = Options(columns=columns, **reading), memory_budget(memory), Summary()
    if store is not None:
        check_writable(store, overwrite)
    # The system's temporary folder may be small, or itself in memory.
    scratch = None if store is None else Folder(resolve(store)).nearest_directory()
    with closing(Sorter(scratch, budget)) as sorter:
        with progress_bar("reading", progress, unit="B", unit_scale=True) as bar:
            watched, intake = not bar.disable, Intake(kind, options, budget, sorter, summary, bar, store)
            layout = intake.take(source)
        capacity = run_capacity(len(layout.shape), (budget - intake.held_bytes) * 3 // 4)
        with progress_bar("sorting", progress, total=sorter.count, unit=" entries", unit_scale=True) as bar:
            pieces = _canonical(sorter, layout, capacity, summary, bar)
            tensor = _build(pieces, layout, store, overwrite, capacity, budget)
    if report is not None:
        report(summary)
    elif watched:
        print(summary, file=sys.stderr)
    return tensor
