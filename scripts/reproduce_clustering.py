"""Table 2 of the OTT paper: unbalanced clustering of MNIST digits from noisy triplets, beside t-STE.

The data folder holds mnist5k/umap2d.csv, with the columns x, y and digit. t-STE needs cblearn and POT.
With --large, it clusters 100,000 synthetic items from 10 million stored triplets instead, and prints the peak memory.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import bigott
from bigott.estimators.clustering import TripletClustering

CLASS_SIZES = (200, 20, 20), (30, 3, 1), (30, 3, 3), (300, 30, 10)
FLIPPED = 0.1


def noisy_triplets(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    rows = rng.integers(len(points), size=(int(1.3 * count), 3), dtype=np.int32)
    rows = rows[(rows != np.roll(rows, 1, axis=1)).all(axis=1)][:count]
    first, second = (np.linalg.norm(points[rows[:, 0]] - points[rows[:, other]], axis=1) for other in (1, 2))
    swapped = (first > second) ^ (rng.random(len(rows)) < FLIPPED)
    rows[swapped] = rows[swapped][:, [0, 2, 1]]
    return rows


def draws(folder: Path, count: int, seed: int) -> Iterator[tuple[tuple[int, ...], np.ndarray, np.ndarray]]:
    """Class sizes, triplets and true classes."""
    table = pd.read_csv(folder / "mnist5k" / "umap2d.csv")
    for sizes in CLASS_SIZES:
        for number in range(count):
            rng = np.random.default_rng([seed, number, *sizes])
            digits = zip(rng.choice(10, 3, replace=False), sizes, strict=True)
            chosen = [rng.choice(np.flatnonzero(table.digit == digit), size, replace=False) for digit, size in digits]
            images = table.iloc[rng.permutation(np.concatenate(chosen))]
            wanted = int(len(images) * np.log(len(images)) ** 3)
            yield sizes, noisy_triplets(images[["x", "y"]].to_numpy(), wanted, rng), images.digit.to_numpy()


def kmeans_with_proportions(points: np.ndarray, sizes: tuple[int, ...]) -> np.ndarray:
    """The best of ten free-support Wasserstein barycenters, as in the paper's variant of t-STE."""
    import ot

    rng, best = np.random.default_rng(0), (np.inf, np.empty(0))
    for _ in range(10):
        centres, cost = points[rng.choice(len(points), len(sizes), replace=False)], np.inf
        while True:
            distances = ot.dist(points, centres)
            plan = ot.emd(np.ones(len(points)), np.array(sizes, float), distances)
            if (plan * distances).sum() >= cost:
                break
            centres, cost = plan.T @ points / np.array(sizes)[:, None], (plan * distances).sum()
        best = min(best, (cost, plan.argmax(1)), key=lambda pair: pair[0])
    return best[1]


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def compare(sizes: tuple[int, ...], rows: np.ndarray, truth: np.ndarray) -> Iterator[dict[str, Any]]:
    from cblearn.embedding import TSTE

    points, embedding_time = timed(TSTE(2, random_state=0).fit_transform, rows)
    runs = {
        "bigott, known": (*timed(TripletClustering(3, proportions=sizes).fit_predict, rows), 0.0),
        "t-STE, known": (*timed(kmeans_with_proportions, points, sizes), embedding_time),
        "bigott, unknown": (*timed(TripletClustering(3).fit_predict, rows), 0.0),
        "t-STE, unknown": (*timed(KMeans(3, n_init=10, random_state=0).fit_predict, points), embedding_time),
    }
    for method, (labels, own, shared) in runs.items():
        yield {"sizes": str(sizes), "method": method, "ARI": adjusted_rand_score(truth, labels), "CPU s": own + shared}


def write_large(store: Path, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    truth = rng.choice(3, 100_000, p=[0.7, 0.2, 0.1])
    points = np.array([[0, 0], [8, 0], [2, 9]])[truth] + rng.standard_normal((len(truth), 2))
    bigott.save(bigott.from_triplets(noisy_triplets(points, 10_000_000, rng), items=len(truth)), store)
    return truth


def cluster_large(seed: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder) / "triplets.zarr"
        # Another process makes the data, so that this one's peak is that of the clustering.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            truth = pool.submit(write_large, store, seed).result()
        for proportions in np.bincount(truth), None:
            labels, seconds = timed(TripletClustering(3, proportions=proportions, memory="1GB").fit_predict, store)
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
            ari = adjusted_rand_score(truth, labels)
            print(f"proportions {proportions}: ARI {ari:.3f}, {seconds:.0f} CPU s, peak {peak:.2f} GB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--draws", type=int, default=10, help="for each of the four class sizes; the protocol has 20")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--large", action="store_true")
    options = parser.parse_args()
    if options.large:
        return cluster_large(options.seed)
    list(compare(*next(draws(options.data, 1, options.seed))))  # Imports and compiled kernels load off the clock.
    table = pd.DataFrame(row for draw in draws(options.data, options.draws, options.seed) for row in compare(*draw))
    for figure in "ARI", "CPU s":
        means = table.pivot_table(figure, "sizes", "method", margins=True, margins_name="mean").drop(columns="mean")
        print(f"{figure}, with proportions known or unknown\n{means.round(3).to_string()}\n")


if __name__ == "__main__":
    main()
