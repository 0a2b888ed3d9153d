"""Partitions to start from, for items that are known only through triplets."""

from dataclasses import replace

import numpy as np

from bigott.plans.items import Items
from bigott.plans.polytope import Polytope


def best_agreement(cells: np.ndarray) -> float:
    """What the answers' noise allows: the mean of the cell that is surest to be high."""
    sizes = cells[..., 1].ravel() + 1
    means = cells[..., 0].ravel() / sizes
    return float(means[(means - 1.5 / np.sqrt(sizes)).argmax()])


def merged(cells: np.ndarray, count: int) -> np.ndarray:
    """The new number of each cluster, after joining the two that are least well told apart until `count` remain."""
    numbers = np.arange(len(cells))
    while (size := numbers.max() + 1) > count:
        joined, moved = cells, np.eye(size)[numbers]
        for _ in range(3):
            joined = np.tensordot(moved.T, np.moveaxis(joined, 2, 0), 1)
        own = joined[np.arange(size), np.arange(size)]
        both = own + own.swapaxes(0, 1)
        first, second = sorted(divmod(int((both[..., 0] / (both[..., 1] + 1) + 9 * np.eye(size)).argmin()), size))
        numbers = np.where(numbers == second, first, numbers - (numbers > second))
    return numbers


def with_whole_sizes(polytope: Polytope) -> Polytope:
    """Sizes are rounded so that they add up, and no item is split."""
    length, exact = polytope.shape[0], polytope.target.weights
    sizes = np.floor(exact + 1e-6)
    sizes[np.argsort(sizes - exact, kind="stable")[: length - int(sizes.sum())]] += 1
    return replace(polytope, target=Items(sizes))


def grown(points: np.ndarray, sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The smallest cluster first takes the items nearest to one that is drawn among those far out."""
    *smaller, largest = np.argsort(sizes)
    labels, left = np.full(len(points), largest), np.arange(len(points))
    for cluster in smaller:
        own = points[left]
        running = np.cumsum(((own - own.mean(0)) ** 2).sum(1))
        centre = own[np.searchsorted(running, running[-1] * rng.random())]
        left = left[np.argsort(((own - centre) ** 2).sum(1))]
        labels[left[: sizes[cluster]]], left = cluster, left[sizes[cluster] :]
    return labels
