"""Stores and input files on an S3 server on loopback."""

import os
import pickle

import fsspec
import pandas as pd
import pytest
from moto.server import ThreadedMotoServer

from bigott.errors import StoreError
from bigott.reading.files import ingest
from bigott.storage.export import write_matches
from bigott.storage.layout import exists
from bigott.storage.tensors import open_tensor


@pytest.fixture(scope="module")
def s3():
    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    settings = {
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": "127.0.0.1",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in settings.items():
            patch.setenv(name, value)
        server.start()
        endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        patch.setitem(fsspec.config.conf, "s3", {"endpoint_url": endpoint, "key": "dummy", "secret": "dummy"})
        system = fsspec.filesystem("s3")
        system.mkdir("bucket")
        yield system
        server.stop()


def test_ingest_from_a_glob_to_a_store_and_overwrite_it(s3):
    s3.pipe({"bucket/in/1.csv": b"from,to\nx,y\n", "bucket/in/2.csv": b"from,to\ny,z\nx,y\n"})
    assert not exists("s3://bucket/a.zarr")
    tensor = pickle.loads(pickle.dumps(ingest("s3://bucket/in/*.csv", "s3://bucket/a.zarr/", kind="edges")))
    assert (tensor.chunk(0).values.tolist(), list(tensor.ids(0))) == ([2, 1], ["x", "y", "z"])
    with pytest.raises(StoreError, match="already exists"):
        ingest("s3://bucket/in/1.csv", "s3://bucket/a.zarr", kind="edges")
    ingest("s3://bucket/in/1.csv", "s3://bucket/a.zarr", kind="edges", overwrite=True)
    assert open_tensor("s3://bucket/a.zarr").nnz == 1
    assert len(s3.ls("bucket/a.zarr", refresh=True)) == 2
    with pytest.raises(StoreError, match=r"values/c/0 is missing.*replaced"):
        tensor.chunk(0)


def test_objects_that_are_not_ours_are_never_replaced(s3):
    s3.pipe("bucket/theirs/thesis.txt", b"mine")
    for url in ("s3://bucket/theirs", "s3://bucket/theirs/thesis.txt"):
        with pytest.raises(StoreError, match="not a bigott store"):
            ingest([(1, 2)], url, kind="edges", overwrite=True)
    assert s3.find("bucket/theirs") == ["bucket/theirs/thesis.txt"]


def test_matches_go_to_a_url(s3):
    frame = pd.DataFrame({"source": ["x"], "target": ["y"], "weight": [0.5]})
    write_matches(frame, "s3://bucket/out/matches.csv")
    assert s3.cat("bucket/out/matches.csv") == b"source,target,weight\nx,y,0.5\n"
    with pytest.raises(StoreError, match="already exists"):
        write_matches(frame, "s3://bucket/out/matches.csv")
