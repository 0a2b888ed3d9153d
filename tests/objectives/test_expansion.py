"""A few products stand in for any loss, and say so where they cannot."""

import numpy as np
import oracle
import pytest
from tiny import Inside, assert_same_gradient, random_plans, tensors

from bigott import Term
from bigott.losses.expansion import MOST_PRODUCTS, expand
from bigott.losses.fitted import Loss


def smooth(x, y):
    return np.log1p((x - y) ** 2) + 0.1 * x * y


def differ(x, y):
    return 1.0 * (x != y)


def scrambled(x, y):
    return (np.round(x) * np.round(y) * 7919 % 10007) / 10007


def expanded(loss, source, target):
    """The true gains between all values, and the expansion's."""
    fitted = Loss(loss, *(np.array([side.min(), side.max()]) for side in (source, target)), listed=False)
    expansion = expand(fitted, [source, target])
    assert len(expansion.source) <= MOST_PRODUCTS
    gains = sum(np.outer(h1(source), h2(target)) for h1, h2 in zip(expansion.source, expansion.target, strict=True))
    return fitted.gain(source[:, None], target), gains


@pytest.mark.parametrize("loss", ["absolute", smooth])
@pytest.mark.parametrize("offset", [0, 1e6])
@pytest.mark.parametrize("draw", ["random", "standard_normal", "standard_exponential"])
def test_an_expansion_is_close_to_the_gain(loss, offset, draw):
    source, target = offset + getattr(np.random.default_rng(0), draw)((2, 1000))
    true, ours = expanded(loss, source, target[:800])
    assert np.linalg.norm(ours - true) < 0.1 * np.linalg.norm(oracle.centred(true))


@pytest.mark.parametrize("count", [17, 100, 400])
def test_equal_codes_gain_as_much_more_than_others_as_they_should(count):
    source, target = np.arange(count + 1.0), np.arange(count - 3.0)
    true, ours = expanded(differ, source, target)
    assert not ours[0].any()
    assert not ours[:, 0].any()
    equal, true, ours = source[1:, None] == target[1:], true[1:, 1:], ours[1:, 1:]
    lead = true[equal].mean() - true[~equal].mean()
    assert ours[equal].mean() - ours[~equal].mean() == pytest.approx(lead, rel=0.2)


@pytest.mark.parametrize("loss", [differ, scrambled])
def test_a_loss_that_jumps_between_thousands_of_codes_has_no_expansion(loss):
    codes = np.arange(3000.0)
    assert expand(Loss(loss, codes[[0, -1]], codes[[0, -1]], listed=False), [codes, codes]) is None


def test_a_loss_on_codes_meets_only_the_codes_that_each_side_has():
    source, target = np.arange(1.0, 30, 2), np.arange(2.0, 30, 2)
    loss = Loss(lambda x, y: np.where((x % 2 == 1) & (y % 2 == 0), abs(x - y), np.nan), source, target, listed=True)
    assert expand(loss, [source, target]) is not None


@pytest.mark.parametrize("layout", ["dense", "sparse"])
@pytest.mark.parametrize("form", ["dense", "sparse", "streamed"])
@pytest.mark.parametrize("route", ["expanded", "lowrank"])
@pytest.mark.parametrize(("axes", "loss"), [("aa", "absolute"), ("aab", smooth), ("aaa", "absolute")])
def test_routes_on_an_expansion_come_near_the_definition(axes, loss, route, form, layout, device):
    rng = np.random.default_rng(0)
    (x, y), plans = tensors(axes, rng), random_plans(axes, rng, layout)
    inside = Inside([Term(x, y, axes, loss=loss)], plans, soft=route, form=form, block=40, layout=layout, device=device)
    assert_same_gradient(inside.gradient("a"), oracle.gradient(x, y, plans, axes, "a", loss), tolerance=0.02)
