"""Figure 1 of the OTT paper: MNIST against USPS as "abc", with plans for the images, their rows and their columns.

The data folder holds mnist5k/mnist_5k.csv.gz and usps/zip.test. The baseline is POT's Co-OT on flattened images.
"""

import argparse
from pathlib import Path

import numpy as np
import ot.coot
import pandas as pd
from matplotlib.figure import Figure

import bigott

Digits = tuple[np.ndarray, np.ndarray]

EACH = 200


def read(folder: Path) -> list[Digits]:
    """Images with values from 0 to 1, and their digits."""
    mnist = pd.read_csv(folder / "mnist5k" / "mnist_5k.csv.gz", header=None).to_numpy()
    usps = np.loadtxt(folder / "usps" / "zip.test", usecols=range(257))
    return [
        (mnist[:, :-1].reshape(-1, 28, 28) / 255, mnist[:, -1]),
        ((usps[:, 1:].reshape(-1, 16, 16) + 1) / 2, usps[:, 0].astype(int)),
    ]


def drawn(images: np.ndarray, digits: np.ndarray, rng: np.random.Generator) -> Digits:
    chosen = rng.permutation(np.ravel([rng.choice(np.flatnonzero(digits == d), EACH, replace=False) for d in (0, 1)]))
    return images[chosen], digits[chosen]


def picture(result: bigott.Result, labels: tuple[np.ndarray, np.ndarray], path: Path) -> None:
    figure = Figure(figsize=(13, 4.2), layout="constrained")
    for ax, name, title in zip(figure.subplots(1, 3), "abc", ("images", "pixel rows", "pixel columns"), strict=True):
        result.plans[name].plot(ax, labels=labels if name == "a" else None, reorder=False, colorbar=False)
        ax.set(title=f"plan {name}: {title}", ylabel="MNIST", xlabel="USPS")
    figure.savefig(path, dpi=120)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--picture", type=Path, default=Path("digits.png"), help="where to draw the last draw's plans")
    options = parser.parse_args()
    sets, rng, rows = read(options.data), np.random.default_rng(options.seed), []
    for _ in range(options.draws):
        (source, labels), (target, truth) = (drawn(*each, rng) for each in sets)
        result = bigott.align(source, target, "abc")
        flat = ot.coot.co_optimal_transport(*(side.reshape(len(side), -1) for side in (source, target)), nits_ot=10**6)
        found = {"bigott": result.plans["a"].transfer(labels).label, "Co-OT": labels[flat[0].argmax(0)]}
        rows.append({method: (predicted == truth).mean() for method, predicted in found.items()})
    print("Share of labels transferred correctly", pd.DataFrame(rows).agg(["mean", "min"]).round(3), sep="\n")
    picture(result, (labels, truth), options.picture)
    print(f"The three plans are in {options.picture}")


if __name__ == "__main__":
    main()
