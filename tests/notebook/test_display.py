import numpy as np
import pandas as pd
import pytest
from notebook_support import AWKWARD_IDS, Page, plan_from, plan_of_matching
from scipy.sparse import eye_array

import bigott
from bigott.markup import short
from bigott.result import Result
from bigott.solution import HeldOut, Record
from bigott.storage.folders import Folder
from bigott.storage.tensors import write_tensor
from bigott.tensors.convert import as_tensor

OWN_TAGS = {"div", "b", "table", "tr", "td", "th"}


def test_a_tensor_shows_its_size_values_and_ids():
    rows = Page(bigott.from_triplets([["oak", "elm", "rose"]])._repr_html_()).rows
    assert ["entries", "2 non-zero (half implied), density 0.074"] in rows
    assert ["values", "-1, 0, 1"] in rows
    assert [row for row in rows if row[0].startswith("axis")] == [["axis a", "3 items: elm, oak, rose"]]


@pytest.mark.parametrize(
    ("array", "values"), [(np.zeros((2, 2)), "0"), (np.arange(1.0, 41), "1 to 40"), (np.arange(8.0), "0 to 7")]
)
def test_many_values_show_as_a_range(array, values):
    assert ["values", values] in Page(as_tensor(array)._repr_html_()).rows


def test_ids_and_paths_stay_text(tmp_path):
    frame = pd.DataFrame(np.eye(4), AWKWARD_IDS, AWKWARD_IDS)
    tensor, plan = bigott.save(frame, tmp_path / "a&lt;.zarr"), plan_from(np.eye(4), AWKWARD_IDS, AWKWARD_IDS)
    for html in tensor._repr_html_(), plan._repr_html_():
        page = Page(html)
        assert page.tags <= OWN_TAGS
        assert all(any(name in text for row in page.rows for text in row) for name in AWKWARD_IDS)
        assert "mathjax_ignore" in html
    assert "a&amp;lt;.zarr" in tensor._repr_html_()


def test_long_ids_keep_both_ends_on_one_line():
    assert short("images/" + "x" * 10_000 + "/0\n7.png", 15) == "images/…0 7.png"


@pytest.mark.parametrize(("items", "files"), [(1000, 1), (200_000, 0)])
def test_a_store_gives_up_no_entry_and_no_long_table_of_ids(tmp_path, monkeypatch, items, files):
    chunks = as_tensor(eye_array(items)).chunks()
    tensor = write_tensor(tmp_path / "x.zarr", chunks, (items, items), ids=[np.arange(items) + 5] * 2)
    read, keys = Folder.read, []
    monkeypatch.setattr(Folder, "read", lambda folder, key: keys.append(key) or read(folder, key))
    assert f"{items:,} items" in tensor._repr_html_()
    assert keys == ["ids_0/c/0"] * files


def test_a_plan_shows_where_its_first_rows_go():
    matrix = np.array([[1.0, 3, 0], [0, 0, 0], [4, 0, 0]])
    rows = Page(plan_from(matrix, None, np.array(["x", "y", "z"]), np.array([0.95, 0, 0.5]))._repr_html_()).rows
    assert rows[-3:] == [["0", "y", "75%"], ["1", "unmatched"], ["2", "x", "100%"]]
    assert ["unmatched", "1 source and 1 target"] in rows
    assert ["confidence", "0.9 or more for 1 of 3 sources"] in rows


def test_a_large_result_has_a_short_display():
    plan, held_out = plan_of_matching(np.arange(100_000)[::-1]), HeldOut(0.8, 0.5, 0.01, True)
    result = Result(
        {"<": plan}, 0.25, 0.01, "max_iterations", (Record(0, "explore", "sparse", 1, 1),), held_out=held_out
    )
    rows = Page(result._repr_html_()).rows
    assert ["value", "0.25 ± 0.01"] in rows
    assert ["check", str(held_out)] in rows
    assert rows[-1][0] == "plan <"
    assert ["0", "99999", "100%"] in Page(plan._repr_html_()).rows
    assert max(len(result._repr_html_()), len(plan._repr_html_())) < 5000
