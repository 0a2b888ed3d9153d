"""What users see of a posterior, on plans whose chances are filled in by hand."""

import io
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

import bigott
from bigott.cli import main
from bigott.plans.items import Items
from bigott.plotting import plot_matches, plot_plan
from bigott.result import DensePlan, Result, SparsePlan
from bigott.solution import HeldOut
from bigott.storage.bundles import read_bundle, write_bundle

LISTED = [3, 1, 0, 3, 2, 1, 0]


@pytest.fixture(params=[DensePlan, SparsePlan])
def plan(request):
    """The mass is on the diagonal. Source a has a tie, b a likelier rival, c no partner and d an unlisted one."""
    matrix = np.eye(4) / 4 if request.param is DensePlan else csr_array(np.eye(4) / 4)
    sides = (Items(np.full(4, 0.25), np.array(ids, object)) for ids in (list("abcd"), ["w", "<i>x", "y", "z"]))
    chances = np.array([0.4, 0.4, 1e-30, 0.5, 0.3, 0.2, 0.01])
    candidates = csr_array((chances, LISTED, [0, 3, 5, 6, 7]), shape=(4, 4))
    confidence, partners = np.array([0.4, 0.3, 0, 0.95]), np.array([1, 2, -1, 3])
    return request.param(matrix, *sides, confidence, partners=partners, candidates=candidates)


def result_of(plan, found=False, **more):
    return Result({"a": plan}, 0.5, 0.0, "converged", (), found=found, **more)


def test_matches_follow_the_posterior(plan):
    plan.matching()[:] = 0
    assert plan.matching().tolist() == [1, 2, -1, 3]
    assert plan.matches().to_numpy().tolist() == [["a", "<i>x", 0, 0.4], ["b", "y", 0, 0.3], ["d", "z", 0.25, 0.95]]
    assert [ids.tolist() for ids in plan.unmatched()] == [["c"], ["w"]]


def test_top_ranks_by_chance_and_leaves_the_candidates_in_order(plan):
    table = plan.top(2)
    assert list(table) == ["source", "target", "weight", "confidence"]
    assert (table.source + table.target).tolist() == ["a<i>x", "az", "bz", "by", "c<i>x", "dz", "dw"]
    assert table.confidence.tolist() == [0.4, 0.4, 0.5, 0.3, 0.2, 0.95, 0.01]
    assert plan.top(99).weight.tolist() == [0, 0, 0.25, 0, 0, 0, 0.25, 0]
    plan.transfer(list("ppqq"))
    assert plan.candidates.indices.tolist() == LISTED
    assert plan.scaled(2).top(2).equals(table.assign(weight=2 * table.weight))
    assert pickle.loads(pickle.dumps(result_of(plan))).plans["a"].top(2).equals(table)


def test_a_posterior_may_list_nothing(plan, tmp_path):
    empty = replace(plan, partners=np.full(4, -1), confidence=np.zeros(4), candidates=csr_array((4, 4)))
    result_of(empty).save(tmp_path / "run")
    empty = bigott.open(tmp_path / "run").plans["a"]
    assert empty.top(3).shape == empty.matches().shape == (0, 4)
    assert_allclose(empty.transfer(["p", "p", "q", None]).confidence, [2 / 3, 2 / 3, 1 / 3, 0])
    assert not plan.transfer([None] * 4).confidence.any()


def drawn_from_classes(purity, scale, rng, items=900, width=8):
    """A plan, and both sides' classes. A target's mass and each candidate are of its class with chance `purity`."""
    classes = np.arange(items) % 3
    steps = 3 * np.array([rng.choice(items // 3, width, replace=False) for _ in range(items)])
    strays = rng.integers(3, size=steps.shape) * (rng.random(steps.shape) >= purity)
    sources = (np.arange(items)[:, None] + steps + strays) % items
    pairs = sources.ravel(), np.repeat(np.arange(items), width)
    candidates = csr_array((scale * rng.random(sources.size), pairs), shape=(items, items))
    matrix = csr_array((np.full(items, 1 / items), (sources[:, 0], np.arange(items))), shape=(items, items))
    sides = Items(matrix.sum(1)), Items(matrix.sum(0))
    return SparsePlan(matrix, *sides, np.zeros(items), partners=np.full(items, -1), candidates=candidates), classes


@pytest.mark.parametrize("scale", [1e-200, 0.05])
@pytest.mark.parametrize(("purity", "slack"), [(0, 0.06), (0.7, 0.2), (1, 0.01)])
def test_transfer_is_no_surer_than_it_is_right(purity, slack, scale):
    plan, classes = drawn_from_classes(purity, scale, np.random.default_rng(0))
    table = plan.transfer(classes)
    right = table.label == classes
    assert right.mean() - slack <= table.confidence.mean() <= right.mean() + 0.06
    if purity == 0:
        assert table.confidence.max() < 0.6
    elif purity < 1:
        assert table.confidence[right].mean() > table.confidence[~right].mean() + 0.2


def test_a_label_is_as_sure_as_the_identity(plan):
    swapped = replace(plan, partners=np.array([0, 1, 3, 2]), confidence=np.ones(4), candidates=None)
    assert swapped.transfer(list("pqrs")).confidence.tolist() == [1, 1, 0, 0]
    assert swapped.transfer(list("pqrr")).confidence.tolist() == [1, 1, 1, 1]


@pytest.mark.parametrize("found", [True, np.False_, None])
def test_a_store_keeps_the_posterior(plan, found, tmp_path):
    result_of(plan, found).save(tmp_path / "run")
    opened = bigott.open(tmp_path / "run")
    assert opened.found is (None if found is None else bool(found))
    assert opened.plans["a"].candidates.indices.tolist() == LISTED
    assert opened.plans["a"].top(9).equals(plan.top(9))
    assert "found" not in read_bundle(tmp_path / "run", "result")[0]


@pytest.mark.parametrize("plan", [SparsePlan], indirect=True)
@pytest.mark.parametrize(
    ("name", "array"),
    [
        ("a/partners", [0, 1, 2, 4]),
        ("a/partners", [0.0, 1, 2, 3]),
        ("a/confidence", [0.5]),
        ("a/candidates/indices", [9] * 7),
        ("a/candidates/data", [np.nan] * 7),
        ("found", [1, 1]),
    ],
)
def test_a_store_with_impossible_chances_is_refused(plan, name, array, tmp_path):
    result_of(plan).save(tmp_path / "run")
    attributes, arrays = read_bundle(tmp_path / "run", "result")
    write_bundle(tmp_path / "bad", "result", attributes, arrays | {name: np.array(array)})
    with pytest.raises(bigott.StoreError, match="damaged"):
        bigott.open(tmp_path / "bad")


def test_a_held_out_score_is_the_verdict(plan):
    assert result_of(plan, None, held_out=HeldOut(0.8, 0.5, 0.01, True)).found is True


def test_a_plan_with_a_posterior_is_given_by_its_mass(plan):
    data = np.random.default_rng(0).random((4, 4))
    assert bigott.objective(data, data, {"a": plan}, "aa") == pytest.approx(0, abs=1e-9)
    assert plan.candidates.indices.tolist() == LISTED


def test_displays_say_what_was_found(plan):
    for show in repr, Result._repr_html_:
        assert "No alignment found" in show(result_of(plan))
        assert "Alignment found" in show(result_of(plan, True))
        assert "found" not in show(result_of(plan, None))
    assert "0.9 or more for 1 of 4 sources" in repr(plan)
    assert all(text in plan._repr_html_() for text in ("&lt;i&gt;x", "0.40", "1 source and 1 target"))


@pytest.mark.parametrize("plan", [SparsePlan], indirect=True)
def test_plots_show_doubt(plan):
    left, right = Figure().subplots(1, 2)
    plot_plan(result_of(plan), left, reorder=False)
    assert_array_equal(left.child_axes[0].patches[0].get_data().values, plan.confidence)
    plot_matches(result_of(plan), right, points=(np.eye(4), np.eye(4)), labels=[0] * 4)
    arcs, *_, targets = right.collections
    assert sorted(dashes is None for _, dashes in arcs.get_linestyles()) == [False, False, True]
    vividness = np.sort(np.linalg.norm(targets.get_facecolors() - to_rgba("#cccccc"), axis=1))
    assert vividness[0] == 0
    assert (np.diff(vividness) > 0.01).all()
    assert left.get_title() == right.get_title() == "No alignment found"


@pytest.mark.parametrize("plan", [SparsePlan], indirect=True)
@pytest.mark.parametrize("found", [True, False])
def test_commands_say_what_was_found(plan, found, tmp_path, monkeypatch, capsys):
    def run(line):
        assert main(line.split()) == 0
        return capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(bigott, "align", lambda *_, **__: result_of(plan, found))
    bigott.save(np.eye(4), "x")
    lines = "align x x --axes aa", "align x x --axes aa --out run", "matches run --top 2 --out top.parquet"
    outputs = [run(line) for line in lines]
    assert [output.err.count("No alignment found") for output in outputs] == [int(not found)] * 3
    assert pd.read_csv(io.StringIO(outputs[0].out)).confidence.tolist() == [0.4, 0.3, 0.95]
    assert pd.read_parquet("top.parquet").equals(plan.top(2))
    summary = run("info run").out
    assert "3 source items matched, confidence 0.9 or more for 1 of 4" in summary
    assert f"found    {'yes' if found else 'no'}" in summary
