"""The GPU beside the same machine's CPU, and beside POT on the same card."""

import numpy as np

import bigott
from benchmarks.loops import cached_passes, lowrank_pass, seconds
from benchmarks.measure import timed
from bigott.datasets import distance_pair, graph_pair, triplet_stores
from bigott.engine.runtime import Runtime
from bigott.kernels import sinkhorn
from bigott.kernels.placement import namespace, on_host, placed
from bigott.objectives.operands import Operands
from bigott.objectives.routes.sampled import gather
from bigott.planning.overrides import Overrides
from bigott.planning.strategies import choose_strategies
from bigott.problem.checks import make_problem


def _passes(stores):
    tensor = stores.source
    entries = sum(tensor.chunk_sizes)
    time = seconds(lowrank_pass(tensor, cached_passes(tensor, on_gpu=2**40), 8))
    yield "rank-8 pass", f"{entries / time / 1e9:.2f} billion entries/s"
    problem, runtime = make_problem([bigott.Term(tensor, stores.target)]), Runtime()
    (strategy,) = choose_strategies(problem, runtime.resources.with_gpus(), Overrides("sampled"))
    with runtime.working_on([tensor]):
        operands = Operands(problem.comparisons[0], strategy, runtime.passes)
        tuples = np.random.default_rng(0).integers(tensor.shape[0], size=(2, 2**16), dtype=np.int32)
        yield (
            "sampled route's pass",
            f"{entries / seconds(lambda: gather(operands, 0, [1, 2], tuples)) / 1e9:.2f} billion entries/s",
        )


def _rows(folder, seed, scale):
    import ot

    size = int(30_000 * scale)
    plan, ones = namespace(True).zeros((size, size), np.float32) + 1, np.ones(size, np.float32)
    yield (
        f"Sinkhorn iteration, {size:,} squared",
        f"{1e3 * seconds(lambda: sinkhorn.sweep(plan, ones, ones, ones.copy())):.2f} ms",
    )
    del plan
    stores = triplet_stores(folder, int(20_000 * scale), int(1e8 * scale**2), seed=seed)
    yield from _passes(stores)
    result, time = timed(lambda: bigott.align(stores.source, stores.target, device="gpu"), most=1)
    yield (
        f"align {stores.source.shape[0]:,} items from stores",
        f"{time:.1f} s, accuracy {stores.accuracy(result.plans['a'].matching()):.3f}",
    )
    pair, options = distance_pair(int(10_000 * scale), seed=seed), {"loss": "absolute", "gradient": "sampled"}
    cpu, gpu = (timed(lambda on=on: bigott.align(*pair[:2], "aa", device=on, **options))[1] for on in ("cpu", "gpu"))
    yield "sampled route, absolute loss", f"{cpu / gpu:.1f}x the CPU's speed"
    graphs = graph_pair(int(2000 * scale), seed=seed)
    result, ours = timed(lambda: bigott.align(*graphs[:2], "aa", device="gpu"))
    yield "graphs: bigott", f"{ours:.2f} s, accuracy {graphs.accuracy(result.plans['a'].matching()):.3f}"
    plan, theirs = timed(
        lambda: on_host(ot.gromov.gromov_wasserstein(*(placed(x.toarray(), True) for x in graphs[:2])))
    )
    yield "graphs: POT on CuPy arrays", f"{theirs:.2f} s, accuracy {graphs.accuracy(plan.argmax(1)):.3f}"


def run(folder, seed, scale=1.0):
    print("| on the GPU | |\n|---|---|")
    for name, figure in _rows(folder, seed, scale):
        print(f"| {name} | {figure} |", flush=True)
