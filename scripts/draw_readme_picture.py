"""Draw the README's picture: two triplet studies that asked different questions, side by side with their matches."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import bigott
from bigott.datasets import clustered_points, triplet_answers
from bigott.plotting import plot_matches

ITEMS, ANSWERS = 300, 100_000
PICTURE = Path(__file__).parents[1] / "docs" / "images" / "alignment.png"


def draw(path: Path) -> None:
    points, kinds = clustered_points(ITEMS, seed=5)
    truth = np.random.default_rng(0).permutation(ITEMS)
    first = bigott.from_triplets(triplet_answers(points, ANSWERS, seed=1))
    second = bigott.from_triplets(truth[triplet_answers(points, ANSWERS, seed=2)])
    result = bigott.align_triplets(first, second)
    print(f"{result.held_out}. Matches right: {np.mean(result.plans['a'].matching() == truth):.0%}")

    figure = Figure(figsize=(9, 4))
    ax = plot_matches(result, figure.subplots(), labels=kinds, lines=14, names=("first study", "second study"))
    if legend := ax.get_legend():
        legend.remove()
    figure.savefig(path, dpi=100, bbox_inches="tight", metadata={"Software": None})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, nargs="?", default=PICTURE)
    draw(parser.parse_args().path)
