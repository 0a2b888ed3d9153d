"""Every feature, with its inputs, its peers, and how an answer is scored. Each runs in a folder of its own."""

import io
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

import bigott
from benchmarks import inputs, peers
from bigott.datasets import triplet_studies


def matched(pair, matching):
    return np.mean(matching[: len(pair.truth)] == pair.truth)


def rand_index(data, labels):
    from sklearn.metrics import adjusted_rand_score

    return adjusted_rand_score(data[1], labels)


class Feature(NamedTuple):
    make: Callable
    sizes: tuple[int, int]
    ours: Callable
    peers: dict[str, Callable]
    score: Callable = matched
    power: float = 2
    """The size of the input, in entries, grows as this power of `size`."""


def aligned(axes, **options):
    return lambda pair: bigott.align(*pair[:2], axes, **options).plans["a"].matching()


def as_points(metric):
    return lambda pair: aligned("aa")([bigott.Points(side, metric) for side in pair[:2]])


def points_by_command(_):
    return by_command(_, "--metric", "cosine")


def near(pair, matching):
    """The share of the sources whose partner lies within 5% of the shape's length."""
    return np.mean(np.linalg.norm(pair.truth[0] - pair.truth[1][matching], axis=1) < 0.15)


def triplets(function=bigott.align, **options):
    return lambda pair: function(*map(bigott.from_triplets, pair[:2]), **options).plans["a"].matching()


def studies(size, seed, shared=0.8):
    return triplet_studies(size, shared, seed=seed)


def stored(make):
    """The pair in memory, for peers, and as the stores "x" and "y"."""

    def write(size, seed):
        pair = make(size, seed)
        for name, side in zip("xy", pair, strict=False):
            bigott.save(bigott.from_triplets(side) if make is studies else side, name, overwrite=True)
        np.savez("pair", *map(peers.dense, pair))
        return pair

    return write


def from_stores(axes, **options):
    return lambda _: aligned(axes, **options)(("x", "y"))


def command(*words):
    return subprocess.run([sys.executable, *words], capture_output=True, text=True, check=True).stdout


def by_command(_, *options):
    lines = command("-m", "bigott", "align", "x", "y", "--axes", "aa", *options).splitlines()
    return np.array([int(line.split(",")[1]) for line in lines[1:]])


def pot_script(_):
    solve = f"ot.gromov.gromov_wasserstein(pair['arr_0'], pair['arr_1'], numItermaxEmd={peers.PIVOTS})"
    return np.array(
        command("-c", f"import numpy, ot; pair = numpy.load('pair.npz'); print(*{solve}.argmax(1))").split(), int
    )


def ingest(path):
    return bigott.ingest(path, "store", kind="triplets", memory="512MB", overwrite=True, progress=False).nnz


def ingest_by_command(path):
    command("-m", "bigott", "ingest", path, "store", "--kind", "triplets", "--memory", "512MB", "--overwrite")
    return bigott.open("store").nnz


def pandas_script(path):
    code = f"import sys; sys.path[:0] = {sys.path[:1]}; from benchmarks.peers import *; print(pandas_ingest({path!r}))"
    return int(command("-c", code))


def numpy_on_triplets(pair):
    return peers.algorithm_1(*(bigott.from_triplets(rows).to_dense() for rows in pair[:2]), "aaa", 10)["a"].argmax(1)


def huber(x, y):
    gap = abs(x - y)
    return np.where(gap < 1, gap**2 / 2, gap - 0.5)


def soft_plan(size, seed):
    plan = np.random.default_rng(seed).random((size, size))
    return (*inputs.distances(size, seed)[:2], plan / plan.sum())


def pot_objective(data):
    import ot

    return ot.gromov.gwloss(*ot.gromov.init_matrix(*data[:2], data[2].sum(1), data[2].sum(0)), data[2])


def pot_barycenter(pair):
    import ot

    return ot.gromov.gromov_barycenters(10, list(pair[:2]), random_state=0)


def barycenter_value(pair, tensor):
    import ot

    return np.mean(
        [min(ot.gromov.gromov_wasserstein2(tensor, x), bigott.align(tensor, x, "aa").value) for x in pair[:2]]
    )


def fused(pair):
    (x, u), (y, v) = pair[:2]
    return bigott.align([bigott.Term(x, y, "aa"), bigott.Term(u, v, "a:")]).plans["a"].matching()


def pot_fused(pair):
    import ot

    (x, u), (y, v) = pair[:2]
    return ot.gromov.fused_gromov_wasserstein(cdist(u, v, "sqeuclidean"), x, y, numItermaxEmd=peers.PIVOTS).argmax(1)


def pot_partial(pair):
    import ot

    return ot.gromov.partial_gromov_wasserstein(*pair[:2], m=0.9).argmax(1)


def pot_unbalanced(pair):
    import ot

    price = 0.005 * (pair.source.var() + pair.target.var())
    return ot.gromov.fused_unbalanced_gromov_wasserstein(*pair[:2], reg_marginals=price, alpha=0, max_iter=20)[
        0
    ].argmax(1)


def spectral(data):
    from sklearn.cluster import SpectralBiclustering

    return SpectralBiclustering((4, 3), random_state=0).fit(data[0]).row_labels_


def adapted(pair):
    known = dict(enumerate(pair.truth[:2]))
    return np.asarray(bigott.DomainAdaptation("abb").fit_predict(pair.source, pair.truth, pair.target, known))


def numpy_adapted(pair):
    return (peers.algorithm_1(*pair[:2], "abb")["b"].T @ np.eye(2)[pair.truth]).argmax(1)


def through_store(pair):
    return sum(map(len, bigott.save(pair, "store", overwrite=True).chunks()))


def through_npz(array):
    import sparse

    sparse.save_npz("array.npz", array)
    return sparse.load_npz("array.npz").nnz


def solved_graphs(size, seed):
    return bigott.align(*inputs.graphs(size, seed)[:2], "aa").plans["a"]


def drawn(plan, whole=False):
    from matplotlib.figure import Figure

    axes = Figure().subplots()
    axes.imshow(plan.to_dense()) if whole else plan.plot(axes)
    axes.figure.savefig(io.BytesIO())


def as_it_is(_, outcome):
    return outcome


CSV, NUMPY, EMBED = (
    partial(inputs.triplet_file, "rows.csv"),
    "Algorithm 1 in NumPy",
    {"cblearn + POT": peers.embed_then_match},
)
POT, ABSOLUTE = {"POT": peers.pot_gromov}, partial(peers.pot_sampled, loss=lambda x, y: abs(x - y))
COSINES = {"POT": peers.pot_cosines}

FEATURES = {
    "ingest": Feature(CSV, (10_000, 20_000_000), ingest, {"pandas + sparse": peers.pandas_ingest}, as_it_is, 1),
    "ingest, command": Feature(
        CSV, (10_000, 20_000_000), ingest_by_command, {"pandas + sparse": pandas_script}, as_it_is, 1
    ),
    "a: points": Feature(
        inputs.points, (100, 5000), aligned("a:"), {"POT": peers.pot_transport, "ott-jax": peers.jax_transport}, power=1
    ),
    "a: points in 3 dimensions": Feature(
        inputs.space_filling, (100, 10_000), aligned("a:"), {"POT": peers.pot_transport}, power=1
    ),
    "Points, cosine": Feature(inputs.embeddings, (100, 5000), as_points("cosine"), COSINES, power=1),
    "Points, stores": Feature(
        stored(inputs.embeddings), (100, 5000), lambda _: as_points("cosine")("xy"), COSINES, power=1
    ),
    "Points, command": Feature(stored(inputs.embeddings), (100, 5000), points_by_command, COSINES, power=1),
    "Points, geodesic": Feature(
        inputs.surfaces, (100, 5000), as_points("geodesic"), {"POT": peers.pot_geodesics}, near, 1
    ),
    "smoothing": Feature(
        inputs.distances, (100, 1000), aligned("aa", smoothing=0.5), {"POT": partial(peers.pot_entropic, smoothing=0.5)}
    ),
    "aa distances": Feature(inputs.distances, (100, 2000), aligned("aa"), {**POT, "ott-jax": peers.jax_gromov}),
    "aa graphs": Feature(inputs.graphs, (100, 2000), aligned("aa"), {**POT, "SciPy": peers.scipy_faq}, power=1),
    "aa graphs, stores": Feature(stored(inputs.graphs), (100, 2000), from_stores("aa"), POT, power=1),
    "aa graphs, command": Feature(stored(inputs.graphs), (100, 2000), by_command, {"POT": pot_script}, power=1),
    "ab tables": Feature(inputs.tables, (100, 3000), aligned("ab"), {"POT": peers.pot_coot}),
    "aab layers": Feature(inputs.layers, (100, 1500), aligned("aab"), {"POT": peers.pot_summed_layers}, power=1),
    "abc images": Feature(
        inputs.images,
        (50, 3000),
        aligned("abc"),
        {NUMPY: lambda pair: peers.algorithm_1(*pair[:2], "abc")["a"].argmax(1)},
        power=1,
    ),
    "aaa triplets": Feature(studies, (60, 1000), triplets(), EMBED, power=1.45),
    "aaa triplets, stores": Feature(stored(studies), (60, 1000), from_stores("aaa"), EMBED, power=1.45),
    "align_triplets": Feature(
        partial(studies, shared=0), (100, 1000), triplets(bigott.align_triplets), EMBED, power=1.45
    ),
    **{
        f"route {route}": Feature(studies, (40, 250), triplets(gradient=route), {NUMPY: numpy_on_triplets}, power=1.6)
        for route in ("dense", "sparse", "lowrank", "sampled")
    },
    "loss kl": Feature(
        inputs.positive_distances,
        (100, 2000),
        aligned("aa", loss="kl"),
        {"POT": partial(peers.pot_gromov, loss_fun="kl_loss")},
    ),
    "loss absolute, stores": Feature(
        stored(inputs.distances), (100, 2000), from_stores("aa", loss="absolute"), {"POT": ABSOLUTE}
    ),
    "loss function": Feature(
        inputs.distances, (60, 500), aligned("aa", loss=huber), {"POT": partial(peers.pot_sampled, loss=huber)}
    ),
    "objective": Feature(
        soft_plan,
        (100, 3000),
        lambda data: bigott.objective(*data[:2], {"a": data[2]}, "aa"),
        {"POT": pot_objective},
        as_it_is,
    ),
    "fused": Feature(inputs.featured, (100, 2000), fused, {"POT": pot_fused}),
    "partial": Feature(inputs.overlapping, (100, 600), aligned("aa", mass=0.9), {"POT": pot_partial}),
    "unbalanced": Feature(inputs.overlapping, (100, 600), aligned("aa", unbalanced=True), {"POT": pot_unbalanced}),
    "barycenter": Feature(
        inputs.distances,
        (100, 2000),
        lambda pair: bigott.barycenter(list(pair[:2]), "aa", {"a": 10}).tensor,
        {"POT": pot_barycenter},
        barycenter_value,
    ),
    "TripletClustering": Feature(
        inputs.three_clusters,
        (60, 600),
        lambda data: bigott.TripletClustering(3).fit_predict(data[0]),
        {"cblearn": lambda data: peers.tste_then_kmeans(data[0], 3)},
        rand_index,
        1.45,
    ),
    "CoClustering": Feature(
        inputs.blocks,
        (100, 4000),
        lambda data: bigott.CoClustering((4, 3)).fit(data[0]).row_labels_,
        {"scikit-learn": spectral},
        rand_index,
    ),
    "DomainAdaptation": Feature(inputs.preferences, (30, 400), adapted, {NUMPY: numpy_adapted}),
    "save and open": Feature(
        lambda size, seed: inputs.layers(size, seed).source,
        (100, 200_000),
        through_store,
        {"sparse": through_npz},
        as_it_is,
        1,
    ),
    "plot a plan": Feature(solved_graphs, (100, 5000), drawn, {"Matplotlib": partial(drawn, whole=True)}, as_it_is, 1),
}
