import numpy as np
import oracle
import ot
import ot.coot
import pytest
import scipy.linalg
import scipy.sparse
from doors import interrupted_after
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import rel_entr

import bigott
from bigott.cli import main

RNG = np.random.default_rng(0)
X, Y = RNG.random((8, 3)), RNG.random((11, 3))
P, Q = RNG.dirichlet(np.full(8, 9)), RNG.dirichlet(np.full(11, 9))
COSTS, C1, C2 = cdist(X, Y, "sqeuclidean"), cdist(X, X), cdist(Y, Y)
WEIGHTS = {"a": (P, Q)}


def assert_plan(result, expected, name="a", tolerance=1e-4):
    assert result.status == "converged"
    assert abs(result.plans[name].to_dense() - expected).sum() < tolerance


def sinkhorn(costs, smoothing, p=P, q=Q):
    return ot.sinkhorn(p, q, costs - costs.min(1, keepdims=True), smoothing, numItermax=10**4, stopThr=1e-8)


def assert_stationary(result, x, y, axes, smoothing, loss="square"):
    plans = {name: plan.to_dense() for name, plan in result.plans.items()}
    for name, plan in result.plans.items():
        costs = oracle.gradient(x, y, plans, axes, name, loss)
        assert_plan(result, sinkhorn(costs, smoothing, plan.source.weights, plan.target.weights), name, 3e-4)


def regularised(result, smoothing):
    return result.value + smoothing * rel_entr(result.plans["a"].to_dense(), np.outer(P, Q)).sum()


@pytest.mark.parametrize("smoothing", [10, 0.05, 0.01])
def test_linear_problems_agree_with_sinkhorn(smoothing):
    expected, options = sinkhorn(COSTS, smoothing), {"weights": WEIGHTS, "smoothing": smoothing}
    for problem in (X, Y, "a:"), ([bigott.Cost(COSTS)],), ([bigott.Cost(scipy.sparse.csr_array(COSTS))],):
        result = bigott.align(*problem, **options)
        assert_plan(result, expected)
        assert result.value == pytest.approx((expected * COSTS).sum(), rel=1e-4)


@pytest.mark.parametrize("loss", ["square", "kl"])
def test_gromov_wasserstein_agrees_with_pot(loss):
    x, y = C1 + 0.1, C2 + 0.1
    result = bigott.align(x, y, "aa", loss=loss, weights=WEIGHTS, smoothing=0.03, restarts=0)
    assert_plan(result, ot.gromov.entropic_gromov_wasserstein(x, y, P, Q, f"{loss}_loss", epsilon=0.03, warn=False))
    assert result.found is None
    assert_array_equal(result.plans["a"].matching(), result.plans["a"].to_dense().argmax(1))


def test_fused_terms_and_a_start_agree_with_pot(device):
    start, terms = ot.emd(P, Q, -COSTS), [bigott.Term(C1, C2, "aa", weight=0.7), bigott.Cost(COSTS, weight=0.3)]
    result = bigott.align(terms, weights=WEIGHTS, smoothing=0.02, init={"a": start}, restarts=0, device=device)
    expected = ot.gromov.entropic_fused_gromov_wasserstein(COSTS, C1, C2, P, Q, epsilon=0.02, alpha=0.7, G0=start)
    assert_plan(result, expected)


def test_tables_agree_with_entropic_coot():
    result = bigott.align(X, Y[:, :2], "ab", smoothing=0.02, restarts=0)
    expected = ot.coot.co_optimal_transport(X, Y[:, :2], epsilon=0.02, early_stopping_tol=0)
    for name, plan in zip("ab", expected, strict=True):
        assert_plan(result, plan, name)


@pytest.mark.parametrize(("axes", "loss"), [("aaa", "square"), ("aab", "absolute"), ("abc", "square")])
@pytest.mark.parametrize("sparse", [False, True])
def test_every_pattern_ends_where_each_plan_is_entropic_for_its_gradient(axes, loss, sparse):
    rng = np.random.default_rng(1)
    x, y = (rng.random((n, n, n)) * (rng.random((n, n, n)) < (0.2 if sparse else 1)) for n in (4, 5))
    sides = map(scipy.sparse.coo_array, (x, y)) if sparse else (x, y)
    result = bigott.align(*sides, axes, loss=loss, smoothing=0.01, restarts=1)
    assert_stationary(result, x, y, axes, 0.01, loss)


def test_steps_that_would_oscillate_are_damped(device):
    x, y = np.eye(6), -np.diag(np.arange(6.0))
    result = bigott.align(x, y, "aa", smoothing=0.1, init={"a": np.arange(6)}, restarts=0, device=device)
    assert_stationary(result, x, y, "aa", 0.1)


def test_known_and_forbidden_pairs_leave_the_entropic_plan_of_the_rest(device):
    costs, pairs = COSTS[:, :8].copy(), {"known": {"a": [(0, 0)]}, "forbidden": {"a": [(1, 2), (3, 3)]}}
    result = bigott.align([bigott.Cost(costs)], smoothing=0.1, device=device, **pairs)
    costs[[1, 3], [2, 3]] = np.inf
    rest = sinkhorn(costs[1:, 1:], 0.1, *np.full((2, 7), 1 / 8))
    assert_plan(result, scipy.linalg.block_diag(1 / 8, rest))
    assert not result.plans["a"].to_dense()[[1, 3], [2, 3]].any()


def test_pairs_may_all_be_known_and_plans_fixed():
    known = {"a": [(item, item) for item in range(8)]}
    assert_plan(bigott.align(C1, C2[:8, :8], "aa", known=known, smoothing=0.1), np.eye(8) / 8)
    result = bigott.align(X, Y, "ab", weights=WEIGHTS, fixed={"b": "same"}, smoothing=0.05)
    assert_plan(result, sinkhorn(COSTS / 3, 0.05))


@pytest.mark.parametrize("smoothing", [1e-5, 1e-11])
def test_small_smoothing_gives_the_unregularised_plan(smoothing):
    assert_plan(bigott.align(X, Y, "a:", weights=WEIGHTS, smoothing=smoothing), ot.emd(P, Q, COSTS))


def test_offsets_and_sentinels_change_nothing():
    shifted = COSTS + 1e9 * X[:, :1] + 1e8 * Y[:, 0]
    assert_plan(bigott.align([bigott.Cost(shifted)], weights=WEIGHTS, smoothing=0.05), sinkhorn(COSTS, 0.05))
    barred = np.where(np.eye(8, 11), 1e30, COSTS)
    result, expected = bigott.align([bigott.Cost(barred)], weights=WEIGHTS, smoothing=0.05), sinkhorn(barred, 0.05)
    assert_plan(result, expected)
    assert result.value == pytest.approx((expected * COSTS).sum(), rel=1e-4)


def test_wild_relations_are_not_tamed(device):
    x = C1.copy()
    x[0, 1] = 9999
    result = bigott.align(x, x[::-1, ::-1], "aa", smoothing=0.1, restarts=0, device=device)
    plans = {"a": result.plans["a"].to_dense()}
    assert_stationary(result, x, x[::-1, ::-1], "aa", 0.1)
    assert result.value == pytest.approx(oracle.objective(x, x[::-1, ::-1], plans, "aa"), rel=1e-4)


def test_the_regularised_value_decides_among_restarts():
    results = [bigott.align(C1, C2, "aa", weights=WEIGHTS, smoothing=0.02, restarts=count) for count in (0, 4)]
    ends = results[1].history.groupby("attempt")["value"].last()
    assert regularised(results[0], 0.02) == pytest.approx(ends[0], rel=1e-4)
    assert regularised(results[1], 0.02) == pytest.approx(ends.min(), rel=1e-4)


def test_a_limit_on_steps_gives_a_settled_plan_or_a_warning():
    options = {"weights": WEIGHTS, "smoothing": 0.02}
    with pytest.warns(bigott.ConvergenceWarning):
        assert bigott.align(C1, C2, "aa", max_iterations=3, **options).status == "max_iterations"
    first = bigott.align(C1, C2, "aa", restarts=0, **options)
    for more in 1, 9:
        result = bigott.align(C1, C2, "aa", max_iterations=len(first.records) + more, **options)
        assert_stationary(result, C1, C2, "aa", 0.02)


def test_a_checkpoint_resumes_to_the_unbroken_result(tmp_path):
    options = {"smoothing": 0.02, "restarts": 1}
    unbroken = result = bigott.align(C1, C2, "aa", **options)
    for _ in unbroken.records:
        with interrupted_after(11):
            result = bigott.align(C1, C2, "aa", checkpoint=tmp_path / "state", **options)
        if result.status != "interrupted":
            break
    assert result.records == unbroken.records
    assert_array_equal(result.plans["a"].to_dense(), unbroken.plans["a"].to_dense())
    with pytest.raises(bigott.StoreError, match="options"):
        bigott.align(C1, C2, "aa", checkpoint=tmp_path / "state", **options | {"smoothing": 0.03})


@pytest.mark.parametrize(
    "options",
    [
        {"mass": 0.5},
        {"unbalanced": True},
        {"epsilon": 0.1},
        {"plans": "sparse"},
        {"gradient": "lowrank"},
        *({"smoothing": value} for value in (0, -1, np.inf, np.nan, "0.1", True)),
    ],
)
def test_what_cannot_be_smoothed_is_refused(options):
    with pytest.raises(bigott.ProblemError, match="smoothing"):
        bigott.align(C1, C2, "aa", **{"smoothing": 0.1} | options)


def test_large_problems_keep_to_an_exact_route():
    x = np.random.default_rng(0).random((150, 150))
    assert bigott.explain(x, x, "aa", loss="absolute").route != "dense"
    explained = bigott.explain(x, x, "aa", loss="absolute", smoothing=0.1)
    assert explained.route in ("dense", "sparse")
    assert list(explained.stages) == ["start", "explore", "judge"]


def test_the_command_takes_smoothing(tmp_path):
    source, target, run = (str(tmp_path / name) for name in ("source", "target", "run"))
    bigott.save(X, source)
    bigott.save(Y, target)
    main(["align", source, target, "--axes", "a:", "--smoothing", "0.05", "--out", run])
    assert_allclose(bigott.open(run).plans["a"].to_dense(), sinkhorn(COSTS, 0.05, [], []), atol=1e-5)
