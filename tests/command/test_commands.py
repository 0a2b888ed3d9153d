import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from doors import interrupted_after

import bigott
from bigott.cli import main
from bigott.datasets import graph_pair, triplet_studies


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def command(line, status=0):
        assert main(line.split()) == status
        return capsys.readouterr()

    return command


@pytest.fixture
def studies(run):
    pair = triplet_studies(40)
    for name, rows in ("a", pair.source), ("b", pair.target):
        (f"{name}0" + pd.DataFrame(rows, columns=["anchor", "closer", "farther"]).astype(str)).to_csv(
            f"{name}.csv", index=False
        )
    return {f"a0{item}": f"b0{partner}" for item, partner in enumerate(pair.truth)}


def pairs(text):
    table = pd.read_csv(io.StringIO(text), dtype=str)
    return dict(zip(table["source"], table["target"], strict=True))


def test_from_files_to_matches_through_stores(run, studies):
    for name in "ab":
        run(f"ingest {name}.csv {name}.zarr --kind triplets")
    assert "40 x 40 x 40" in run("info a.zarr").out
    assert "route" in run("explain a.zarr b.zarr --axes aaa").out
    assert "converged" in run("align a.zarr b.zarr --axes aaa --out run.zarr").out
    text = run("matches run.zarr").out
    assert text.startswith("source,target,weight,confidence\n")
    assert pairs(text) == studies
    assert "40 source items matched" in run("info run.zarr").out
    run("matches run.zarr --top 2 --out top.parquet")
    assert pd.read_parquet("top.parquet").equals(bigott.open("run.zarr").plans["a"].top(2))


def test_one_command_aligns_two_triplet_files_and_leaves_nothing(run, studies, tmp_path):
    output = run("align a.csv b.csv --kind triplets")
    assert pairs(output.out) == studies
    assert "held out" in output.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.csv", "b.csv"]


@pytest.mark.usefixtures("by_descent")
def test_layers_can_be_held_the_same(run):
    pair = graph_pair(50, noise=0)
    for name, graph, back in ("a", pair.source, np.arange(50)), ("b", pair.target, np.argsort(pair.truth)):
        first, second = graph.nonzero()
        layer = np.where(back[first] < back[second], "up", "down")
        pd.DataFrame({"source": first, "target": second, "layer": layer}).to_csv(f"{name}.csv", index=False)
    run("align a.csv b.csv --kind edges --same b --loss absolute --out run")
    assert pairs(run("matches run --plan b").out) == {"up": "up", "down": "down"}
    assert pairs(run("matches run").out) == {str(item): str(partner) for item, partner in enumerate(pair.truth)}


def test_nothing_is_overwritten_unless_asked(run, studies):
    line = "align a.csv b.csv --kind triplets --axes aaa --out run"
    run(line)
    assert "already exists" in run(line, status=1).err
    assert "warning: The plans were still improving" in run(f"{line} --overwrite --max-iterations 1").err
    assert "converged" in run(f"{line}2 --init run").out
    assert "never replaced" in run("align a.csv b.csv --kind triplets --out a.csv --overwrite", status=1).err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("align a.csv b.csv", "kind"),
        ("align a.csv missing.csv --kind triplets", "missing.csv"),
        ("align a.csv b.csv --kind triplets --axes aa", "3 axes"),
        ("align a.csv b.csv --kind triplets --loss kl", "KL loss"),
        ("align x.zarr y.zarr --kind triplets", "x.zarr"),
        ("matches a.csv", "not a bigott store"),
        ("info .", "not a bigott store"),
        ("demo .", "not empty"),
    ],
)
def test_errors_are_printed_with_their_cause(run, studies, line, cause):
    assert cause in run(line, status=1).err


def test_the_demo_matches_its_items(run, tmp_path):
    assert "Matched 50 of 50 items" in run("demo kept --items 50").out
    assert bigott.open(tmp_path / "kept" / "run.zarr").plans["a"].shape == (50, 50)


def test_help_loads_no_heavy_library():
    code = "import sys, bigott.cli as c; c._parser().format_help(); print(*{m.split('.')[0] for m in sys.modules})"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "bigott" in loaded
    assert not {"numba", "dask", "zarr", "pandas", "scipy", "sklearn"} & set(loaded)


@pytest.mark.parametrize("options", ["--checkpoint state", "--device cpu --no-progress", "--memory 50MB --progress"])
def test_running_options_leave_triplet_studies_to_their_own_method(run, studies, options):
    line = "a.csv b.csv --kind triplets"
    assert "stages   embed" in run(f"explain {line} {options}").out
    assert run(f"align {line} {options}").out == run(f"align {line}").out


def test_explain_takes_the_options_of_align(run, studies):
    line = "a.csv b.csv --kind triplets --axes aaa --seed 3 --restarts 2 --max-iterations 50 --checkpoint state"
    assert "kept in" in run(f"explain {line}").out
    run(f"align {line} --out run")
    assert "resumed from" in run(f"explain {line}").out
    assert "stage    ended" in run("info state").out
    assert "in its options" in run(f"explain {line} --init run", status=1).err


@pytest.fixture
def groups(run):
    """Two stores of distances within the same three groups of different sizes, and the first one's labels."""
    points = np.repeat([0.0, 10.0, 30.0], [9, 6, 3]) + np.random.default_rng(0).normal(0, 0.3, 18)
    labels = dict(zip([f"0{item}" for item in range(18)], np.repeat(["oak", "elm", "007"], [9, 6, 3]), strict=True))
    frame = pd.DataFrame(abs(points[:, None] - points), list(labels), list(labels))
    bigott.save(frame, "x")
    bigott.save(frame.iloc[::-1, ::-1], "y")
    pd.DataFrame({"Label": labels.values(), "Item": list(labels)}).to_csv("labels.csv", sep=";", index=False)
    return labels


def test_labels_are_carried_over(run, groups):
    table = pd.read_csv(io.StringIO(run("adapt x y --axes aa --labels labels.csv --checkpoint state").out), dtype=str)
    assert dict(zip(table["item"], table["label"], strict=True)) == groups
    Path("twice.csv").write_text("item,label\n00,oak\n00,elm\n")
    assert "'00' two labels" in run("adapt x y --axes aa --labels twice.csv", status=1).err
    assert "never replaced" in run("adapt x y --labels labels.csv --out labels.csv --overwrite", status=1).err


def test_a_barycenter_is_saved_and_its_plans_are_printed(run, groups):
    table = pd.read_csv(io.StringIO(run("barycenter x y --axes aa --sizes 6 --out centre").out), dtype=str)
    found = bigott.barycenter(["x", "y"], "aa", {"a": 6})
    np.testing.assert_allclose(bigott.open("centre").to_dense(), found.tensor)
    assert list(table.columns) == ["input", "plan", "source", "target", "weight"]
    assert table["target"][table["input"] == "1"].astype(int).tolist() == found.plans[1]["a"].matching().tolist()
    assert "one for each of the plans a, b" in run("barycenter x --axes ab --sizes 1,2,3", status=1).err


@pytest.mark.parametrize(
    "line",
    [
        "align x y --axes aa",
        "cluster x -k 3",
        "barycenter x y --axes aa --sizes 3",
        "adapt x y --axes aa --labels labels.csv",
    ],
)
@pytest.mark.usefixtures("by_descent")
def test_ctrl_c_prints_the_work_so_far_and_a_checkpoint_goes_on(run, groups, line):
    with interrupted_after(2):
        broken = run(f"{line} --checkpoint state", status=130)
    whole = run(line).out
    assert "interrupted" in broken.err
    assert broken.out.count("\n") == whole.count("\n")
    assert run(f"{line} --checkpoint state --device cpu --no-progress").out == whole
    assert "never replaced" in run(f"{line} --checkpoint x", status=1).err


@pytest.mark.parametrize("line", ["align x y --axes aa", "cluster x -k 3", "barycenter x y --axes aa --sizes 3"])
def test_ctrl_c_before_any_work_replaces_nothing(run, groups, line):
    def kept():
        return [path.read_bytes() for path in (Path("out.csv"), Path("out.csv/zarr.json")) if path.is_file()]

    run(f"{line} --out out.csv")
    before = kept()
    with interrupted_after(0):
        assert "left as it was" in run(f"{line} --out out.csv --overwrite", status=130).err
    assert kept() == before != []


@pytest.fixture
def clues(run, studies):
    """A known pair that the answers contradict, and a feature for each item."""
    Path("known.csv").write_text(f"target,source\n{studies['a01']},a00\n")
    for name, items in ("a", studies), ("b", studies.values()):
        pd.DataFrame({"item": list(items), "feature": "age", "value": range(1, 41)}).to_csv("rows.csv", index=False)
        run(f"ingest rows.csv {name}-features --kind ratings --columns 0,1,2")


@pytest.mark.parametrize("solver", ["", "--axes aaa"])
@pytest.mark.usefixtures("clues")
def test_known_pairs_and_features_serve_either_solver(run, studies, solver):
    line = f"a.csv b.csv --kind triplets --known known.csv --features a-features b-features {solver}"
    assert ("stages   embed" in run(f"explain {line}").out) == (not solver)
    assert pairs(run(f"align {line}").out) == studies | {"a00": studies["a01"], "a01": studies["a00"]}


@pytest.mark.usefixtures("clues")
def test_known_pairs_and_features_are_checked_and_kept(run):
    line = "align b.csv a.csv --kind triplets"
    assert "'a00', which is not among" in run(f"{line} --known known.csv", status=1).err
    assert "lack the item 'b00'" in run(f"{line} --features a-features b-features", status=1).err
    assert "never replaced" in run(f"{line} --known known.csv --out known.csv --overwrite", status=1).err
    assert "never replaced" in run(f"{line} --features b-features a-features --checkpoint a-features", status=1).err
