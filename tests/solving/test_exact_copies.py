"""A renumbered copy gets the value 0 in one step, and the search for one changes nothing else."""

import itertools

import networkx as nx
import numpy as np
import pytest
import scipy.sparse
from doors import interrupted_after

import bigott
from bigott.datasets import distance_pair, graph_pair, triplet_studies
from bigott.kernels import isomorphism
from bigott.methods.transport import colouring, copies, method


def adjacency(*parts):
    return scipy.sparse.block_diag([nx.to_scipy_sparse_array(part) for part in parts], format="csr", dtype=float)


def on_torus(*steps):
    return nx.Graph([((a, b), ((a + x) % 4, (b + y) % 4)) for a, b in np.ndindex(4, 4) for x, y in steps])


def with_twins(graph):
    return nx.Graph([*graph.edges, *((node, (node, leaf)) for node in graph for leaf in range(20))])


def regular_layers():
    return np.dstack([nx.to_numpy_array(nx.random_regular_graph(3, 30, seed), range(30)) for seed in range(5)])


def steiner_triples():
    triples = np.zeros((13, 13, 13))
    for block, shift in itertools.product([(0, 1, 4), (0, 2, 7)], range(13)):
        triples[tuple(np.transpose(list(itertools.permutations((np.array(block) + shift) % 13))))] = 1
    return triples


# Two strongly regular graphs that one pinned pair does not tell apart.
SHRIKHANDE, ROOKS = on_torus((0, 1), (1, 0), (1, 1)), on_torus((0, 1), (0, 2), (1, 0), (2, 0))
GRID, RING = adjacency(nx.grid_2d_graph(10, 11)), adjacency(nx.cycle_graph(12))
DATA = {
    "grid": ("aa", lambda: adjacency(nx.grid_2d_graph(70, 71))),
    "torus": ("aa", lambda: adjacency(nx.grid_graph([5, 6, 7], periodic=True))),
    "forest": ("aa", lambda: adjacency(nx.random_labeled_tree(5000, seed=0), nx.balanced_tree(2, 10))),
    "regular": ("aa", lambda: adjacency(nx.random_regular_graph(3, 5000, 0))),
    "cycles": ("aa", lambda: adjacency(*map(nx.cycle_graph, [3, 4, 5] * 50 + [2000]))),
    "hypercube": ("aa", lambda: adjacency(nx.hypercube_graph(7))),
    "strongly regular": ("aa", lambda: adjacency(*map(with_twins, [SHRIKHANDE, ROOKS] * 8))),
    "directed": ("aa", lambda: scipy.sparse.triu(GRID, format="csr")),
    "hops": ("aa", lambda: scipy.sparse.csgraph.shortest_path(GRID)),
    "offset and outlier": ("aa", lambda: 1e6 + GRID.toarray() + 1e12 * (np.arange(110**2) == 7).reshape(110, 110)),
    "distances": ("aa", lambda: distance_pair(50).source),
    "bipartite": ("ab", lambda: nx.incidence_matrix(nx.random_regular_graph(3, 200, 0)).tocsr()),
    "layers": ("aab", regular_layers),
    "channels": ("aa:", regular_layers),
    "hypergraph": ("aaa", steiner_triples),
}


def renumbered(x, axes="aa"):
    """The copy, and by plan the source item in each of its places."""
    rng, orders = np.random.default_rng(0), {}
    for name, length in zip(axes, x.shape, strict=True):
        orders.setdefault(name, np.arange(length) if name == ":" else rng.permutation(length))
    return (x[orders[axes[0]]][:, orders[axes[1]]] if x.ndim == 2 else x[np.ix_(*map(orders.get, axes))]), orders


def copied(result):
    return [record.phase for record in result.records] == ["copy"] and result.status == "converged"


@pytest.mark.parametrize("kind", DATA)
def test_a_copy_is_found_in_one_step(kind):
    axes, x = DATA[kind][0], DATA[kind][1]()
    y = renumbered(x, axes)[0]
    result = bigott.align(x, y, axes, max_iterations=1)
    assert (copied(result), result.value) == (True, 0)
    partners = [range(x.shape[-1]) if name == ":" else result.plans[name].matching() for name in axes]
    assert abs(x - y[np.ix_(*partners)]).max() == 0


def test_implied_entries_count_as_stored_ones():
    pair = triplet_studies(30, shared=1.0)
    result = bigott.align(*map(bigott.from_triplets, pair[:2]))
    assert (copied(result), pair.accuracy(result.plans["a"].matching())) == (True, 1)


def test_the_seed_picks_evenly_among_symmetries():
    found = [tuple(bigott.align(RING, RING, "aa", seed=seed).plans["a"].matching()) for seed in range(60)]
    assert len(set(found)) > 18  # Of 24.
    assert found[0] == tuple(bigott.align(RING, RING, "aa").plans["a"].matching())
    star = adjacency(nx.star_graph(300))
    assert np.mean(bigott.align(star, star, "aa").plans["a"].matching() == np.arange(301)) < 0.03


MARKS = np.array([0.3, 0.2] + [0.1] * 10)
TURNED = np.roll(np.arange(12), -5)


@pytest.mark.parametrize(
    "options",
    [
        {"known": {"a": [(0, 5), (1, 6)]}},
        {"known": {"a": [(0, 5)]}, "forbidden": {"a": [(1, 4)]}},
        {"known": {"a": [(0, 5)]}, "forbidden": {"a": [(1, 4)]}, "unbalanced": True},
        {"known": {"a": [(0, 5), (1, 6)]}, "loss": lambda x, y: 1.0 * (x != y)},
        {"forbidden": {"a": [(i, k) for i in (0, 1) for k in range(12) if k != TURNED[i]]}},
        {"weights": {"a": (MARKS, 3 * np.roll(MARKS, 5))}},
        {"features": {"a": (MARKS, np.roll(MARKS, 5))}},
    ],
)
def test_what_is_known_chooses_the_copy(options, device):
    result = bigott.align(RING, RING, "aa", device=device, **options)
    assert (copied(result), result.value) == (True, 0)
    assert result.plans["a"].matching().tolist() == TURNED.tolist()


def test_items_without_weight_get_no_partner():
    weights = MARKS * (np.arange(12) != 3)
    result = bigott.align(RING, RING, "aa", weights={"a": (weights, np.roll(weights, 5))})
    assert (copied(result), result.plans["a"].matching().tolist()) == (True, np.where(weights, TURNED, -1).tolist())


def test_a_fixed_plan_chooses_the_copy():
    layers = np.dstack([np.roll(np.eye(12), step, 1) for step in (1, -1)])
    result = bigott.align(layers, layers, "aab", fixed={"b": [1, 0]})
    assert (copied(result), set(np.diff(result.plans["a"].matching()) % 12)) == (True, {11})


def rewired_weights():
    """Each node has the same weights on both sides, and no two nodes have, but they join others."""
    x = np.diag([1.0, 2, 3, 4])
    return x + np.eye(4)[[1, 0, 3, 2]], x + np.eye(4)[[2, 3, 0, 1]]


@pytest.mark.filterwarnings("ignore::bigott.ConvergenceWarning")
@pytest.mark.parametrize(
    ("sides", "options"),
    [
        ((RING, adjacency(nx.cycle_graph(5), nx.cycle_graph(7))), {}),
        ((RING, adjacency(nx.lollipop_graph(3, 9))), {}),
        ((adjacency(SHRIKHANDE), adjacency(ROOKS)), {}),
        (rewired_weights(), {}),
        (graph_pair(40)[:2], {}),
        *(
            ((RING, RING), options)
            for options in [
                {"known": {"a": [(0, 0), (1, 2)]}},
                {"known": {"a": [(0, 0), (0, 1)]}},
                {"known": {"a": [(0, 0)]}, "forbidden": {"a": [(1, 1), (1, 11)]}},
                {"weights": {"a": (MARKS, None)}},
                {"features": {"a": (MARKS, MARKS[[0, 2, 1, *range(3, 12)]])}},
                {"costs": {"a": np.eye(12)}},
                {"loss": lambda x, y: x * y},
                {"mass": 0.5},
                {"epsilon": 0.1},
                {"finish": False},
                {"init": "independent"},
                {"init": {"a": TURNED}},
                {"gradient": "dense"},
            ]
        ),
    ],
)
def test_other_problems_get_the_result_of_the_descent(sides, options, monkeypatch):
    result = bigott.align(*sides, "aa", restarts=1, max_iterations=12, **options)
    monkeypatch.setattr(method, "may_be_copy", lambda setting: False)
    plain = bigott.align(*sides, "aa", restarts=1, max_iterations=12, **options)
    assert result.records == plain.records
    np.testing.assert_array_equal(result.plans["a"].to_dense(), plain.plans["a"].to_dense())


@pytest.mark.parametrize(
    "limits",
    [[(copies, "_SWEEPS", 1), (copies, "_LEAST_VISITS", 1)], [(colouring, "search_bytes", lambda *sizes: 2**60)]],
)
def test_a_search_beyond_its_limits_leaves_it_to_the_descent(limits, monkeypatch):
    for limit in limits:
        monkeypatch.setattr(*limit)
    assert bigott.align(RING, RING, "aa", restarts=0).records[0].phase == "explore"


def test_ctrl_c_and_a_checkpoint_reach_the_stage(tmp_path):
    y = renumbered(GRID)[0]
    with interrupted_after(0):
        assert bigott.align(GRID, y, "aa", checkpoint=tmp_path / "state").status == "interrupted"
    whole = bigott.align(GRID, y, "aa", checkpoint=tmp_path / "state")
    with interrupted_after(0):
        kept = bigott.align(GRID, y, "aa", checkpoint=tmp_path / "state")
    assert copied(kept)
    assert kept.plans["a"].matching().tolist() == whole.plans["a"].matching().tolist()


def test_the_search_heeds_its_flag(monkeypatch):
    monkeypatch.setattr(isomorphism, "stop_flag", lambda: np.ones(1, np.uint8))
    assert not copied(bigott.align(RING, RING, "aa", restarts=0))


@pytest.mark.parametrize(
    ("x", "pinned", "confidence"),
    [
        (GRID, [], {1 / 2, 1 / 4}),
        (RING, [], {1 / 12}),
        (RING, [0], {1, 1 / 2}),
        (scipy.sparse.csr_array(np.eye(5)[[0, 1, 3, 4, 2]]), [], {1 / 2, 1 / 3}),
        (adjacency(nx.random_regular_graph(3, 200, 0)), [], {1}),
    ],
)
def test_a_copy_is_as_sure_as_its_symmetries_allow(x, pinned, confidence):
    y, orders = renumbered(x)
    known = {"a": [(i, np.argsort(orders["a"])[i]) for i in pinned]} if pinned else None
    result = bigott.align(x, y, "aa", known=known)
    assert result.found
    assert np.unique(result.plans["a"].confidence.round(5)) == pytest.approx(sorted(confidence), abs=1e-4)
