"""Co-clustering of Gaussian blocks, beside scikit-learn's SpectralBiclustering, which is told the numbers of clusters.

The error is that of Laclau et al.: r + c - r * c, for the shares r and c of rows and columns in the wrong cluster.
"""

import argparse
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import SpectralBiclustering
from sklearn.metrics.cluster import contingency_matrix

from bigott.estimators.coclustering import CoClustering

SHAPES = (600, 300), (300, 200)


def gaussian_blocks(
    shape: tuple[int, int], noise: float, rng: np.random.Generator
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Two to five clusters a side, whose sizes differ by up to five times, with means between 0.5 and 8."""
    counts = rng.integers(2, 6, size=2)
    shares = [rng.uniform(1, 5, count) for count in counts]
    truth = [rng.choice(len(own), length, p=own / own.sum()) for own, length in zip(shares, shape, strict=True)]
    return rng.uniform(0.5, 8, counts)[np.ix_(*truth)] + noise * rng.standard_normal(shape), truth


def misplaced(truth: np.ndarray, labels: np.ndarray) -> float:
    table = contingency_matrix(truth, labels)
    return 1 - table[linear_sum_assignment(table, maximize=True)].sum() / len(truth)


def compare(shape: tuple[int, int], noise: float, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    matrix, truth = gaussian_blocks(shape, noise, rng)
    counts = tuple(len(np.unique(labels)) for labels in truth)
    models = {
        "barycenter": CoClustering(),
        "barycenter, numbers given": CoClustering(counts),
        "ccot": CoClustering(method="ccot"),
        "ccot-gw": CoClustering(method="ccot-gw"),
        "spectral, numbers given": SpectralBiclustering(counts, random_state=0),
    }
    for method, model in models.items():
        start = time.process_time()
        model.fit(matrix)
        seconds, found = time.process_time() - start, (model.row_labels_, model.column_labels_)
        rows, columns = map(misplaced, truth, found, strict=True)
        right = tuple(len(np.unique(labels)) for labels in found) == counts
        error = rows + columns - rows * columns
        yield {"noise": noise, "method": method, "error": error, "numbers right": right, "CPU s": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="accepted like the other scripts'; the matrices are synthetic")
    parser.add_argument("--draws", type=int, default=20, help="for each shape and noise")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    list(compare(SHAPES[0], 1.0, np.random.default_rng(0)))  # Imports and compiled kernels load off the clock.
    table = pd.DataFrame(
        row
        for noise in (0.02, 1.0)
        for shape in SHAPES
        for number in range(options.draws)
        for row in compare(shape, noise, np.random.default_rng([options.seed, number, *shape]))
    )
    figures = {"error": ["mean", "max"], "numbers right": "mean", "CPU s": "mean"}
    print(table.groupby(["noise", "method"]).agg(figures).round(4).to_string())


if __name__ == "__main__":
    main()
