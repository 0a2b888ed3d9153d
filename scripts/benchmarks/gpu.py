"""The GPU beside the same machine's CPU, and beside POT on the same card."""

from contextlib import chdir
from functools import partial

import bigott
from benchmarks import inputs, loops
from benchmarks.features import matched
from benchmarks.measure import in_new_process, timed
from benchmarks.peers import PIVOTS, dense
from bigott.datasets import triplet_stores
from bigott.kernels.placement import namespace, on_host, placed
from bigott.kernels.readiness import gpu_memory

_WARM_UP = 300
"""Items in a first solve, which loads the kernels."""


def _stores(size, seed):
    return triplet_stores(f"stores of {size}", size, size * size // 2, seed=seed)


def _pot(pair):
    import ot

    sides = (placed(dense(side), True) for side in pair[:2])
    return on_host(ot.gromov.gromov_wasserstein(*sides, numItermaxEmd=PIVOTS).argmax(1))


CASES = {
    "aa distances": (inputs.distances, (2000, 8000), "aa", {}),
    "aa graphs": (inputs.graphs, (2000, 4000), "aa", {}),
    'aa graphs, plans="dense"': (inputs.graphs, (16_000,), "aa", {"plans": "dense"}),
    "ab tables": (inputs.tables, (10_000,), "ab", {}),
    "abc images": (inputs.images, (8000,), "abc", {}),
    "aaa triplets, stores": (_stores, (8000,), "aaa", {}),
    "a: points": (inputs.points, (20_000,), "a:", {}),
    "loss kl": (inputs.positive_distances, (5000,), "aa", {"loss": "kl"}),
    "loss absolute": (inputs.distances, (4000,), "aa", {"loss": "absolute"}),
    "partial": (inputs.overlapping, (3000,), "aa", {"mass": 0.9}),
}
_BESIDE_POT = ("aa distances", 2000), ("aa graphs", 2000)


def _matching(axes, options, device, pair):
    return bigott.align(*pair[:2], axes, device=device, **options).plans["a"].matching()


def _row(name, size, seed):
    make, _, axes, options = CASES[name]
    small, pair, figures = make(_WARM_UP, seed), make(size, seed), []
    solvers = [partial(_matching, axes, options, device) for device in ("cpu", "gpu")]
    for solve in solvers + [_pot] * ((name, size) in _BESIDE_POT):
        solve(small)
        matching, seconds = timed(partial(solve, pair), most=2)
        figures.append((seconds, f"{seconds:.3g} | {matched(pair, matching):.3f}"))
    namespace(True).get_default_memory_pool().free_all_blocks()
    (cpu, on_cpu), (gpu, on_gpu), *peer = figures
    return f"| {name} | {size:,} | {on_cpu} | {on_gpu} | {cpu / gpu:.1f} | {peer[0][1] if peer else ' | '} |"


def _start_up():
    return timed(gpu_memory, most=1)[1]


def run(folder, seed, only=None):
    print(f"Starting CUDA and checking the GPU takes {in_new_process(_start_up):.1f} s in a new process\n")
    print("| problem | items | CPU, s | matched | GPU, s | matched | speed-up | POT on the GPU, s | matched |")
    print("|---" * 9 + "|")
    for name, (_, sizes, _, _) in CASES.items():
        for size in sizes if not only or any(word in name for word in only) else ():
            with chdir(folder):
                print(_row(name, size, seed), flush=True)
    if not only:
        print()
        loops.run(folder, seed, gpu=True)
