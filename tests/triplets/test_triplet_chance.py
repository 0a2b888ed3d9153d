"""Studies of different items are not taken for studies of the same ones, however alike they look."""

import numpy as np
import pytest

import bigott
from bigott.datasets import clustered_points, triplet_answers


def one_population(rng):
    return [triplet_answers(half, seed=rng) for half in np.split(clustered_points(160, seed=rng)[0], 2)]


def two_populations(rng):
    return [triplet_answers(clustered_points(80, seed=rng)[0], seed=rng) for _ in range(2)]


def a_line(rng):
    return [triplet_answers(rng.random((60, 1)), noise=0, seed=rng) for _ in range(2)]


def few_items_in_many_dimensions(rng):
    return [triplet_answers(rng.normal(size=(25, 8)), 10_000, noise=0, seed=rng) for _ in range(2)]


def few_noisy_items_and_many_exact(rng):
    points = clustered_points(130, seed=rng)[0]
    return triplet_answers(points[:30], noise=0.2, seed=rng), triplet_answers(points[30:], noise=0, seed=rng)


def one_questionnaire(rng):
    seed = int(rng.integers(2**31))
    return [triplet_answers(half, seed=seed) for half in np.split(clustered_points(160, seed=rng)[0], 2)]


def coins_about_popular_items(rng):
    return [(80 * rng.random((10_000, 3)) ** 3).astype(int) for _ in range(2)]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "studies",
    [
        one_population,
        two_populations,
        a_line,
        few_items_in_many_dimensions,
        few_noisy_items_and_many_exact,
        one_questionnaire,
        coins_about_popular_items,
    ],
)
def test_no_alignment_is_found(studies, seed):
    result = bigott.align_triplets(*studies(np.random.default_rng(seed)))
    assert not result.held_out.found
    assert str(result.held_out).startswith("No alignment found")
    assert result.plans["a"].confidence.max() < 0.9


def test_chance_is_what_look_alikes_predict():
    held_out = bigott.align_triplets(*one_population(np.random.default_rng(0))).held_out
    assert held_out.agreement > 0.7
    assert abs(held_out.agreement - held_out.chance) < 0.05
