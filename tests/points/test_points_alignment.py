"""Frames find which point is which, and say when none is."""

import numpy as np
import pandas as pd
import pytest
from doors import interrupted_after
from points_support import matched, population, sheet, solve, turned
from scipy.spatial.distance import cdist

import bigott
from bigott.cli import main
from bigott.datasets import embedding_pair
from bigott.plotting import plot_matches

ALONE = {"plans": "sparse"}
"""Makes small inputs go the way of large ones."""


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("options", [{}, ALONE])
def test_spaces_of_other_dimensions_and_units_are_matched(metric, options):
    source, target, truth = embedding_pair(800)
    result = solve(source, target, metric, **options)
    assert result.found
    assert matched(result, truth) > 0.99
    assert (result.plans["a"].to_dense().argmax(1) == truth).mean() > 0.99


def test_thousands_of_points_need_no_matrix():
    source, target, truth = embedding_pair(6000, 3, 0.01)
    assert bigott.explain(bigott.Points(source), bigott.Points(target)).route == "frame"
    result = solve(source, target + 1e4, memory="200MB")
    assert matched(result, truth) > 0.98
    assert result.standard_error > 0


@pytest.mark.parametrize("similarity", [lambda x: cdist(x, x, "cosine"), lambda x: np.corrcoef(x), lambda x: x @ x.T])
def test_matrices_start_from_a_frame(similarity):
    source, target, truth = embedding_pair(600)
    result = bigott.align(similarity(source), similarity(target), "aa")
    assert matched(result, truth) > 0.98
    assert "explore" not in set(result.history.phase)


def test_matrices_with_sparse_plans_start_from_a_frame():
    source, target, truth = embedding_pair(600)
    assert matched(bigott.align(cdist(source, source), cdist(target, target), "aa", **ALONE), truth) > 0.98


@pytest.mark.parametrize(("dimensions", "noise"), [(2, 0.03), (10, 0.45), (40, 0.8)])
def test_confidence_is_calibrated(dimensions, noise):
    source, target, truth = embedding_pair(2000, dimensions, noise)
    plan = solve(source, target, **ALONE).plans["a"]
    right = plan.matching() == truth
    gaps = np.bincount(np.minimum(10 * plan.confidence, 9).astype(int), plan.confidence - right)
    assert right.mean() > 0.5
    assert right[plan.confidence >= 0.9].mean() >= 0.93
    assert abs(gaps).sum() / len(truth) <= 0.07


@pytest.mark.parametrize("dimensions", [2, 8, 60])
def test_two_samples_of_one_population_are_not_found(dimensions):
    rng = np.random.default_rng(dimensions)
    both = population(1400, dimensions, rng)
    result = solve(both[:700], turned(both[700:], rng), **ALONE)
    assert result.found is False
    assert result.plans["a"].confidence.max() < 0.05


@pytest.mark.parametrize(("dimensions", "noise"), [(3, 0.01), (60, 0.4)])
def test_strangers_get_little_confidence(dimensions, noise):
    source, target, truth = embedding_pair(2000, dimensions, noise)
    truth = np.where(truth[:1700] < 1600, truth[:1700], -1)
    result = solve(source[:1700], target[:1600], **ALONE)
    assert matched(result, truth) > 0.95
    assert result.plans["a"].confidence[truth < 0].mean() < 0.3


def test_the_poses_of_a_grid_share_its_confidence():
    rng = np.random.default_rng(0)
    grid = np.indices((40, 25)).reshape(2, -1).T
    source, target = (rng.permutation(grid + 0.03 * rng.normal(size=grid.shape)) for _ in range(2))
    result = solve(source, turned(target, rng), **ALONE)
    assert result.found
    assert result.plans["a"].confidence.max() == pytest.approx(1 / 4, abs=0.02)


@pytest.mark.parametrize("counts", [(1500, 1500), (900, 1700)])
def test_two_samples_of_a_bent_surface_get_a_soft_plan(counts):
    rng = np.random.default_rng(0)
    (source, ours), (target, theirs) = sheet(counts[0], rng, 0.1), sheet(counts[1], rng, 1.6)
    result = solve(source, 5 * target, "geodesic")
    plan = result.plans["a"]
    assert result.found is None
    assert np.median(np.linalg.norm(plan.project(theirs) - ours, axis=1)) < 0.08
    assert np.median(np.linalg.norm(theirs[plan.matching()] - ours, axis=1)) < 0.12
    for axis, count in zip((1, 0), counts, strict=True):
        np.testing.assert_allclose(plan.to_sparse().sum(axis), 1 / count, rtol=1e-6)


@pytest.mark.parametrize("count", [12, 120, 800])
def test_the_same_points_of_a_surface_are_identified(count):
    source, target = (sheet(count, np.random.default_rng(0), bend)[0] for bend in (0.1, 0.2))
    result = solve(source, target[::-1], "geodesic")
    assert result.found
    assert matched(result, np.arange(count)[::-1]) > 0.95


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "geodesic"])
@pytest.mark.parametrize("counts", [(1, 1), (1, 4), (2, 2), (7, 3), (30, 30)])
def test_few_and_equal_points_get_a_plan(metric, counts):
    rng = np.random.default_rng(0)
    for source in rng.normal(size=(counts[0], 2)), np.ones((counts[0], 2)):
        plan = solve(source, rng.normal(size=(counts[1], 3)), metric, **ALONE).plans["a"]
        np.testing.assert_allclose(plan.to_dense().sum(0), 1 / counts[1])


def _featureless(count=1200):
    """Nothing but a clue can start it."""
    rng = np.random.default_rng(0)
    source, truth = rng.normal(size=(count, 24)), rng.permutation(count)
    return source, turned(source + 0.55 * rng.normal(size=source.shape), rng)[np.argsort(truth)], truth


@pytest.mark.parametrize("clue", ["known", "features", "init"])
def test_a_clue_starts_what_profiles_cannot(clue):
    source, target, truth = _featureless()
    hints = source[:, :6] + 0.3 * np.random.default_rng(1).normal(size=(2, len(truth), 6))
    given = {
        "known": np.column_stack([np.arange(60), truth[:60]]),
        "features": (hints[0], hints[1][np.argsort(truth)]),
        "init": np.where(np.arange(len(truth)) < 100, truth, -1),
    }
    assert matched(solve(source, target, **{clue: {"a": given[clue]}}, **ALONE), truth) > 0.9


def test_useless_features_do_no_harm():
    source, target, truth = embedding_pair(800)
    useless = tuple(np.random.default_rng(1).normal(size=(2, 800, 4)))
    assert matched(solve(source, target, features={"a": useless}, **ALONE), truth) > 0.99


@pytest.mark.parametrize("metric", ["euclidean", "geodesic"])
def test_weights_and_pairs_are_kept(metric):
    source, target, truth = embedding_pair(500, 12)
    rng = np.random.default_rng(0)
    p, q = rng.random(500) * (np.arange(500) >= 5), rng.random(500)
    forbidden, known = np.column_stack([np.arange(10, 60), truth[10:60]]), [(70, truth[70])]
    constraints = {"weights": {"a": (p, q)}, "forbidden": {"a": forbidden}, "known": {"a": known}}
    result = solve(source, target, metric, **constraints, **ALONE)
    mass = result.plans["a"].to_dense()
    assert result.found is None
    np.testing.assert_allclose(mass.sum(1), p / p.sum(), atol=1e-9)
    np.testing.assert_allclose(mass.sum(0), q / q.sum(), atol=1e-9)
    assert not mass[tuple(forbidden.T)].any()
    assert mass[known[0]] == pytest.approx(min(p[70] / p.sum(), q[truth[70]] / q.sum()))


def test_a_limit_on_steps_is_reported():
    with pytest.warns(bigott.ConvergenceWarning):
        assert solve(*_featureless(400)[:2], max_iterations=2, **ALONE).status == "max_iterations"


def test_ids_reach_the_matches_and_the_picture():
    source, target, truth = embedding_pair(300)
    frames = [pd.DataFrame(side, [f"{name}{at}" for at in range(300)]) for side, name in ((source, "s"), (target, "t"))]
    sides = [bigott.Points(frame) for frame in frames]
    result = bigott.align(*sides, known={"a": [("s0", f"t{truth[0]}")]})
    assert result.plans["a"].matches().target.tolist() == [f"t{at}" for at in truth]
    assert [len(cloud.get_offsets()) for cloud in plot_matches(result, points=sides).collections[-2:]] == [300, 300]
    assert "s0, s1" in sides[0]._repr_html_()


def test_the_command_takes_a_metric(tmp_path, capsys, monkeypatch):
    source, target, truth = embedding_pair(300)
    monkeypatch.chdir(tmp_path)
    np.save("source.npy", source)
    np.savetxt("target.csv", target, delimiter=",")
    assert main(["align", "source.npy", "target.csv", "--metric", "cosine", "--out", "run"]) == 0
    assert matched(bigott.open("run"), truth) == 1
    assert main(["explain", "source.npy", "target.csv", "--metric", "geodesic"]) == 0
    assert "300 in 45 dimensions, geodesic" in capsys.readouterr().out


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "geodesic"])
@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_units_change_nothing(metric, unit):
    source, target, truth = embedding_pair(300, 3 if metric == "geodesic" else 20, 0.0)
    assert matched(solve(source * unit, target, metric, **ALONE), truth) == 1


def _awkward(kind, rng):
    if kind == "round":
        return rng.normal(size=(3000, 3))
    return rng.standard_t(1.5, (3000, 5)) if kind == "heavy tails" else population(3000, 10, rng)


@pytest.mark.parametrize("kind", ["round", "heavy tails", "outlier"])
def test_awkward_clouds_are_matched(kind):
    rng = np.random.default_rng(0)
    source = _awkward(kind, rng)
    target = turned(source + 0.003 * rng.normal(size=source.shape), rng)
    target[0] += 1e6 * (kind == "outlier")
    assert matched(solve(source, target, **ALONE), np.arange(3000)) > 0.99


def test_repeated_points_are_found_and_share_their_confidence():
    rng = np.random.default_rng(0)
    source = population(200, 6, rng).repeat(4, 0)
    result = solve(source, turned(source, rng), **ALONE)
    assert result.found
    assert (result.plans["a"].matching() // 4 == np.arange(800) // 4).all()
    assert result.plans["a"].confidence.mean() == pytest.approx(1 / 4, abs=0.1)


def test_noise_on_the_entries_of_a_matrix_does_not_fool_the_frame():
    rng = np.random.default_rng(0)
    points, noise = rng.normal(size=(500, 3)) * [1, 0.75, 0.5], rng.normal(0, 0.3, (500, 500))
    result = bigott.align(cdist(points, points), cdist(points, points) + noise + noise.T, "aa")
    assert matched(result, np.arange(500)) > 0.98


def test_a_checkpoint_keeps_the_search_of_a_surface(tmp_path, monkeypatch):
    monkeypatch.setattr("bigott.engine.checkpoints._OVERHEAD", 1e9)
    monkeypatch.setattr("bigott.methods.transport.landmarks.CORE", 40)
    sides = [sheet(150, np.random.default_rng(seed), 1.0)[0] for seed in (0, 1)]
    with interrupted_after(None) as steps:
        whole = solve(*sides, "geodesic", restarts=0)
    with interrupted_after(len(steps) - 5):
        assert solve(*sides, "geodesic", restarts=0, checkpoint=tmp_path / "state").status == "interrupted"
    assert solve(*sides, "geodesic", restarts=0, checkpoint=tmp_path / "state").value == whole.value
    with pytest.raises(bigott.StoreError, match="data"):
        solve(*sides, "euclidean", restarts=0, checkpoint=tmp_path / "state")


def test_a_hundred_clustered_points_are_found():
    source, target, truth = embedding_pair(100)
    result = solve(source, target)
    assert result.found
    assert matched(result, truth) == 1


@pytest.mark.parametrize("count", [64, 100, 200])
def test_few_unrelated_numbers_are_not_found(count):
    rng = np.random.default_rng(count)
    for both in rng.random((2, count)), rng.poisson(30, (2, count)):
        assert solve(*both, restarts=0, **ALONE).found is False


def test_two_swapped_clusters_are_set_right():
    source, target, truth = embedding_pair(600, 128, 0.5, seed=3)
    assert matched(solve(source, target), truth) > 0.99


def test_strangers_that_come_first_do_not_hide_the_rest():
    source, target, truth = embedding_pair(3000, 60, 0.5)
    result = solve(source[:2400], target[truth[1000:]], **ALONE)
    assert result.found
    assert matched(result, np.arange(2400) - 1000) > 0.95
