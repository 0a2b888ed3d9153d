"""Barycenters beside POT's at order 2, and beside the best of all partitions at order 3. Lower values are better."""

import argparse
import itertools
from collections.abc import Iterator

import numpy as np
import ot
import pandas as pd

import bigott


def against_pot(rng: np.random.Generator) -> Iterator[tuple[str, float, float]]:
    """POT's solver judges both barycenters; ours starts it from its own plans."""
    clouds = (rng.random((count, 2)) * [2, 1] for count in (20, 25, 30))
    inputs = [ot.dist(points, points, "euclidean") + 0.1 for points in clouds]
    for loss in "square", "kl":
        found, name = bigott.barycenter(inputs, "aa", {"a": 10}, loss=loss), f"{loss}_loss"
        theirs = ot.gromov.gromov_barycenters(10, inputs, loss_fun=name, random_state=0)
        ours = [
            ot.gromov.gromov_wasserstein2(found.tensor, x, loss_fun=name, G0=plans["a"].to_dense().T)
            for x, plans in zip(inputs, found.plans, strict=True)
        ]
        yield f"aa, {loss}: POT's value for our barycenter", found.value, np.mean(ours)
        values = [ot.gromov.gromov_wasserstein2(theirs, x, loss_fun=name) for x in inputs]
        yield f"aa, {loss}: POT's barycenter", found.value, np.mean(values)


def against_enumeration(rng: np.random.Generator) -> Iterator[tuple[str, float, float]]:
    groups = rng.permutation(8) % 2
    x = rng.standard_normal((2, 2, 2))[np.ix_(groups, groups, groups)] + rng.standard_normal((8, 8, 8))
    halves = ([list(first), sorted({*range(8)} - {*first})] for first in itertools.combinations(range(8), 4))
    blocks = np.array([[x[np.ix_(*cell)].ravel() for cell in itertools.product(parts, repeat=3)] for parts in halves])
    losses = {"square": blocks.var(2), "absolute": abs(blocks - np.median(blocks, 2, keepdims=True)).mean(2)}
    for loss, cells in losses.items():
        yield (
            f"aaa, {loss}: best partition",
            bigott.barycenter([x], "aaa", {"a": 2}, loss=loss).value,
            cells.mean(1).min(),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="accepted like the other scripts'; the tensors are synthetic")
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    rows = [row for _ in range(options.draws) for compare in (against_pot, against_enumeration) for row in compare(rng)]
    table = pd.DataFrame(rows, columns=["baseline", "bigott", "theirs"]).eval("ratio = bigott / theirs")
    print(table.groupby("baseline").agg({"bigott": "mean", "theirs": "mean", "ratio": ["min", "max"]}).to_string())


if __name__ == "__main__":
    main()
