"""What a user would pick today. Each takes a planted pair and returns a matching, unless it says otherwise."""

import numpy as np
from scipy.spatial.distance import cdist

PIVOTS = 10**8
"""POT's default limit cuts its larger problems short."""


def dense(array):
    return array.toarray() if hasattr(array, "toarray") else array.todense() if hasattr(array, "todense") else array


def pot_transport(pair):
    import ot

    return ot.emd([], [], ot.dist(pair.source, pair.target), numItermax=PIVOTS).argmax(1)


def jax_transport(pair):
    from ott.geometry.pointcloud import PointCloud
    from ott.solvers import linear

    return np.asarray(_jitted(linear.solve)(PointCloud(pair.source, pair.target, epsilon=0.01)).matrix.argmax(1))


def jax_gromov(pair):
    from ott.geometry.geometry import Geometry
    from ott.solvers import quadratic

    sides = (Geometry(dense(side) / dense(side).max()) for side in pair[:2])
    return np.asarray(_jitted(quadratic.solve, epsilon=1e-3)(*sides).matrix.argmax(1))


_COMPILED = {}


def _jitted(function, **options):
    import jax

    return _COMPILED.setdefault(function, jax.jit(lambda *arguments: function(*arguments, **options)))


def pot_gromov(pair, **options):
    import ot

    return ot.gromov.gromov_wasserstein(*map(dense, pair[:2]), numItermaxEmd=PIVOTS, **options).argmax(1)


def pot_cosines(pair):
    return pot_gromov([cdist(side, side, "cosine") for side in pair[:2]])


def pot_geodesics(pair):
    from scipy.sparse.csgraph import shortest_path
    from sklearn.neighbors import kneighbors_graph

    return pot_gromov([shortest_path(kneighbors_graph(side, 12, mode="distance"), directed=False) for side in pair[:2]])


def pot_entropic(pair, smoothing):
    import ot

    return ot.gromov.entropic_gromov_wasserstein(*pair[:2], epsilon=smoothing).argmax(1)


def pot_summed_layers(pair):
    return pot_gromov([side.sum(axis=2) for side in pair[:2]])


def pot_sampled(pair, loss):
    import ot

    even = np.full(len(pair.truth), 1 / len(pair.truth))
    # Its defaults, an epsilon of 1 and 500 steps, take 50 times as long and match fewer.
    quick = {"epsilon": 0.01, "max_iter": 10, "random_state": 0}
    return ot.gromov.sampled_gromov_wasserstein(*pair[:2], even, even, loss, **quick).argmax(1)


def pot_coot(pair):
    import ot.coot

    return ot.coot.co_optimal_transport(*pair[:2], nits_ot=PIVOTS)[0].argmax(1)


def scipy_faq(pair):
    from scipy.optimize import quadratic_assignment

    return quadratic_assignment(*map(dense, pair[:2]), options={"maximize": True}).col_ind


def embed_then_match(pair):
    from cblearn.embedding import SOE

    points = (SOE(n_components=3, n_init=1, random_state=0).fit_transform(rows) for rows in pair[:2])
    return pot_gromov([cdist(side, side) / cdist(side, side).mean() for side in points])


def tste_then_kmeans(rows, clusters):
    """Returns labels."""
    from cblearn.embedding import TSTE
    from sklearn.cluster import KMeans

    return KMeans(clusters, random_state=0).fit_predict(TSTE(n_components=2, random_state=0).fit_transform(rows))


def algorithm_1(x, y, axes, steps=30):
    """The paper's mirror descent in plain NumPy, with exact gradients for the square loss. Returns plans by name."""
    x, y = np.asarray(dense(x), np.float32), np.asarray(dense(y), np.float32)
    plans = {name: np.full((n, m), 1 / (n * m), np.float32) for name, n, m in zip(axes, x.shape, y.shape, strict=True)}
    for _ in range(steps):
        for name, plan in plans.items():
            gain = sum(_axis_gain(x, y, axes, plans, axis) for axis, letter in enumerate(axes) if letter == name)
            gain -= gain.mean(0)
            gain -= gain.mean(1, keepdims=True)
            kernel, v = plan * np.exp(5 * gain / max(abs(gain).max(), 1e-30)) + 1e-30, np.ones(len(plan.T), np.float32)
            for _ in range(20):
                u = 1 / (len(plan) * (kernel @ v))
                v = 1 / (len(plan.T) * (u @ kernel))
            plans[name] = u[:, None] * kernel * v
    return plans


def _axis_gain(x, y, axes, plans, axis):
    others = [other for other in range(x.ndim) if other != axis]
    for other in others:
        y = np.moveaxis(np.tensordot(plans[axes[other]], y, (1, other)), 0, other)
    return np.tensordot(x, y, (others, others))


def pandas_ingest(path):
    """Returns the number of entries, which it holds in memory."""
    import pandas as pd
    import sparse

    codes, ids = pd.factorize(pd.read_csv(path).to_numpy().T.ravel(), sort=True)
    anchor, closer, farther = codes.reshape(3, -1)
    half = [anchor, np.minimum(closer, farther), np.maximum(closer, farther)]
    return 2 * sparse.COO(np.stack(half), np.sign(farther - closer), shape=(len(ids),) * 3, prune=True).nnz
