"""What the rows of each kind become."""

import itertools
from collections import Counter

import pandas as pd
import pytest
from ingest_support import answers, cells, read

from bigott.errors import DataError
from bigott.reading.files import ingest
from bigott.reading.responses import SELF_COMPARISONS, TIES

EITHER_WAY = answers(("x", "y", "z", 1), ("y", "x", "z", -1))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("anchor,closer,farther\nx,y,z\ny,z,x\n", {}),
        ("anchor,loser,winner\nx,z,y\ny,x,z\n", {}),
        ("anchor,left,right,response\nx,y,z,TRUE\ny,x,z,false\n", {}),
        ("x,y,z,1\ny,x,z,-1\n", {}),
        ("x,y,z,1\ny,x,z,0\n", {"coding": "boolean"}),
        ("x,y,z,1\ny,z,x,1\nz,x,y,0\n", {"coding": "signed"}),
        ("who,head,left,right,winner\np,x,y,z,y\np,y,x,z,z\n", {}),
        ("anchor,a,b,votes_a,votes_b\nx,y,z,3,2\ny,x,z,0,1\n", {}),
        ("anchor,closer,farther,count\nx,y,z,3\nx,z,y,2\ny,z,x,1\n", {}),
        ("P,Q,R\nz,x,y\nx,y,z\n", {"columns": ["q", "r", "p"]}),
        ("9,y,z,x\n9,z,x,y\n", {"columns": {"closer": 1, "farther": 2, "anchor": 3}}),
    ],
)
def test_every_way_to_write_an_answer(tmp_path, text, options):
    tensor = read(tmp_path, text, kind="triplets", **options)
    assert cells(tensor) == EITHER_WAY
    assert (tensor.kind, tensor.axes, tensor.antisymmetric) == ("triplets", "aaa", True)


def test_the_summary_accounts_for_every_row(tmp_path):
    summaries = []
    text = "1,2,3,1\n1,3,2,-1\n1,2,4,0\n1,2,2,1\n2,1,3,1\n2,3,1,1\n"
    tensor = read(tmp_path, text, kind="triplets", report=summaries.append)
    (summary,) = summaries
    assert cells(tensor) == answers((1, 2, 3, 2))
    assert (summary.rows, summary.shape, summary.entries, summary.repeats, summary.zeros) == (6, (4, 4, 4), 2, 2, 1)
    assert (summary.tallies[TIES], summary.tallies[SELF_COMPARISONS]) == (1, 1)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("1,2,3\n", {}),
        ("x,odd,y\n2,1,3\n", {}),
        ("p,q,r,choice\n3,2,1,1\n", {}),
        ("p,q,r,odd\n3,1,2,1\n", {}),
        ("2,3,1,1\n", {"columns": "0-2,choice=3"}),
    ],
)
def test_odd_one_out(tmp_path, text, options):
    tensor = read(tmp_path, text, kind="odd-one-out", **options)
    assert cells(tensor) == answers((2, 3, 1, 1), (3, 2, 1, 1))


def test_most_central_of_four(tmp_path):
    expected = answers(*((one, 1, other, 1) for one, other in itertools.permutations((2, 3, 4), 2)))
    assert cells(read(tmp_path, "1,2,3,4\n", kind="most-central", columns="0-3")) == expected


def test_undirected_edges_keep_both_directions_and_a_loop_once(tmp_path):
    text = "1 2 0.5\n2 2 3\n"
    assert cells(read(tmp_path, text, kind="edges")) == {("1", "2"): 0.5, ("2", "2"): 3}
    assert cells(read(tmp_path, text, kind="edges", directed=False)) == {
        ("1", "2"): 0.5,
        ("2", "1"): 0.5,
        ("2", "2"): 3,
    }


def test_layers_are_the_last_axis_and_have_their_own_ids(tmp_path):
    tensor = read(tmp_path, "head\trelation\ttail\nfox\teats\then\nhen\tfears\tfox\n", kind="edges")
    assert cells(tensor) == {("fox", "hen", "eats"): 1, ("hen", "fox", "fears"): 1}
    assert (tensor.shape, tensor.axes) == ((2, 2, 2), "aab")


@pytest.mark.parametrize(
    ("times", "width", "bins"),
    [
        (["-1", "59", "0", "600"], 60, {"-60": 1, "0": 2, "600": 1}),
        (["3599", "3600"], "1h", {"0": 1, "3600": 1}),
        (["0.3", "0.39"], 0.1, {str(3 * 0.1): 2}),
        (["2024-01-31 23:59", "2024-01-31T01:00:00", "2024-01-31"], "1d", {"2024-01-31T00:00:00.000": 3}),
        (["2024-01-31T23:30:00-01:00"], "1d", {"2024-02-01T00:00:00.000": 1}),
    ],
)
def test_time_bins(tmp_path, times, width, bins):
    tensor = read(
        tmp_path, "src,dst,time\n" + "".join(f"1,2,{time}\n" for time in times), kind="edges", bin_width=width
    )
    assert cells(tensor) == {("1", "2", start): count for start, count in bins.items()}


@pytest.mark.parametrize(
    ("time", "time_format"),
    [
        ("01/02/2024 23:59", "%d/%m/%Y %H:%M"),
        ("2/1/2024", "%m/%d/%Y"),
        ("1 Feb 2024", "%d %b %Y"),
        ("20240201", "%Y%m%d"),
    ],
)
def test_times_in_a_given_format(tmp_path, time, time_format):
    tensor = read(tmp_path, f"src,dst,time\n1,2,{time}\n", kind="edges", bin_width="1d", time_format=time_format)
    assert cells(tensor) == {("1", "2", "2024-02-01T00:00:00.000"): 1}


def test_typed_times():
    frame = pd.DataFrame(
        {"src": [1, 1], "dst": [2, 2], "time": pd.to_datetime(["2024-01-31 10:00", "2024-01-31 11:00"])}
    )
    assert cells(ingest(frame, kind="edges", bin_width="1d")) == {("1", "2", "2024-01-31T00:00:00.000"): 2}


@pytest.mark.parametrize("order", [2, 3, 4])
def test_hyperedges_count_the_sets_that_hold_a_tuple(tmp_path, order):
    sets = [[1, 2], [2, 3, 10], [5], [3, 2, 1, 10, 2]]
    expected = Counter(key for members in sets for key in itertools.product(map(str, set(members)), repeat=order))
    pd.DataFrame({"members": sets}).to_parquet(tmp_path / "sets.parquet")
    text = "".join(",".join(map(str, members)) + "\n" for members in sets)
    assert cells(read(tmp_path, text, kind="hyperedges", order=order)) == expected
    for source in (sets, pd.DataFrame(map(pd.Series, sets)), tmp_path / "sets.parquet"):
        assert cells(ingest(source, kind="hyperedges", order=order)) == expected


def test_users_and_items_do_not_share_ids(tmp_path):
    tensor = read(tmp_path, "userId,movieId,rating,timestamp\n1,1,4,99\n1,70,2.5,99\n", kind="ratings")
    assert (tensor.shape, tensor.axes, cells(tensor)) == ((1, 2), "ab", {("1", "1"): 4, ("1", "70"): 2.5})


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("1 2 3.5\n", {}, {("1", "2"): 3.5}),
        ("1 2 3\n", {"values": True}, {("1", "2"): 3}),
        ("1 2 3\n", {"values": False}, {("1", "2", "3"): 1}),
        ("1 2 3\n", {"axes": "ab"}, {("1", "2"): 3}),
        ("1 2 3\n", {"columns": "2,1,value=0"}, {("3", "2"): 1}),
        ("1 2 x\n", {}, {("1", "2", "x"): 1}),
    ],
)
def test_the_last_column_of_a_tns_file(tmp_path, text, options, expected):
    assert cells(read(tmp_path, text, "data.tns", **options)) == expected


def test_axes_with_one_letter_share_their_ids(tmp_path):
    tensor = read(tmp_path, "1 2 7\n3 2 8\n", "data.tns", axes="aab")
    assert (tensor.shape, tensor.axes, list(tensor.ids(1))) == ((3, 3, 2), "aab", ["1", "2", "3"])


def test_a_table_of_numbers_as_it_is_laid_out(tmp_path):
    tensor = read(tmp_path, "0,1.5,cat\n0,0,dog\n2,0,cat\n", kind="array", columns="0-1")
    assert (tensor.shape, cells(tensor)) == ((3, 2), {("0", "1"): 1.5, ("2", "0"): 2})


def test_repeats_add_up_without_overflow():
    frame = pd.DataFrame({"user": [1, 1], "item": [2, 2], "rating": pd.array([200, 100], "uint8")})
    assert cells(ingest(frame, kind="ratings")) == {("1", "2"): 300}
    assert cells(ingest([(1, 2, 2**24), (1, 2, 1)], kind="ratings")) == {("1", "2"): 2**24 + 1}


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("1,2,3\n", {}, "--kind"),
        ("1,2,3\n", {"kind": "triples"}, "no kind 'triples'"),
        ("1,2,3,1\n1,2,4,0\n", {"kind": "triplets"}, "--coding 'boolean'"),
        ("1,2,3,2\n1,2,4,4\n", {"kind": "triplets"}, "role choice"),
        ("1,2,3,1\n1,2,4,2\n", {"kind": "triplets", "coding": "boolean"}, "line 2: '2' .* not 0 or 1"),
        ("1,2,3\n", {"kind": "triplets", "coding": "signed"}, "no column .* role response"),
        ("anchor,left,right,pick\n1,2,3,2\n", {"kind": "triplets"}, "--columns"),
        ("anchor,left,right,choice\n1,2,3,1\n", {"kind": "triplets"}, "line 2: .* not the id of one of"),
        ("anchor,closer,farther,count\n1,2,3,-1\n", {"kind": "triplets"}, "line 2: .* negative"),
        ("anchor,a,b,votes_a\n1,2,3,1\n", {"kind": "triplets"}, "both of closer_votes and farther_votes"),
        ("1,2,3\n1,3,2\n", {"kind": "triplets"}, "would be empty"),
        ("1,2,3\n", {"kind": "triplets", "directed": False}, "directed does not apply"),
        ("1,2,3,4\n", {"kind": "odd-one-out"}, "--columns"),
        (",".join(map(str, range(65))), {"kind": "odd-one-out"}, "limit is 64"),
        ("src,dst,time\n1,2,3\n", {"kind": "edges"}, "--bin-width"),
        ("1,2\n", {"kind": "edges", "bin_width": 5}, "no time column"),
        ("1,2,3\n", {"kind": "edges", "bin_width": "0h"}, "not a width"),
        (
            "src,dst,time\n1,2,01/02/2024\n",
            {"kind": "edges", "bin_width": "1d"},
            "line 2: .* not a time.*--time-format",
        ),
        ("1,2,31.02.24\n", {"kind": "edges", "bin_width": "1d", "time_format": "%d.%m.%y"}, "line 1: .* in the format"),
        ("1,2,3\n", {"kind": "edges", "bin_width": "1d", "time_format": "%Q"}, "not a strptime format"),
        ("1,2,3\n", {"kind": "edges", "bin_width": "1d", "time_format": "mixed"}, "not a strptime format"),
        ("1,2,3\n", {"kind": "edges", "time_format": "%Y"}, "without a bin_width"),
        ("1,2,45322\n1,2,45355\n", {"kind": "edges", "bin_width": "1d"}, "all fall in one bin"),
        ("1,2\n", {"kind": "edges", "columns": [1, 2]}, "no column 2.* count from 0"),
        ("1,2\n", {"kind": "edges", "columns": [1, 1]}, "which is which"),
        ("1,2\n", {"kind": "edges", "columns": "0,sink=1"}, "no role 'sink'"),
        ("src,dst\n1,2\n", {"kind": "edges", "columns": "src,to"}, r"no column 'to'.*\(src, dst\)"),
        ("movieId,rating,timestamp\n1,2,3\n", {"kind": "ratings"}, "which is which"),
        ("id,source,sink\n1,2,3\n", {"kind": "edges"}, "which is which"),
        ("anchor,other,winner\n1,2,3\n", {"kind": "triplets"}, "which is which"),
        ("i,j,value,remark\n1,2,3,ok\n", {"kind": "entries"}, "which is which"),
        ("item,rating\n1,2\n", {"kind": "ratings"}, "which is which"),
        ("user,item,liking\n1,2,3\n", {"kind": "ratings"}, "named rating"),
        ("1,2,1e308\n1,2,1e308\n", {"kind": "ratings"}, "more than a 64-bit float"),
        ("1 2 3\n", {"kind": "entries"}, "--values.*--no-values"),
        ("1 " * 17, {"kind": "entries", "values": False}, "from 1 to 16"),
        ("1 2\n", {"kind": "entries", "axes": "abc"}, "2 axes, but"),
        ("1,2\n" + ",".join(map(str, range(513))), {"kind": "hyperedges"}, "line 2: .* limit is 512"),
    ],
)
def test_refusals_name_the_cause(tmp_path, text, options, message):
    with pytest.raises(DataError, match=message):
        read(tmp_path, text, **options)
