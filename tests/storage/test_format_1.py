"""What version 0.1.0 stored still opens. write_format_1.py made the stores."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from write_format_1 import CHECKPOINTS

import bigott
from bigott.cli import main


@pytest.fixture
def old(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format_1.zip"), tmp_path)
    return tmp_path


def version(store):
    return json.loads((store / "zarr.json").read_text())["attributes"]["bigott"]["version"]


def test_tensors_open_whole(old):
    answers, truth = bigott.open(old / "answers"), np.load(old / "truth.npy")
    assert (list(answers.ids(0)), answers.kind, answers.axes) == (["007", "elm", "oak"], "triplets", "aaa")
    assert np.argwhere(answers.to_dense() > 0).tolist() == [[1, 0, 2], [2, 1, 0]]
    source, target = (bigott.open(old / name).to_dense() for name in ("source", "target"))
    assert source.any()
    assert_array_equal(source, target[truth][:, truth])


@pytest.mark.parametrize("name", ["vertex", "soft", "studies"])
def test_results_open_whole_and_are_saved_in_the_same_format(old, name):
    bigott.open(old / name).save(old / "again")
    expected = np.load(old / f"{name}.npz")
    for result in bigott.open(old / name), bigott.open(old / "again"):
        assert_array_equal(result.plans["a"].to_dense(), expected["plan"])
        assert (result.value, len(result.records)) == (expected["value"], expected["steps"])
        assert (result.held_out is None, result.embeddings is None) == (name != "studies",) * 2
        assert len(result.plans["a"].matches())
    assert version(old / name) == version(old / "again") == 1


@pytest.mark.parametrize("name", CHECKPOINTS)
@pytest.mark.usefixtures("by_descent")
def test_a_checkpoint_is_a_warm_start(old, name, capsys):
    assert (main(["info", str(old / name)]), version(old / name)) == (0, 1)
    assert "align" in capsys.readouterr().out
    call = {
        "source": old / "source",
        "target": old / "target",
        "axes": "aa",
        **CHECKPOINTS[name],
        "max_iterations": None,
    }
    with pytest.raises(bigott.StoreError, match="in its options"):
        bigott.align(**call, checkpoint=old / name, seed=1)
    warm, cold = bigott.align(**call, checkpoint=old / name), bigott.align(**call)
    assert warm.records[0].sharpness != cold.records[0].sharpness
    assert (warm.status, warm.value) == ("converged", pytest.approx(0, abs=1e-6))
    assert bigott.align(**call, checkpoint=old / name).records == warm.records
