import csv
import io
import os
import sys
from pathlib import PurePosixPath

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import bigott
from bigott.cli import main
from bigott.errors import StoreError
from bigott.storage.export import write_matches

FORMULAS = ["=1+1", "+cmd", "-1+x", "@SUM(A1)", "\t=1", " =1"]
PLAIN = ["007", "-3", "NA", 'a,"b"', "zoë"]
FRAME = pd.DataFrame({"source": FORMULAS + PLAIN, "target": range(-1, 10), "weight": 0.1})


def test_ids_that_a_spreadsheet_would_run_stay_text(tmp_path):
    stream = io.StringIO()
    write_matches(FRAME, stream)
    write_matches(FRAME, tmp_path / "m.csv")
    assert (tmp_path / "m.csv").read_bytes() == stream.getvalue().encode()
    header, *rows = csv.reader(io.StringIO(stream.getvalue()))
    assert (header, rows[0][1:]) == (["source", "target", "weight"], ["-1", "0.1"])
    assert [row[0] for row in rows] == [f"'{text}" for text in FORMULAS] + PLAIN


def test_parquet_keeps_ids_unchanged(tmp_path):
    write_matches(FRAME, tmp_path / "m.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "m.parquet"), FRAME)
    write_matches(pd.DataFrame({"source": [1, "x", (2, 3)]}), tmp_path / "m.parquet", overwrite=True)
    assert pd.read_parquet(tmp_path / "m.parquet")["source"].tolist() == ["1", "x", "(2, 3)"]


def test_refusals_leave_the_folder_as_it_was(tmp_path):
    (tmp_path / "m.csv").write_text("mine")
    (tmp_path / "folder.csv").mkdir()
    for name, message in (
        ("m.csv", "already exists"),
        ("m.xlsx", r"\.csv or \.parquet"),
        ("folder.csv", "Cannot write"),
    ):
        with pytest.raises(StoreError, match=message):
            write_matches(FRAME, tmp_path / name)
    assert (sorted(os.listdir(tmp_path)), (tmp_path / "m.csv").read_text()) == (["folder.csv", "m.csv"], "mine")


BREAKS = [f"a{mark}=1" for mark in ("\r", "\n", "\r\n", "\t", ";", ",", '"', "\v", "\x85", "\u2028")]
EDGES = ["", "#a", " a ", "a\r", "'a", '"']
DISGUISED = ["\r=1", "\ufeff=1", "\N{FULLWIDTH EQUALS SIGN}1", "=1", "'=1", "-3\n"]


@pytest.mark.parametrize("dtype", [object, "string", "category", pd.ArrowDtype(pa.string())])
def test_any_id_comes_back_as_one_cell(tmp_path, dtype):
    ids = pd.Series(BREAKS + EDGES + DISGUISED, dtype=dtype)
    write_matches(pd.DataFrame({"source": ids, "target": ids}), tmp_path / "m.csv")
    expected = [[text, text] for text in BREAKS + EDGES + [f"'{text}" for text in DISGUISED]]
    with open(tmp_path / "m.csv", newline="", encoding="utf-8") as file:
        assert list(csv.reader(file, skipinitialspace=True, strict=True))[1:] == expected
    assert pd.read_csv(tmp_path / "m.csv", keep_default_na=False, comment="#").to_numpy().tolist() == expected


def test_ids_of_mixed_types_keep_their_own_spelling():
    stream = io.StringIO()
    ids = pd.Series([1, -2.5e-9, 2**70, (1, "x"), PurePosixPath("=1"), None], dtype=object)
    write_matches(pd.DataFrame({"id": ids, "weight": np.float32([0.1] * 5 + [np.nan])}), stream)
    assert stream.getvalue() == f"""id,weight\n1,0.1\n-2.5e-09,0.1\n{2**70},0.1\n"(1, 'x')",0.1\n'=1,0.1\n,\n"""


def test_printed_matches_have_the_bytes_of_a_file(tmp_path, monkeypatch):
    ids = ["a\nb", "c\rd", "東京"]
    frame = pd.DataFrame(np.eye(3, k=1), ids, ids)
    bigott.align(frame, frame, "aa").save(tmp_path / "run")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252", newline="\r\n"))
    assert main(["matches", str(tmp_path / "run")]) == 0
    _, *rows = csv.reader(io.StringIO(sys.stdout.buffer.getvalue().decode(), newline=""))
    assert [row[:2] for row in rows] == [[text, text] for text in ids]
