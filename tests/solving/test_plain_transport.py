"""Transport between many points, whose shortlists come from a tree. POT judges it, on the whole matrix of costs."""

import numpy as np
import ot
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

import bigott
from bigott.cli.summary import described
from bigott.kernels.selection import Ranking
from bigott.objectives.gain import Gain
from bigott.plans.auctions.index import Index, prunes
from bigott.plans.items import Items
from bigott.plans.nearest import nearest_plan
from bigott.plans.polytope import Polytope
from bigott.plans.rounding import any_plan

N = 1100


def clusters(rng, n):
    homes = rng.integers(5, size=n)
    return 5 * rng.normal(size=(5, 2))[homes] + rng.normal(size=(n, 2)) * rng.uniform(0.02, 1, 5)[homes, None]


def with_outliers(rng, n):
    return rng.normal(size=(n, 2)) * np.where(np.arange(n) < 4, 1e3, 1)[:, None]


def surface(rng, n):
    return np.sin((rng.random((n, 2)) + 0.05 * rng.normal(size=2)) @ np.cos(np.arange(24.0).reshape(2, 12)))


CLOUDS = {
    "normal": lambda rng, n: rng.normal(size=(n, 2)),
    "line": lambda rng, n: rng.normal(size=(n, 1)),
    "flat": lambda rng, n: rng.random((n, 3)) * [1, 1, 0],
    "grid": lambda rng, n: rng.integers(12, size=(n, 2)) * 1.0,
    "mixed": lambda rng, n: rng.normal(size=(n, 2)).round(0 if rng.random() < 0.7 else 9),
    "apart": lambda rng, n: rng.random((n, 2)) * 10 ** rng.uniform(-2, 2, 2) + 100 * rng.normal(size=2),
    "clusters": clusters,
    "outliers": with_outliers,
    "surface": surface,
}


def case(cloud, kind, seed=0):
    """The points, their weights, and the options of `align`."""
    rng, (n, m) = np.random.default_rng(seed), {"wide": (N, 1500), "subset": (1500, N)}.get(kind, (N, N))
    x, y = CLOUDS[cloud](rng, n), CLOUDS[cloud](rng, m)
    p, q = (np.full(count, 1 / (min(n, m) if kind == "subset" else count)) for count in (n, m))
    options = {"partial": {"mass": 0.7}, "subset": {"mass": 1.0}}.get(kind, {})
    if kind == "weighted":
        p, q = (own / own.sum() for own in rng.lognormal(size=(2, N)) * (rng.random((2, N)) > 0.05))
        options = {"weights": {"a": (p, q)}}
    if kind == "constrained":
        nearest = cdist(x, y).argsort(1)[20:, :3]
        forbidden = np.column_stack([np.arange(20, n).repeat(3), nearest.ravel()])
        options = {"known": {"a": [(i, i + 1) for i in range(20)]}, "forbidden": {"a": forbidden}}
    return x, y, (p, q), options


def least_cost(x, y, weights, options):
    costs, (p, q), given = cdist(x, y, "sqeuclidean"), (own.copy() for own in weights), 0.0
    for i, k in options.get("known", {"a": ()})["a"]:
        given, p[i], q[k] = given + p[i] * costs[i, k], 0.0, 0.0
    barred = 100 * costs.max()
    if "forbidden" in options:
        costs[*options["forbidden"]["a"].T] = barred
    if "mass" in options:
        costs, p, q = (
            np.pad(costs, (0, 1)),
            *(np.append(a, max(b.sum() - options["mass"], 0)) for a, b in [(p, q), (q, p)]),
        )
        costs[-1, -1] = barred
    return given + (ot.emd(p, q, costs, numItermax=10**8) * costs).sum()


def checked_cost(result, x, y, weights, options):
    plan = result.plans["a"].to_dense()
    assert plan.sum() == pytest.approx(options.get("mass", 1.0))
    assert all((plan.sum(1 - side) <= own * (1 + 1e-8)).all() for side, own in enumerate(weights))
    assert "forbidden" not in options or not plan[*options["forbidden"]["a"].T].any()
    return (plan * cdist(x, y, "sqeuclidean")).sum()


@pytest.fixture
def as_if_large(monkeypatch):
    monkeypatch.setattr("bigott.methods.transport.finish._EXACT_CELLS", 0)


@pytest.mark.parametrize(
    ("cloud", "kind"),
    [
        *((cloud, "even") for cloud in CLOUDS),
        *(("normal", kind) for kind in ("wide", "weighted", "partial", "subset", "constrained")),
        ("line", "weighted"),
        ("grid", "constrained"),
        ("clusters", "partial"),
    ],
)
def test_optimum_is_exact_and_a_gap_bounds_the_excess(cloud, kind, request):
    x, y, _, options = posed = case(cloud, kind)
    least, exact = least_cost(*posed), bigott.align(x, y, "a:", seed=0, **options)
    assert (exact.gap, exact.status) == (0.0, "converged")
    assert checked_cost(exact, *posed) == pytest.approx(least, rel=1e-9)
    request.getfixturevalue("as_if_large")
    near = bigott.align(x, y, "a:", seed=0, **options)
    assert checked_cost(near, *posed) - least <= near.gap + 1e-10 * least
    assert near.gap <= 1e-3 * least
    assert (near.gap > 0) == (cloud != "line")
    assert kind != "even" or sorted(near.plans["a"].matching()) == list(range(N))


@pytest.mark.usefixtures("as_if_large")
def test_a_crumb_of_mass_does_not_circle_for_ever():
    x, y, *_ = posed = case("clusters", "wide", seed=137)
    assert bigott.align(x, y, "a:", seed=37).value <= 1.001 * least_cost(*posed)


def test_no_band_of_all_columns_is_priced(monkeypatch):
    monkeypatch.setattr("bigott.plans.exact.ExactCosts.band", None)
    x, y, *_ = case("normal", "even")
    assert bigott.align(x, y, "a:").gap == 0


@pytest.mark.usefixtures("as_if_large")
def test_many_true_dimensions_are_left_to_matrix_products():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, N, 12))
    assert prunes(surface(rng, N))
    assert not prunes(y)
    assert bigott.align(x, y, "a:").gap == 0


@pytest.mark.usefixtures("as_if_large")
def test_a_copy_costs_nothing_and_its_ties_go_by_the_seed():
    x = case("grid", "even")[0]
    first, again, other = (bigott.align(x, x, "a:", seed=seed) for seed in (1, 1, 2))
    assert (first.value, first.gap) == (0, 0)
    matching = first.plans["a"].matching()
    assert matching.tolist() == again.plans["a"].matching().tolist()
    assert np.mean(matching == other.plans["a"].matching()) < 0.3
    assert np.mean(matching == np.arange(N)) < 0.3


@pytest.mark.parametrize("spread", [0.0, 1.0, 1e12])
def test_tree_finds_the_cheapest_columns_whatever_its_anchors(spread):
    rng = np.random.default_rng(0)
    x, (y, anchors), prices = rng.normal(size=(200, 3)), rng.normal(size=(2, 777, 3)), spread * rng.normal(size=777)
    barred = rng.random((200, 777)) < 0.2
    found = Index(x, y, anchors, csr_array(barred), 0.3).cheapest(np.zeros(200), (prices, np.zeros(777)), 5)
    totals = np.where(barred, np.inf, 0.3 * cdist(x, y, "sqeuclidean") + prices)
    assert found.tolist() == totals.argsort(1)[:, :5].tolist()


@pytest.mark.parametrize("kind", ["even", "wide", "partial", "weighted"])
def test_nearest_plan_keeps_to_its_tolerance(kind):
    x, y, (p, q), options = posed = case("surface", kind)
    polytope = Polytope("a", Items(p), Items(q), share=options.get("mass"))
    plan = nearest_plan(polytope, x.astype(np.float32), y.astype(np.float32), 0.05)
    assert checked_cost(bigott.Result({"a": plan}, 0, 0, "", ()), *posed) <= 1.05 * least_cost(*posed)


def test_nearest_plan_names_an_item_that_has_nowhere_to_go():
    x, forbidden = np.random.default_rng(0).random((40, 2)), np.zeros((40, 40))
    forbidden[:2, 1:] = 1
    polytope = Polytope("a", Items(np.ones(40)), Items(np.ones(40)), forbidden=csr_array(forbidden))
    with pytest.raises(bigott.ProblemError, match="nowhere to send"):
        nearest_plan(polytope, x, x, 0.05)


@pytest.mark.usefixtures("as_if_large")
def test_gap_is_shown_and_saved(tmp_path):
    x, y, *_ = case("normal", "even")
    near = bigott.align(x, y, "a:", checkpoint=tmp_path / "checkpoint")
    assert bigott.align(x, y, "a:", checkpoint=tmp_path / "checkpoint").gap == near.gap
    exact, relational = bigott.align(x[:9], y[:9], "a:"), bigott.align(cdist(x[:9], x[:9]), cdist(y[:9], y[:9]), "aa")
    assert relational.gap is None
    assert bigott.align(x[:9], y[:9], "a:", unbalanced=True).gap is None
    for number, (result, words) in enumerate([(near, "above the least"), (exact, "proved optimal"), (relational, "")]):
        result.save(tmp_path / str(number))
        assert bigott.open(tmp_path / str(number)).gap == result.gap
        assert all(words in text for text in (repr(result), result._repr_html_(), " ".join(described(result))))


def test_large_plans_between_points_are_sparse():
    x = np.random.default_rng(0).random((20_000, 3))
    assert "20,000 x 20,000, sparse" in str(bigott.explain(x, x, "a:"))


def test_features_beside_a_sparse_gain_propose_the_best_pairs_without_ranking_all(monkeypatch):
    rng, (n, m) = np.random.default_rng(0), (300, 5000)
    left, right = (rng.normal(size=(count, 3)).astype(np.float32) for count in (n, m))
    links = csr_array(4 * rng.random((n, m), np.float32) * (rng.random((n, m)) < 0.002))
    gain, prices = Gain((n, m), factors=((left, right),)) + Gain.of_entries(links), (right**2).sum(1) / 2
    plan, whole = any_plan(Polytope("a", Items(np.full(n, m / n)), Items(np.ones(m)))), gain.to_dense()
    monkeypatch.setattr(Gain, "_dense_rows", None)
    found = gain.propose(Ranking.plain(n, -prices), 3, plan, plan.matrix * 0)
    assert np.mean(found.columns == (prices - whole).argsort(1)[:, :3]) > 0.9  # The search is cut short.
    assert found.evidence == pytest.approx(np.take_along_axis(whole, found.columns, 1), abs=1e-5)
    assert found.listed == pytest.approx(whole[plan.matrix.nonzero()], abs=1e-5)


def test_ctrl_c_during_an_auction_leaves_a_plan_without_a_gap(monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    monkeypatch.setattr("bigott.plans.auctions.auction.check_stop", interrupt)
    result = bigott.align(*case("normal", "even")[:2], "a:")
    assert (result.status, result.gap) == ("interrupted", None)


def test_mirror_steps_on_many_points_keep_dense_plans():
    x = np.random.default_rng(0).normal(size=(5000, 2))
    assert not bigott.explain(x, x, "a:").strategies[0].dense_plans
    assert bigott.explain(x, x, "a:", finish=False).strategies[0].dense_plans
