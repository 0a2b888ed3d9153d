"""Each CUDA primitive against plain NumPy, at the real block size and on sizes that are no multiple of it."""

import numpy as np
import pytest
import scipy.sparse
from scipy.spatial.distance import cdist

from bigott.kernels import sinkhorn
from bigott.kernels.contraction import contraction
from bigott.kernels.cuda import launch
from bigott.kernels.draws import draw_columns
from bigott.kernels.panels import absolute_distances, unfolded_product
from bigott.kernels.placement import on_host, placed
from bigott.kernels.pricing import cheapest_columns, paired_distances
from bigott.kernels.products import add_product
from bigott.kernels.selection import heaviest
from bigott.kernels.tuples import TupleTable

F, N, M = np.float32, 23, 601


@pytest.fixture
def gpu(device, monkeypatch):
    monkeypatch.setattr(launch, "THREADS", 256)
    return device == "gpu"


def uniform(*shape):
    return np.random.default_rng(shape).random(shape, F) + F(0.01)


def assert_close(ours, expected):
    np.testing.assert_allclose(on_host(ours), expected, rtol=2e-4, atol=2e-4)


def test_weigh(gpu):
    gain, plan, (x, y), prices = uniform(N, M), uniform(N + 1, M)[1:], (uniform(N), uniform(M)), uniform(M + 1)[1:]
    held = placed(gain.copy(), gpu)
    inner, square, means, sums = sinkhorn.weigh(held, placed(plan, gpu), (x, y), prices)
    relative = gain * np.sqrt(2 / (x[:, None] + y))
    excess = relative - prices - np.average(relative - prices, 1, plan)[:, None]
    assert_close(held, relative)
    assert_close([inner, square], [(gain * plan).sum(), (plan * excess**2).sum()])
    assert_close(means, np.average(relative - prices, 1, plan))
    assert_close(sums, (plan * excess).sum(0))


def test_ascend(gpu):
    logits, gain, means, shift = uniform(N, M), uniform(N + 1, M)[1:], uniform(N), uniform(M)
    expected = logits + 60 * (gain - means[:, None]) + shift
    held = placed(logits, gpu), placed(gain, gpu)
    assert_close(sinkhorn.ascend(*held, 60, means, shift), expected.max(1))
    expected = np.maximum(expected - expected.max(1, keepdims=True), sinkhorn.LOWEST_LOGIT)
    assert_close(held[0], expected)
    assert_close(held[1], np.exp(expected))


def test_sinkhorn(gpu):
    matrix, p, q = placed(uniform(N, M) ** 4, gpu), uniform(N), uniform(M)
    q *= p.sum() / q.sum()
    u, v, error = sinkhorn.sinkhorn(matrix, p, q, 1e-5, 100)
    sharpness = sinkhorn.rescale(matrix, u, v, p, q)
    plan = on_host(matrix)
    assert error <= 1e-5
    assert_close(plan.sum(1), p)
    assert_close(plan.sum(0), q)
    assert_close(sharpness, (plan**2 / np.minimum.outer(p, q)).sum())


def test_distances(gpu):
    assert_close(sinkhorn.distances(uniform(N, 3), uniform(M, 3), gpu), cdist(uniform(N, 3), uniform(M, 3)))
    assert_close(
        absolute_distances(uniform(37, N), uniform(37, M), gpu), cdist(uniform(37, N).T, uniform(37, M).T, "cityblock")
    )


def test_draws_and_heaviest(gpu):
    plan = uniform(N, M) * (uniform(M, N).T > 0.7)
    rows, quantiles = np.random.default_rng(0).integers(N - 2, size=900), np.random.default_rng(1).random(900)
    columns, totals = draw_columns(placed(plan, gpu), rows, quantiles)
    running = plan.cumsum(1, dtype=float)[rows]
    assert_close(totals, running[:, -1])
    np.testing.assert_array_equal(columns, (running <= quantiles[:, None] * running[:, -1:]).sum(1))
    np.testing.assert_array_equal(heaviest(placed(plan, gpu), 5)[0], np.argsort(-plan)[:, :5])


@pytest.mark.parametrize("mirror", [0, -1])
def test_contraction(gpu, mirror):
    array = uniform(7, 19, 19) * (uniform(19, 19, 7).T > 0.6)
    factors = [uniform(7, 3), uniform(19, 5), uniform(19, 5 if mirror else 9)]
    total = contraction(factors, mirror, gpu)
    total.add(placed(np.array(array.nonzero(), np.int32), gpu), placed(array[array > 0], gpu))
    whole = array + mirror * array.swapaxes(1, 2)
    for axis, pattern in enumerate(["ijk,js,kt->ist", "ijk,ir,kt->jrt", "ijk,ir,js->krs"]):
        assert_close(total.result()[axis], np.einsum(pattern, whole, *factors[:axis], *factors[axis + 1 :]))


@pytest.mark.parametrize("length", [30, 10**6])
def test_find(gpu, length):
    tuples = np.random.default_rng(0).integers(30, size=(3, 700), dtype=np.int32)
    table = TupleTable(tuples[:, :300].copy(), [2, 0], [length, length])
    numbers = {pair: number for number, pair in enumerate(zip(*table.tuples, strict=True))}
    found = on_host(table.finder(gpu)(placed(tuples, gpu), [2, 0]))
    assert found.tolist() == [numbers.get(pair, -1) for pair in zip(*tuples[[2, 0]], strict=True)]


def test_add_product(gpu):
    rng = np.random.default_rng(0)
    left, right = (
        scipy.sparse.random_array(shape, density=0.6, format="csr", dtype=F, rng=rng) for shape in [(N, 9), (9, M)]
    )
    matrix = placed(uniform(N, M), gpu)
    add_product(matrix, left, right)
    assert_close(matrix, uniform(N, M) + left @ right)


def test_unfolded_product(gpu):
    rng = np.random.default_rng(0)
    unfolding = scipy.sparse.random_array((N, 40), density=0.2, format="csr", dtype=F, rng=rng)
    fibers, columns = rng.integers(6, size=(2, 40), dtype=np.int32), rng.integers(8, size=(2, M), dtype=np.int32)
    matrices = uniform(6, 8), uniform(7, 9)
    carried = matrices[0][fibers[0]][:, columns[0]] * matrices[1][fibers[1]][:, columns[1]]
    assert_close(
        unfolded_product(unfolding, fibers, [placed(m, gpu) for m in matrices], columns), (unfolding @ carried).T
    )


def test_cheapest_columns_skip_barred_pairs_and_take_ties_in_turn(gpu):
    rng = np.random.default_rng(0)
    costs, prices, turns = rng.integers(50, size=(N, M)) * 1.0, rng.integers(3, size=(2, M)) * 1.0, rng.random(N)
    costs[0, 2:] = np.inf
    columns = np.full((N, 5), -1, np.int32)
    cheapest_columns(placed(costs, gpu), np.ones(N), tuple(prices), turns, columns)
    totals, places = costs + prices.sum(0), (np.arange(M) - (turns * M).astype(int)[:, None]) % M
    expected = np.lexsort((places, totals))[:, :5]
    expected[0, 2:] = -1
    np.testing.assert_array_equal(columns, expected)


@pytest.mark.parametrize("power", [1, 2])
def test_paired_distances_keep_float64(gpu, power):
    x, y, weights = 1e9 + uniform(N, M).astype(float), 1e9 + uniform(7, M).astype(float), uniform(M).astype(float)
    rows, columns = np.arange(N), np.arange(N) % 7
    sums = paired_distances(placed(x, gpu), placed(y, gpu), weights, rows, columns, power == 2)
    np.testing.assert_allclose(sums, abs(x - y[columns]) ** power @ weights, rtol=1e-13)
