"""Small inputs that claim or expand to much are read in pieces, or refused before the memory is taken."""

import gzip
import io
import json
import tracemalloc
import zipfile
from contextlib import contextmanager

import dask.array as da
import google_crc32c
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse
from ingest_support import cells

import bigott
from bigott.errors import BudgetError, DataError, StoreError
from bigott.reading.parquet_pages import pages
from bigott.storage.layout import digest

BUDGET = 20 * 10**6
POOLS = []
"""Arrow's buffers may outlive a test, and must not outlive their pool."""


@contextmanager
def within_budget():
    bigott.ingest([("x", "y")], kind="edges")  # Loading kernels is no part of the budget.
    default = pa.default_memory_pool()
    POOLS.append(pa.proxy_memory_pool(default))
    pa.set_memory_pool(POOLS[-1])
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] + POOLS[-1].max_memory() < BUDGET
    finally:
        tracemalloc.stop()
        pa.set_memory_pool(default)


def repeated(text, count):
    return pa.DictionaryArray.from_arrays(pa.array(np.zeros(count, np.int32)), pa.array([text]))


LONG = "x" * 20_000
PLAIN = {"use_dictionary": False, "write_batch_size": 16}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"store_schema": False},
        {"store_schema": False, "data_page_version": "2.0", "row_group_size": 1500},
        PLAIN,
        {**PLAIN, "column_encoding": {"source": "DELTA_BYTE_ARRAY"}},
    ],
)
def test_parquet_that_expands_is_read_in_pieces(tmp_path, options):
    column = pa.concat_arrays([repeated("y", 5000), repeated(LONG, 2000)])
    table = pa.table({"source": column if options.get("use_dictionary", True) else column.dictionary_decode()})
    pq.write_table(table.append_column("target", [[7] * 7000]), tmp_path / "e.parquet", compression="zstd", **options)
    with within_budget():
        tensor = bigott.ingest(tmp_path / "e.parquet", kind="edges", memory=BUDGET)
    assert cells(tensor) == {("y", "7"): 5000, (LONG, "7"): 2000}


@pytest.mark.parametrize("store_schema", [True, False])
def test_parquet_lists_of_dictionary_members(tmp_path, store_schema):
    members = pa.array(["a", "b", "a", "b"]).dictionary_encode()
    table = pa.table({"members": pa.ListArray.from_arrays([0, 0, 2, 4], members)})
    pq.write_table(table, tmp_path / "h.parquet", row_group_size=2, store_schema=store_schema)
    tensor = bigott.ingest(tmp_path / "h.parquet", kind="hyperedges", order=2, memory=BUDGET)
    assert cells(tensor) == {(first, second): 2 for first in "ab" for second in "ab"}


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_page_headers_add_up_to_what_the_footer_says(version):
    stream, table = io.BytesIO(), pa.table({"id": [str(number) for number in range(5000)]})
    limits = {"data_page_size": 2000, "dictionary_pagesize_limit": 9000, "write_page_checksum": True}
    pq.write_table(table, stream, data_page_version=version, **limits)
    chunk = pq.read_metadata(stream).row_group(0).column(0)
    dictionary, *data = pages(stream, chunk)
    assert (dictionary.holds, data[0].holds, data[-1].holds) == ("dictionary", "codes", "values")
    assert sum(page.values for page in data) == 5000
    assert 0.98 < sum(page.size for page in [dictionary, *data]) / chunk.total_uncompressed_size < 1


@pytest.mark.parametrize("dtype", [object, "category"])
def test_a_frame_of_shared_texts_is_read_in_pieces(dtype):
    frame = pd.DataFrame({"source": pd.Series([LONG] * 2000, dtype=object).astype(dtype), "target": "y"})
    with within_budget():
        assert cells(bigott.ingest(frame, kind="edges", memory=BUDGET)) == {(LONG, "y"): 2000}


def parquet(column, **options):
    stream = io.BytesIO()
    pq.write_table(pa.table({"a": column}), stream, compression="zstd", store_schema=False, **options)
    return stream.getvalue()


def npy(shape, dtype="<f8"):
    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(stream, {"shape": shape, "fortran_order": False, "descr": dtype})
    return stream.getvalue()


def zipped(members, compression=zipfile.ZIP_DEFLATED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return stream.getvalue()


def diagonal():
    stream = io.BytesIO()
    scipy.sparse.save_npz(stream, scipy.sparse.dia_array(([[1.0]], [0]), shape=(10**8, 10**8)))
    return stream.getvalue()


FILES = {
    "long id.parquet": (lambda: parquet(repeated("x" * 500_000, 20_000)), "edges"),
    "one page.parquet": (lambda: parquet([LONG] * 1000, use_dictionary=False, data_page_size=2**30), "edges"),
    "long list.parquet": (lambda: parquet(pa.ListArray.from_arrays([0, 2**21], np.zeros(2**21, "i1"))), "edges"),
    "wide.npy": (lambda: npy((5, 10**9)), "edges"),
    "long cells.npy": (lambda: npy((5, 2), "<U400000000"), "edges"),
    "long values.npy": (lambda: npy((5, 2), "<U400000000"), None),
    "claims.npz": (lambda: zipped({f"{name}.npy": npy((10**9,)) for name in ("data", "shape", "coords")}), None),
    "diagonal.npz": (diagonal, None),
    "shape.mtx": (lambda: b"%%MatrixMarket matrix coordinate real general\n2000000000 2 1\n1 1 1\n", None),
    "wide.csv.gz": (lambda: gzip.compress(b"12," * 10**6), "array"),
    "columns.tns": (lambda: b"1 " * 30_000, None),
    "whole.csv.zip": (lambda: zipped({"a.csv": bytes(11 * 10**6)}, zipfile.ZIP_BZIP2), "edges"),
}


@pytest.mark.parametrize("name", FILES)
def test_files_that_cannot_be_cut_small_enough(tmp_path, name):
    content, kind = FILES[name]
    (tmp_path / name).write_bytes(content())
    with within_budget(), pytest.raises(BudgetError, match="memory budget"):
        bigott.ingest(tmp_path / name, kind="hyperedges" if "parquet" in name else kind, memory=BUDGET)


def test_a_header_or_an_open_quote_that_runs_on(tmp_path):
    (tmp_path / "a.npy").write_bytes(b"\x93NUMPY\x02\x00\xff\xff\xff\x7f")
    with within_budget(), pytest.raises(DataError, match="header claims 2,147,483,647 bytes"):
        bigott.ingest(tmp_path / "a.npy", memory=BUDGET)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b'1,2\n3,"') + gzip.compress(b"x" * 10**5 + b"\n") * 900)
    with within_budget(), pytest.raises(DataError, match="line 2: a quote is not closed"):
        bigott.ingest(tmp_path / "a.csv.gz", kind="edges", memory=BUDGET)


@pytest.mark.parametrize(
    "array", [da.ones((10**4, 10**4), chunks=-1), np.broadcast_to(1.0, (10**4, 10**4))], ids=["dask", "broadcast"]
)
def test_lazy_arrays(array):
    align, from_triplets = bigott.align, bigott.from_triplets
    with within_budget():
        for call in (
            lambda: align(array, array, "aa", memory=BUDGET),
            lambda: bigott.ingest([array], memory=BUDGET),
            lambda: from_triplets(array, memory=BUDGET),
        ):
            with pytest.raises(BudgetError, match=r"762\.94 MiB"):
                call()


def test_huge_item_numbers():
    align_triplets, preference_tensor = bigott.align_triplets, bigott.preference_tensor
    with within_budget():
        with pytest.raises(BudgetError, match="2,000,000,001 and 3 items"):
            align_triplets([[0, 1, 2], [1, 2, 2 * 10**9]], [[0, 1, 2]], memory=BUDGET)
        with pytest.raises(BudgetError, match="preferences need"):
            preference_tensor(scipy.sparse.coo_array(([1.0], ([0], [1])), shape=(2, 10**8)), memory=BUDGET)


def edit(store, change):
    document = json.loads((store / "zarr.json").read_text())
    manifest = document["attributes"]["bigott"]
    del manifest["digest"]
    change(manifest)
    manifest["digest"] = digest(manifest)
    (store / "zarr.json").write_text(json.dumps(document))


@pytest.mark.parametrize(
    ("length", "name", "record"),
    [
        (2, "values", {"shape": [10**12]}),
        (2, "values", {"rows": 10**9}),
        (2, "ids_0", {"shape": [10**8], "rows": 10**8}),
        (10**7, "ids_0", {"shape": [10**7], "rows": 10**7}),
        (10**12, "ids_0", {"shape": [10**12], "rows": 10**12}),
    ],
)
def test_a_manifest_that_claims_more_than_the_store_holds(tmp_path, length, name, record):
    bigott.ingest([("x", "y")], tmp_path, kind="edges")
    edit(tmp_path, lambda manifest: manifest.update(shape=[length] * 2) or manifest["arrays"][name].update(record))
    with within_budget(), pytest.raises(StoreError, match="damaged"):
        bigott.open(tmp_path).ids(0)


def test_a_chunk_that_claims_more_than_it_holds(tmp_path):
    bigott.ingest([("x", "y")], tmp_path, kind="edges")
    chunk = next(tmp_path.glob("*/ids_0/c/0"))
    chunk.write_bytes(data := chunk.read_bytes()[:4] + (10**9).to_bytes(4, "little") + chunk.read_bytes()[8:])
    edit(tmp_path, lambda manifest: manifest["arrays"]["ids_0"].update(checksums=[google_crc32c.value(data)]))
    with within_budget(), pytest.raises(StoreError, match="claims 1,000,000,000 bytes"):
        bigott.open(tmp_path).ids(0)


def test_a_result_that_the_machine_has_no_room_for(tmp_path):
    bigott.align(np.eye(3, k=1), np.eye(3, k=1), "aa").save(tmp_path)
    edit(tmp_path, lambda manifest: manifest["arrays"]["array_0"].update(shape=[1, 10**14], rows=1))
    with within_budget(), pytest.raises(BudgetError, match="is free"):
        bigott.open(tmp_path)


def test_barycenters_of_huge_shapes():
    matrix, vector = (scipy.sparse.coo_array(([1.0], [[1]] * order), shape=(10**8,) * order) for order in (2, 1))
    barycenter = bigott.barycenter
    for call in (
        bigott.TripletClustering(2, memory=BUDGET).fit_predict,
        lambda _: bigott.CoClustering(2, memory=BUDGET).fit(matrix),
        lambda _: barycenter([matrix], "aa", {"a": 2}, memory=BUDGET),
        lambda _: barycenter([vector], "a", {"a": 2}, memory=BUDGET),
        lambda _: barycenter([np.eye(2)], "aa", {"a": 10**8}, memory=BUDGET),
        lambda _: barycenter([np.eye(2)] * 2, "aa", {"a": 10**8}, memory=BUDGET),
    ):
        with within_budget(), pytest.raises(BudgetError, match="needs at least"):
            call([[0, 1, 2], [1, 2, 10**8]])
