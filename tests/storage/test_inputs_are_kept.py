"""An output never replaces an input of the same call, holds one, or lies inside one."""

import os

import numpy as np
import pytest

import bigott
from bigott.cli import main
from bigott.datasets import triplet_studies
from bigott.errors import StoreError
from bigott.storage.overlap import check_apart

PATH = np.eye(4, k=1)


@pytest.fixture
def untouched(tmp_path, monkeypatch):
    """A folder of inputs, which the test must leave as it is."""
    monkeypatch.chdir(tmp_path)
    for name in ("a", "b", "outer", "outer/inner"):
        bigott.save(PATH, name)
    bigott.align(PATH, PATH, "aa").save("run")
    for name in ("e.csv", "outer/e.csv"):
        (tmp_path / name).write_text("from,to\nx,y\ny,z\n")
    os.symlink("a", "link")
    os.link("e.csv", "twin.csv")

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    before = contents()
    yield
    assert contents() == before


@pytest.mark.usefixtures("untouched")
def test_commands_refuse(tmp_path, capsys):
    spellings = ["a", "b", "./a/", "b/../a", "link", f"file://{tmp_path}/a", f"simplecache::local://{tmp_path}/link"]
    for line, cause in [
        *((f"align a b --axes aa --out {out}", "is the input") for out in spellings),
        ("align link b --axes aa --out a", "is the input"),
        ("align a b --axes aa --out a/run", "lies inside the input"),
        ("align a outer/inner --axes aa --out outer", "holds the input"),
        ("align a b --axes aa --init run --out run", "is the input"),
        ("align a b --axes aa --checkpoint link/kept", "lies inside the input"),
        ("align a b --axes aa --checkpoint new --out ./new/", "is the checkpoint"),
        ("align a b --axes aa --checkpoint new/kept --out new", "holds the checkpoint"),
        ("align e.csv out*/e.csv --kind edges --out outer", "holds the input"),
        ("cluster e.csv --kind edges --out e.csv", "is the input"),
        ("cluster e*.csv --kind edges --out twin.csv", "is the input"),
        ("cluster a --out a/clusters.csv", "lies inside the input"),
        ("matches run --out run/m.csv", "lies inside the input"),
        ("ingest e.csv */e.csv outer --kind edges", "holds the input"),
    ]:
        assert main([*line.split(), "--overwrite"]) == 1, line
        assert cause in capsys.readouterr().err, line


@pytest.mark.usefixtures("untouched")
def test_python_calls_refuse():
    tensor = bigott.open("a")
    for call, source in [(bigott.save, "a"), (bigott.save, tensor), (bigott.ingest, tensor), (bigott.ingest, [tensor])]:
        for store in ("a", "link/", "a/copy"):
            with pytest.raises(StoreError, match="the input"):
                call(source, store, overwrite=True)


def test_a_result_is_not_saved_over_the_studies_that_it_came_from(tmp_path):
    pair = triplet_studies(20)
    source = bigott.save(bigott.from_triplets(pair.source), tmp_path / "a")
    result = bigott.align_triplets(source, pair.target)
    with pytest.raises(StoreError, match="is the input"):
        result.save(tmp_path / "a", overwrite=True)
    result.save(tmp_path / "a2")
    assert bigott.open(tmp_path / "a").fingerprint == source.fingerprint
    assert str(tmp_path) not in (tmp_path / "a2/zarr.json").read_text()


def test_urls_are_compared_by_place():
    for output in ("s3a://lab/a/", "s3://lab/b/../a", "simplecache::s3://lab/a", "s3://key:pw@lab/a", "s3://lab"):
        with pytest.raises(StoreError, match="the input"):
            check_apart(output, ["s3://lab/a"])
    for output in ("s3://lab/a2", "s3://other/a", "gs://lab/a", "/lab/a"):
        check_apart(output, ["s3://lab/a"])


@pytest.mark.usefixtures("untouched")
def test_align_keeps_its_stores():
    with pytest.raises(StoreError, match="lies inside the input"):
        bigott.align([bigott.Term(bigott.open("a"), "b", "aa")], checkpoint="link/kept")
    result = bigott.align("a", PATH, "aa", features={"a": ("b", PATH)})
    for store in ("link", "b"):
        with pytest.raises(StoreError, match="is the input"):
            result.save(store, overwrite=True)
