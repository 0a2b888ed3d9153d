import json
import pickle

import google_crc32c
import numpy as np
import pytest
import zarr
from numcodecs import Blosc
from numpy.testing import assert_array_equal

from bigott.errors import DataError, StoreError
from bigott.storage.layout import digest
from bigott.storage.tensors import open_tensor, save_tensor, write_tensor
from bigott.tensors.chunk import Chunk, concatenate
from bigott.tensors.memory import SparseTensor
from bigott.tensors.sorting import canonical

SHAPE = (200, 200, 70_000)
IDS = np.array([f"ítem {number}" for number in range(200)], dtype=object)


@pytest.fixture
def entries():
    rng = np.random.default_rng(0)
    return canonical(rng.integers(SHAPE, size=(250, 3)).T, rng.choice([-1.0, 2.0], 250), SHAPE)


@pytest.fixture
def stored(tmp_path, entries):
    pieces = [entries[:7], entries[7:7], entries[7:230], entries[230:]]
    traits = {"ids": [IDS, IDS.copy(), None], "kind": "edges", "axes": "aab"}
    return write_tensor(tmp_path / "a.zarr", pieces, SHAPE, chunk_entries=100, **traits)


def whole(tensor):
    return concatenate([tensor.chunk(number) for number in range(len(tensor.chunk_sizes))])


def chunk_file(tmp_path, array, number):
    (path,) = tmp_path.glob(f"a.zarr/*/{array}/c/{number}")
    return path


def test_a_tensor_comes_back_as_it_was_written(stored, entries):
    assert (stored.shape, stored.chunk_sizes, stored.kind, stored.axes) == (SHAPE, (100, 100, 50), "edges", "aab")
    assert stored.summary == SparseTensor(entries, SHAPE).summary
    chunk = stored.chunk(2)
    assert (chunk.indices.dtype, chunk.values.dtype, chunk.indices.flags.c_contiguous) == (np.int32, np.float32, True)
    assert_array_equal(whole(stored).indices, entries.indices)
    assert_array_equal(whole(stored).values, entries.values)
    assert_array_equal(stored.ids(0), IDS)
    assert stored.ids(1) is stored.ids(0)
    assert stored.ids(2) is None


def test_plain_zarr_reads_it(stored, entries):
    root = zarr.open_group(stored.path, mode="r")
    group = root[root.attrs["bigott"]["generation"]]
    assert_array_equal([group[f"indices_{axis}"][:] for axis in range(3)], entries.indices)
    assert_array_equal(group["values"][:], entries.values)
    assert group["ids_0"][:].tolist() == IDS.tolist()
    assert [group[name].dtype for name in ("indices_0", "indices_2", "values")] == [np.uint8, np.uint32, np.int8]


@pytest.mark.parametrize(
    ("last", "dtype"), [(300, np.float32), (0.5, np.float32), (0.1, np.float64), (1e300, np.float64)]
)
def test_a_late_value_that_needs_a_wider_type_is_exact(tmp_path, last, dtype):
    entries = Chunk(np.arange(5, dtype=np.int32)[None], np.array([1, -128, 200, 3, last], np.float64))
    values = whole(write_tensor(tmp_path / "a.zarr", [entries], (5,), chunk_entries=2)).values
    assert (values.dtype, values.tolist()) == (dtype, entries.values.tolist())


def test_it_pickles_small_and_works_from_another_directory(tmp_path, stored, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tensor = open_tensor("a.zarr")
    tensor.ids(0)
    data = pickle.dumps(tensor)
    monkeypatch.chdir(tmp_path.parent)
    assert len(data) < 2000
    assert_array_equal(pickle.loads(data).chunk(1).indices, stored.chunk(1).indices)


def test_the_fingerprint_follows_the_entries(tmp_path, stored, entries):
    assert save_tensor(stored, tmp_path / "b.zarr", chunk_entries=100).fingerprint == stored.fingerprint
    entries.values[-1] *= -1
    assert write_tensor(tmp_path / "c.zarr", [entries], SHAPE, chunk_entries=100).fingerprint != stored.fingerprint


@pytest.mark.parametrize("array", ["indices_0", "indices_2", "values"])
@pytest.mark.parametrize("damage", ["missing", "empty", "truncated", "flipped", "swapped"])
def test_a_damaged_chunk_is_named(tmp_path, stored, array, damage):
    path = chunk_file(tmp_path, array, 1)
    data = path.read_bytes()
    path.unlink()
    if damage != "missing":
        flipped = data[:20] + bytes([data[20] ^ 1]) + data[21:]
        swapped = chunk_file(tmp_path, array, 0).read_bytes()
        path.write_bytes({"empty": b"", "truncated": data[:-1], "flipped": flipped, "swapped": swapped}[damage])
    tensor = open_tensor(stored.path)
    assert len(tensor.chunk(0)) == 100
    with pytest.raises(StoreError, match=f"{array}/c/1 (is missing|fails its checksum)"):
        tensor.chunk(1)


def test_ids_are_read_and_checked_only_when_asked_for(tmp_path, stored):
    chunk_file(tmp_path, "ids_0", 0).write_bytes(b"?")
    tensor = open_tensor(stored.path)
    with pytest.raises(StoreError, match="ids_0/c/0 fails"):
        tensor.ids(1)


def test_an_index_out_of_range_never_reaches_a_kernel(tmp_path, stored):
    data = Blosc().encode(np.full(100, 200, np.uint8))
    chunk_file(tmp_path, "indices_1", 0).write_bytes(data)
    metadata = json.loads((tmp_path / "a.zarr/zarr.json").read_text())
    manifest = metadata["attributes"]["bigott"]
    manifest["arrays"]["indices_1"]["checksums"][0] = google_crc32c.value(data)
    del manifest["digest"]
    manifest["digest"] = digest(manifest)
    (tmp_path / "a.zarr/zarr.json").write_text(json.dumps(metadata))
    with pytest.raises(StoreError, match="indices_1/c/0 holds an index outside"):
        open_tensor(stored.path).chunk(0)


@pytest.mark.parametrize(
    ("indices", "values", "message"), [([], [], "no non-zero"), ([5], [1], "outside"), ([0], [np.nan], "NaN")]
)
def test_bad_entries_are_not_stored(tmp_path, indices, values, message):
    with pytest.raises(DataError, match=message):
        write_tensor(tmp_path / "a.zarr", [Chunk(np.array([indices], np.int32), np.array(values, float))], (5,))
    assert not list(tmp_path.iterdir())
