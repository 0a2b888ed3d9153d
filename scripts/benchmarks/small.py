"""Small random problems with no planted answer: who finds the lower objective, and how soon."""

import time

import numpy as np
from scipy.spatial.distance import cdist

import bigott
from benchmarks.peers import PIVOTS


def _problem(axes, rng):
    sizes = rng.integers(20, 301, 2)
    sides = [rng.normal(size=(size, rng.integers(*((2, 6) if axes == "aa" else (5, 60))))) for size in sizes]
    weights = [rng.random(size) + 0.1 for size in sizes]
    return [cdist(side, side) if axes == "aa" else side for side in sides], [side / side.sum() for side in weights]


def _with_bigott(axes, sides, weights):
    return bigott.align(*sides, axes, weights={"a": weights}).value


def _with_pot(axes, sides, weights):
    import ot.coot

    if axes == "aa":
        return ot.gromov.gromov_wasserstein2(*sides, *weights)
    return ot.coot.co_optimal_transport2(*sides, wx_samp=weights[0], wy_samp=weights[1], nits_ot=PIVOTS)


def run(seed):
    rng, values, times = np.random.default_rng(seed), [], []
    problems = [(axes, *_problem(axes, rng)) for axes in ["aa", "ab"] * 16]
    for solve in _with_bigott, _with_pot:
        for problem in problems[30:]:
            solve(*problem)
        start = time.perf_counter()
        values.append(np.array([solve(*problem) for problem in problems[:30]]))
        times.append(time.perf_counter() - start)
    ratios = values[0] / values[1]
    print(f"Of 30, {np.sum(ratios <= 1.001)} are at most 0.1% above POT's objective; mean ratio {ratios.mean():.3f}")
    print(f"In all, {times[0]:.2f} s against POT's {times[1]:.2f} s")
