"""The same data gives the same tensor from every format."""

import bz2
import gzip
import io
import lzma
import zipfile

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.io
import scipy.sparse
import sparse
from ingest_support import cells, read

from bigott.errors import BigottError, BudgetError, DataError
from bigott.reading.files import ingest


def zipped(*contents):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for number, content in enumerate(contents):
            archive.writestr(f"{number}.csv", content)
    return buffer.getvalue()


def saved(save):
    def to_bytes(frame):
        buffer = io.BytesIO()
        save(buffer, frame)
        return buffer.getvalue()

    return to_bytes


def text(frame, **options):
    return frame.to_csv(index=False, **options).encode()


FORMATS = {
    "a.csv": text,
    "a.tns": lambda frame: text(frame, sep=" ", header=False),
    "a.TSV.GZ": lambda frame: gzip.compress(text(frame, sep="\t")),
    "a.csv.bz2": lambda frame: bz2.compress(text(frame)),
    "a.csv.xz": lambda frame: lzma.compress(text(frame)),
    "a.csv.zst": lambda frame: pa.compress(text(frame), "zstd", asbytes=True),
    "a.zip": lambda frame: zipped(text(frame)),
    "a.parquet": saved(lambda buffer, frame: frame.to_parquet(buffer, row_group_size=50)),
    "text.parquet": saved(lambda buffer, frame: frame.astype(str).astype("category").to_parquet(buffer)),
    "a.npy": saved(lambda buffer, frame: np.save(buffer, np.ascontiguousarray(frame, ">i4"))),
    "fortran.npy": saved(lambda buffer, frame: np.save(buffer, np.asfortranarray(frame, float))),
    "records.npy": saved(lambda buffer, frame: np.save(buffer, frame.to_records(index=False))),
    "lying.npz": saved(lambda buffer, frame: np.savez_compressed(buffer, np.ascontiguousarray(frame.T))),
}
KINDS = {
    "triplets": ("anchor closer farther", {}),
    "odd-one-out": ("odd p q", {}),
    "most-central": ("central p q", {}),
    "edges": ("source target weight", {"directed": False}),
    "hyperedges": ("p q r", {}),
    "ratings": ("user item rating", {}),
    "entries": ("i j value", {"values": True}),
}


@pytest.mark.parametrize(("seed", "kind"), list(enumerate(KINDS)))
def test_every_format_and_row_order_gives_one_tensor(tmp_path, seed, kind):
    rng = np.random.default_rng(seed)
    names, options = KINDS[kind]
    frame = pd.DataFrame(rng.choice(rng.integers(-20, 2000, 12), (200, 3)), columns=names.split())
    first = ingest(frame, kind=kind, **options)
    assert first.ids(0).dtype == np.int64
    for name, to_bytes in FORMATS.items():
        tensor = read(tmp_path, to_bytes(frame.sample(frac=1, random_state=rng)), name, kind=kind, **options)
        assert (tensor.fingerprint, cells(tensor)) == (first.fingerprint, cells(first)), name
    for part in range(3):
        frame[part::3].to_csv(tmp_path / f"part{part}.txt", index=False)
    assert ingest(tmp_path / "part*.txt", kind=kind, **options).fingerprint == first.fingerprint


def by_position(array, first=0):
    return {tuple(str(index + first) for index in key): value for key, value in np.ndenumerate(array) if value}


@pytest.fixture
def matrix():
    return np.random.default_rng(0).integers(-2, 3, (5, 5)) / 2


@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.coo_array])
@pytest.mark.parametrize(("symmetry", "sign"), [("general", 0), ("symmetric", 1), ("skew-symmetric", -1)])
def test_matrix_market(tmp_path, matrix, layout, symmetry, sign):
    matrix = matrix + sign * matrix.T if sign else matrix[:3]
    scipy.io.mmwrite(tmp_path / "a.mtx", layout(matrix), comment="a note", symmetry=symmetry)
    tensor = ingest(tmp_path / "a.mtx")
    assert (tensor.shape, tensor.axes, cells(tensor)) == (matrix.shape, "aa" if sign else None, by_position(matrix, 1))


BANNER = "%%MatrixMarket matrix coordinate real general\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("3 1\n1 2\n", "not a whole Matrix Market banner"),
        (BANNER + "3 3 1\n1 2\n", "declares real values.* rows have 2"),
        (BANNER + "3 3 2\n1 2 1\n", "declares 2 entries and holds 1"),
        (BANNER + "3 3 1\n1 2 1\n2 2 1\n", "line 4: .* past the 1 entries"),
        (BANNER + "%\n3 3 1\n0 2 1\n", "line 4: '0' .* not an index from 1 to 3"),
        (BANNER + "3 3\n", "line 2: .* rows, columns and entries"),
        (BANNER + "3000000000 3 1\n1 1 1\n", "limit is 2,147,483,647"),
        (BANNER.replace("real", "complex"), "complex"),
    ],
)
def test_malformed_matrix_market(tmp_path, content, message):
    with pytest.raises(DataError, match=message):
        read(tmp_path, content, "a.mtx")


def test_arrays_and_saved_sparse_matrices(tmp_path, matrix):
    cube = np.stack([matrix, matrix.T])[:, :4]
    np.save(tmp_path / "cube.npy", np.asfortranarray(cube))
    np.savez(tmp_path / "two.npz", cube=cube, matrix=matrix)
    sparse.save_npz(tmp_path / "coo.npz", sparse.COO(cube))
    scipy.sparse.save_npz(tmp_path / "csr.npz", scipy.sparse.csr_array(matrix))
    assert cells(ingest(tmp_path / "cube.npy", memory=4000)) == cells(ingest(tmp_path / "coo.npz")) == by_position(cube)
    assert cells(ingest(tmp_path / "two.npz", array="cube")) == cells(ingest(cube)) == by_position(cube)
    graph = ingest(tmp_path / "csr.npz", kind="edges")
    assert (graph.axes, cells(graph)) == ("aa", by_position(matrix))
    with pytest.raises(DataError, match=r"cube, matrix.*--array"):
        ingest(tmp_path / "two.npz")
    with pytest.raises(BudgetError, match="read whole"):
        ingest(tmp_path / "csr.npz", memory=1000)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.npy", saved(np.save)(np.array([[1, np.nan]])), r"nan at \[0, 1\]"),
        ("a.npy", saved(np.save)(np.array([{}], object)), "pickled"),
        ("a.npy", saved(np.save)(np.ones(9))[:-8], "cut short"),
        ("a.npy", saved(np.save)(np.ones(2, complex)), "not real numbers"),
        ("a.npz", saved(sparse.save_npz)(sparse.COO(np.eye(2)) + 1), "fill value 1"),
        ("a.tns.gz", gzip.compress(b"1 2 0.5\n" * 99)[:-9], "Cannot read .* ended before"),
        ("a.tns.zip", zipped("1 2", "3 4"), "holds 2 files"),
        ("a.xlsx", b"PK", "does not read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_that_cannot_be_read(tmp_path, name, content, message):
    with pytest.raises(DataError, match=message):
        read(tmp_path, content, name)


@pytest.mark.parametrize("name", ["a.parquet", "a.npy", "lying.npz", "a.TSV.GZ", "a.mtx"])
def test_mutated_files_give_a_tensor_or_one_of_our_errors(tmp_path, name):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(1, 9, (20, 3)), columns=["source", "target", "weight"])
    clean = FORMATS.get(name, lambda frame: f"{BANNER}9 9 20\n".encode() + FORMATS["a.tns"](frame))(frame)
    refused = 0
    for _ in range(80):
        data = bytearray(clean)
        data[rng.integers(len(data))] ^= 1 << rng.integers(8)
        try:
            assert cells(read(tmp_path, bytes(data), name, kind="edges"))
        except BigottError:
            refused += 1
    assert refused


def test_paths(tmp_path):
    (tmp_path / "a[1].csv").write_text("1,2\n")
    (tmp_path / "b.csv").write_text("to,from,weight\n1,2,3\n")
    assert cells(ingest(tmp_path / "a[1].csv", kind="edges")) == {("1", "2"): 1}
    for source, message in (
        ("*.csv", "but the file before"),
        ("c.csv", "no file"),
        ("*.tsv", "No file"),
        ("", "folder"),
    ):
        with pytest.raises(DataError, match=message):
            ingest(tmp_path / source, kind="edges")


def test_a_missing_cell_of_a_frame_is_named_by_its_row():
    with pytest.raises(DataError, match=r"row 1 .* column 'to' is empty"):
        ingest(pd.DataFrame({"from": [1, 2], "to": [2, None]}), kind="edges")


def test_networkx_graphs_keep_their_nodes():
    graph = nx.MultiGraph([((0, 1), "b"), ("b", (0, 1), {"weight": 2.5}), ("b", "b")])
    graph.add_node(7)
    tensor = ingest(graph)
    assert (list(tensor.ids(0)), tensor.axes) == ([(0, 1), 7, "b"], "aa")
    assert cells(tensor) == {("(0, 1)", "b"): 3.5, ("b", "(0, 1)"): 3.5, ("b", "b"): 1}
    with pytest.raises(DataError, match="weight 'far'"):
        ingest(nx.Graph([(1, 2, {"weight": "far"})]))


def test_lists_of_graphs_and_of_matrices_are_layers(matrix):
    layers = [matrix, matrix.T**2]
    graphs = [nx.from_numpy_array(layer, create_using=nx.DiGraph) for layer in layers]
    for source in (layers, graphs, list(map(scipy.sparse.csr_array, layers))):
        tensor = ingest(source)
        assert (tensor.axes, cells(tensor)) == ("aab", by_position(np.stack(layers, axis=2)))
    with pytest.raises(DataError, match="Matrix 1 has the shape"):
        ingest([matrix, matrix[:2]])
    with pytest.raises(DataError, match="Matrix 1 has other labels"):
        ingest([pd.DataFrame(matrix, list(names), list(names)) for names in ("abcde", "edcba")])
