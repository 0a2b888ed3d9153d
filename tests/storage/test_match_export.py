import csv
import io
import os

import pandas as pd
import pytest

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
