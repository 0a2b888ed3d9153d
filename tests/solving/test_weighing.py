"""The posterior of dense and filled data: its matches, its confidence and its verdict."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import bigott
from bigott.datasets import clustered_points, distance_pair, triplet_studies


def distances(points):
    return cdist(points, points)


def cloud(items, seed=0):
    return clustered_points(items, seed=seed)[0]


def moved(points, noise, seed=1):
    return points + np.random.default_rng(seed).normal(0, noise, points.shape)


def solved(source, target, axes="aa", **options):
    """The target's first axis is shuffled here, so that no tie goes to the truth. Returns what is right, too."""
    order = np.random.default_rng(2).permutation(len(target))
    target = target[
        np.ix_(*(order if name == "a" else np.arange(n) for name, n in zip(axes, target.shape, strict=True)))
    ]
    if "features" in options:
        options["features"] = {"a": (options["features"][0], options["features"][1][order])}
    result = bigott.align(source, target, axes, restarts=0, **options)
    matching = result.plans["a"].matching()
    return result, np.where(matching >= 0, order[matching], -1) == np.arange(len(source))


def check_calibration(result, right, least):
    confidence = result.plans["a"].confidence
    assert result.found
    assert right.mean() >= least
    assert confidence.mean() == pytest.approx(right.mean(), abs=0.08)
    assert right[confidence >= 0.9].mean() >= 0.93


@pytest.mark.parametrize(("noise", "least"), [(0.01, 0.99), (0.1, 0.85), (0.2, 0.55)])
def test_confidence_follows_the_noise_of_points(noise, least):
    points = cloud(300)
    check_calibration(*solved(distances(points), distances(moved(points, noise))), least)


@pytest.mark.parametrize("axes", ["aa", "ab", "abc", "aab"])
def test_confidence_follows_the_noise_of_entries(axes):
    points, rng = cloud(150), np.random.default_rng(0)
    source, noise = {
        "aa": (distances(points), 2.0),
        "ab": (points @ rng.normal(size=(3, 20)), 1.0),
        "abc": ((points @ rng.normal(size=(3, 30))).reshape(-1, 6, 5), 1.0),
        "aab": (np.dstack([distances(points), distances(points[:, :2])]), 2.5),
    }[axes]
    result, right = solved(source, moved(source, noise), axes)
    check_calibration(result, right, 0.6)
    assert right.mean() < 0.98


@pytest.mark.parametrize("loss", ["absolute", "kl", lambda x, y: abs(x - y) ** 1.5])
def test_any_loss_is_weighed(loss):
    points = cloud(60)
    check_calibration(*solved(1 + distances(points), 1 + distances(moved(points, 0.1)), loss=loss), 0.9)


def test_the_sides_units_do_not_matter():
    points = cloud(200)
    check_calibration(*solved(distances(points), 3 * distances(moved(points, 0.05))), 0.95)


def test_triplets_are_weighed():
    source, target, truth = triplet_studies(60)
    result = bigott.align(bigott.from_triplets(source), bigott.from_triplets(target), "aaa")
    check_calibration(result, result.plans["a"].matching() == truth, 1.0)


@pytest.mark.parametrize(
    ("make", "axes"),
    [
        (lambda rng: rng.random((100, 100)), "aa"),
        (lambda rng: rng.normal(size=(400, 400)), "aa"),
        (lambda rng: distances(rng.random((200, 2))), "aa"),
        (lambda rng: distances(rng.normal(size=(150, 40))), "aa"),
        (lambda rng: rng.normal(size=(150, 20)), "ab"),
        (lambda rng: rng.normal(size=(50, 50)), "ab"),
        (lambda rng: rng.normal(size=(20, 150)), "ab"),
    ],
)
def test_nothing_is_found_between_unrelated_data(make, axes):
    rng = np.random.default_rng(0)
    result, _ = solved(make(rng), make(rng), axes)
    assert result.found is False
    assert result.plans["a"].confidence.max() < 0.5


@pytest.mark.parametrize("sizes", [(200, 170), (170, 200)])
def test_sides_may_differ_in_size(sizes):
    points = cloud(200)
    result, right = solved(distances(points[: sizes[0]]), distances(moved(points, 0.02)[: sizes[1]]))
    assert result.found
    assert right[:170].mean() > 0.97
    assert result.plans["a"].confidence[:170].mean() > 0.95
    assert (result.plans["a"].confidence[170:] < 0.5).all()


def test_strangers_that_the_plan_must_move_get_no_confidence():
    points = cloud(220)
    result, right = solved(distances(points[:200]), distances(np.delete(moved(points, 0.02), np.s_[180:200], 0)))
    assert result.found
    assert right[:180].mean() > 0.97
    assert result.plans["a"].confidence[180:].mean() < 0.2


def test_known_and_forbidden_pairs_are_no_candidates():
    source, target, truth = distance_pair(80, noise=0.1)
    pairs = np.column_stack([np.arange(80), truth])
    plan = bigott.align(source, target, "aa", known={"a": pairs[:10]}, forbidden={"a": pairs[10:12]}).plans["a"]
    listed = plan.top(16).query("source >= 10")
    assert not listed["target"].isin(truth[:10]).any()
    assert not (listed["target"] == truth[listed["source"]])[listed["source"] < 12].any()
    assert np.mean(plan.matching()[12:] == truth[12:]) > 0.9


def test_near_twins_share_their_confidence():
    points = cloud(80)
    points = np.vstack([points, moved(points[:20], 1e-4, seed=3)])
    confidence = solved(distances(points), distances(moved(points, 0.01)))[0].plans["a"].confidence
    assert confidence[np.r_[:20, 80:100]] == pytest.approx(0.5, abs=0.1)
    assert confidence[20:80].min() > 0.9


def test_mirror_images_share_their_confidence_unless_they_differ():
    points = np.vstack([cloud(60), cloud(60) * [-1, 1, 1]])
    result, right = solved(distances(points), distances(moved(points, 0.01)))
    assert result.found
    assert result.plans["a"].confidence == pytest.approx(0.5, abs=0.1)
    assert right.mean() < 0.05 or right.mean() > 0.95
    points = moved(points, 0.04, seed=3)
    check_calibration(*solved(distances(points), distances(moved(points, 0.005))), 0.99)


def test_noisy_features_only_choose_the_turn_of_an_exact_grid():
    spots = np.indices((12, 12)).reshape(2, -1).T * 1.0
    regions = np.column_stack([spots[:, 0] > 4, spots[:, 1] > 7, spots.sum(1) < 6]) * 1.0
    features = moved(regions, 0.2), moved(regions, 0.2, seed=3)
    check_calibration(*solved(distances(spots), distances(spots), features=features), 1.0)


def test_a_plan_too_small_to_show_noise_keeps_its_pairs():
    table = cloud(100)[:, :2] * [1, 3]
    result, right = solved(table, moved(table, 0.001)[:, ::-1], "ab")
    assert result.found
    assert right.mean() > 0.97
    assert list(result.plans["b"].matching()) == [1, 0]


def test_every_device_gives_the_same_chances_each_time(device):
    source, target, _ = distance_pair(40, noise=0.3)
    runs = (bigott.align(source, target, "aa", device=own, restarts=0) for own in ("cpu", device, device))
    expected, first, again = (result.plans["a"].confidence for result in runs)
    assert np.array_equal(first, again)
    assert first == pytest.approx(expected, abs=0.05)
