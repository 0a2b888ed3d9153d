import tracemalloc

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.cbook import is_math_text
from matplotlib.text import Text
from notebook_support import AWKWARD_IDS, cells, new_axes, plan_from, plan_of_matching
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist

import bigott
from bigott.plotting import plot_clusters, plot_convergence, plot_matches, plot_plan
from bigott.plotting.seriation import seriate
from bigott.result import Result
from bigott.solution import HeldOut, Record


def result_of(plans, records=(), **fields):
    return Result(plans, 0.5, 0.0, "converged", tuple(Record(*record) for record in records), **fields)


def clouds(ax):
    """The source's and the target's points, each in the order of its colours, and those colours."""
    for cloud in ax.collections[-2:]:
        order = np.lexsort(cloud.get_facecolors().T)
        yield np.asarray(cloud.get_offsets())[order], cloud.get_facecolors()[order]


@pytest.mark.parametrize("layout", [np.asarray, csr_array])
def test_without_reordering_a_cell_is_a_share_of_its_row(layout):
    matrix = np.array([[1.0, 3, 0], [0, 0, 0]])
    ax = new_axes()
    assert plan_from(layout(matrix)).plot(ax, reorder=False, colorbar=False) is ax
    assert_allclose(cells(ax), [[0.25, 0.75, 0], [0, 0, 0]])
    assert not ax.child_axes


def test_a_shuffled_band_is_put_back_in_order():
    rng = np.random.default_rng(0)
    x, y = rng.random(300), rng.random(200)
    places = seriate(plan_from(np.exp(-np.square(x[:, None] - y) / 0.003).astype(np.float32)))
    correlations = [np.corrcoef(place, truth)[0, 1] for place, truth in zip(places, (x, y), strict=True)]
    assert np.prod(correlations) > 0.98


def test_shuffled_blocks_come_together():
    rng = np.random.default_rng(0)
    rows, columns = rng.integers(5, size=90), rng.integers(5, size=70)
    places = seriate(plan_from((rows[:, None] == columns) + 0.01 * rng.random((90, 70))))
    runs = [pd.Series(labels[np.argsort(place)]) for labels, place in zip((rows, columns), places, strict=True)]
    assert [run.diff().ne(0).sum() for run in runs] == [5, 5]
    assert_array_equal(runs[0].unique(), runs[1].unique())


@pytest.mark.parametrize("labels", [None, ([2, 0, 1, 0], None), (None, {3: "b", 0: "a"})])
def test_a_matching_becomes_a_diagonal(labels):
    assert_allclose(cells(plot_plan(plan_of_matching([2, 0, 3, 1]), new_axes(), labels=labels)), np.eye(4))


def test_what_a_partial_plan_leaves_out_is_blank_and_last():
    result = bigott.align(np.array([50.0, 0, 90, 1]), np.array([1.0, -50, 0, -90]), "a", mass=0.5)
    assert_allclose(cells(plot_plan(result, new_axes())), np.diag([1, 1, 0, 0]), atol=1e-5)


def test_labels_show_the_matches_that_cross_classes():
    ax = plot_plan(plan_of_matching([0, 1, 2, 3]), new_axes(), labels=(list("abab"), list("abba")))
    assert_allclose(cells(ax).reshape(2, 2, 2, 2).sum(axis=(1, 3)), [[1, 1], [1, 1]])
    assert [label.get_text() for label in ax.get_yticklabels()] == ["a", "b"]


@pytest.mark.parametrize("shape", [(1, 1), (1, 400), (400, 1)])
def test_a_side_may_have_one_item(shape):
    plan = plan_from(np.ones(shape))
    assert_allclose(cells(plot_plan(plan, new_axes())).sum(axis=1), 1)
    ax = plot_matches(plan, new_axes(), points=[np.arange(length) for length in shape])
    assert [len(points) for points, _ in clouds(ax) if np.isfinite(points).all()] == list(shape)


def test_plots_of_100_000_items_take_little_memory():
    rng = np.random.default_rng(0)
    plan, points = plan_of_matching(rng.permutation(100_000)), rng.random((100_000, 3))
    tracemalloc.start()
    try:
        shares = cells(plot_plan(plan, new_axes()))
        matches = plot_matches(plan, new_axes(), points=(points, points), lines=7)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 150e6
    assert_allclose(shares, np.eye(150), atol=0.01)
    assert len(matches.collections[0].get_segments()) == 7


def test_ids_labels_and_names_are_never_read_as_mathematics():
    plan, points = plan_from(np.eye(4), AWKWARD_IDS, AWKWARD_IDS), np.eye(4)
    for ax in (
        plot_plan(plan, new_axes()),
        plot_plan(plan, new_axes(), labels=(AWKWARD_IDS, AWKWARD_IDS)),
        plot_matches(plan, new_axes(), points=(points, points), labels=AWKWARD_IDS, names=AWKWARD_IDS[:2].tolist()),
        plot_clusters(points, AWKWARD_IDS, new_axes()),
    ):
        ax.figure.draw_without_rendering()
        texts = [text.get_text() for text in ax.findobj(Text)]
        assert not any(map(is_math_text, texts))
        assert set(AWKWARD_IDS) <= {text.replace(r"\$", "$") for text in texts}


def test_a_rotated_copy_is_turned_back_and_takes_its_partners_colours():
    rng = np.random.default_rng(0)
    points, matching, rotation = rng.normal(size=(50, 3)), rng.permutation(50), np.linalg.qr(rng.random((5, 3)))[0]
    result = result_of(
        {"a": plan_of_matching(matching)}, embeddings=(points, 7 * points[matching.argsort()] @ rotation.T)
    )
    ax = plot_matches(result, new_axes())
    (left, colours), (right, carried) = clouds(ax)
    assert_array_equal(colours, carried)
    assert left[:, 0].max() < right[:, 0].min()
    shift = right[0] - left[0]
    assert_allclose(right, left + shift, atol=1e-9)
    assert_allclose([arc[-1] - arc[0] for arc in ax.collections[0].get_segments()], [shift] * 20, atol=1e-9)


@pytest.mark.parametrize("turn", [True, False])
def test_turning_does_not_bend_the_target(turn):
    source, target = np.random.default_rng(0).normal(size=(2, 30, 2))
    ax = plot_matches(plan_of_matching(np.arange(30)), new_axes(), points=(source, target), turn=turn, lines=0)
    _, (right, _) = clouds(ax)
    assert np.ptp(np.sort(pdist(right)) / np.sort(pdist(target))) < 1e-9
    assert (np.ptp(np.diff(np.sort(right[:, 0])) / np.diff(np.sort(target[:, 0]))) < 1e-6) != turn


def test_targets_without_a_partner_are_grey():
    ax = plot_matches(plan_of_matching([4, 1], 5), new_axes(), points=(np.eye(2), np.eye(5)), labels=["a", "b"])
    _, (_, colours) = clouds(ax)
    assert np.sum(np.ptp(colours[:, :3], axis=1) == 0) == 3


def test_points_in_a_data_frame_go_by_id():
    ids = np.array(["a", "b", "c"])
    frame = pd.DataFrame({"x": [0.0, 1, 5]}, ids)
    ax = plot_matches(plan_from(np.eye(3), ids, ids), new_axes(), points=(frame, frame[::-1]), turn=False)
    (left, _), (right, _) = clouds(ax)
    assert np.ptp(right - left, axis=0).max() < 1e-9


def test_convergence_has_a_curve_for_each_attempt():
    records = [(0, "explore", "dense", 3, 0), (0, "finish", "dense", 2, 1), (1, "explore", "lowrank", 4, 0)]
    ax = result_of({}, records).plot(new_axes())
    assert [line.get_xydata().tolist() for line in ax.lines[:2]] == [[[0, 3], [1, 2]], [[2, 4]]]
    assert [text.get_text() for text in ax.get_legend().texts] == ["explore (estimates)", "finish", "result: 0.5"]


def test_a_triplet_alignment_is_set_beside_its_held_out_score():
    ax = result_of({}, [(0, "match", "dense", 0.25, 1)], held_out=HeldOut(0.75, 0.6, 0.01, True)).plot(new_axes())
    assert [text.get_text() for text in ax.get_legend().texts] == ["match", "result: 0.25", "chance: 0.4"]
    assert ax.get_ylabel() == "held-out answers missed"


PLAN = plan_of_matching([1, 0])


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plot_plan(np.eye(2)), "a plan or a result, not ndarray"),
        (lambda: plot_plan(result_of({"a": PLAN, "b": PLAN})), r"Pick one, as in plans\['a'\]"),
        (lambda: plot_plan(PLAN, np.array([new_axes()])), "one Matplotlib Axes"),
        (lambda: plot_plan(PLAN, labels=np.zeros(2)), "must be a pair"),
        (lambda: plot_plan(PLAN, labels=([1, 2, 3], None)), "source labels have shape"),
        (lambda: plot_plan(PLAN, labels=(None, {9: "a"})), "target labels name '9'"),
        (lambda: plot_plan(PLAN, labels=([{}, {}], None)), "numbers or text"),
        (lambda: plot_convergence(PLAN), "needs the result"),
        (lambda: plot_convergence(result_of({})), "no steps"),
        (lambda: plot_matches(result_of({"a": PLAN})), "no coordinates"),
        (lambda: plot_matches(PLAN, points=(np.eye(2), np.eye(3))), "target's points have shape"),
        (lambda: plot_matches(PLAN, points=([0, np.nan], [0, 1])), "NaN at position"),
        (lambda: plot_matches(PLAN, points=([0, 1], [0, 1]), lines=-1), "lines=-1"),
    ],
)
def test_bad_input_is_named_and_leaves_no_empty_figure(draw, message):
    figures = pyplot.get_fignums()
    with pytest.raises(bigott.BigottError, match=message):
        draw()
    assert pyplot.get_fignums() == figures
