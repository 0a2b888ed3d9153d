"""The hot loops beside what the machine can do."""

import numpy as np

import bigott
from benchmarks.measure import timed
from bigott.datasets import triplet_stores
from bigott.execution.passes import Passes
from bigott.kernels import panels, sinkhorn
from bigott.kernels.placement import namespace, on_host, placed
from bigott.kernels.threads import over_rows, serial_blas
from bigott.losses.maps import Affine
from bigott.objectives.operand import Operand, contract
from bigott.objectives.strategy import Form

F = np.float32


def lowrank_pass(tensor, passes, rank=16):
    """A function that runs one low-rank pass over a triplet tensor."""
    factor = np.random.default_rng(0).standard_normal((tensor.shape[0], rank), F)
    return lambda: contract([(Operand(tensor, Form.STREAMED, passes), [Affine(0.0, 1.0)], [factor] * 3)], [0, 1])


def cached_passes(tensor, workers=None, on_gpu=None):
    passes = Passes(workers) if workers else Passes()
    passes.allow(tensor, 2**40, on_gpu)
    return passes


def seconds(call, gpu=False):
    def finished():
        call()
        if gpu:
            namespace(True).cuda.Device().synchronize()

    finished()
    return timed(finished, most=20)[1]


def _limits(plan, gpu):
    """The operations a second of a float32 matrix product, and the bytes a second of reading a matrix."""
    side, ones = 3 * len(plan) // 8, placed(np.ones(len(plan), F), gpu)
    square = plan[:side, :side].copy()
    flops, reading = 2 * side**3 / seconds(lambda: square @ square, gpu), seconds(lambda: plan @ ones, gpu)
    if not gpu:
        with serial_blas():
            reading = min(reading, seconds(lambda: over_rows(lambda rows: plan[rows].max(), len(plan), plan.size)))
    return flops, plan.nbytes / reading


def _on_plans(plan, logits, gain, gpu):
    """Each loop with the bytes that it must move, and its floating-point operations."""
    ones, fibers = np.ones(len(plan), F), on_host(plan[:64, : len(plan) // 2].copy())
    cells = fibers.shape[1] ** 2
    return {
        "Sinkhorn iteration": (lambda: sinkhorn.sweep(plan, ones, ones, ones.copy()), plan.nbytes, 4 * plan.size),
        "moments of a gain": (lambda: sinkhorn.weigh(gain, plan, None, ones), 2 * plan.nbytes, 0),
        "mirror step": (lambda: sinkhorn.ascend(logits, gain, 0.1, ones, ones), 4 * plan.nbytes, 0),
        "scaling a plan": (lambda: sinkhorn.rescale(plan, ones, ones, ones, ones), 2 * plan.nbytes, 0),
        # A subtraction, an absolute value and an addition each take the place of one multiply-add.
        "absolute loss": (lambda: panels.absolute_distances(fibers, fibers, gpu), 4 * cells, 6 * 64 * cells),
    }


def run(folder, seed, gpu=False):
    rng, size = namespace(gpu).random.default_rng(seed), 24_000 if gpu else 8000
    plan, logits, gain = (rng.random((size, size), F) for _ in range(3))
    flops, bandwidth = _limits(plan, gpu)
    print(
        f"Machine: {flops / 1e9:,.0f} GFLOP/s in a float32 matrix product, {bandwidth / 1e9:,.1f} GB/s reading memory\n"
    )
    tensor = bigott.open(triplet_stores(folder, 5000, 50_000_000, seed=seed).source.path)
    entries, loops = sum(tensor.chunk_sizes), _on_plans(plan, logits, gain, gpu)
    whole_pass = lowrank_pass(tensor, cached_passes(tensor, on_gpu=2**40 if gpu else None))
    loops["low-rank pass, rank 16"] = whole_pass, 16 * entries, 4 * 16 * entries + 4 * 16**2 * 5000**2
    print("| loop | ms | limit | times the limit |\n|---|---|---|---|")
    with serial_blas():
        for name, (call, moved, operations) in loops.items():
            time, (limit, kind) = (
                seconds(call, gpu),
                max((moved / bandwidth, "memory"), (operations / flops, "arithmetic")),
            )
            print(f"| {name} | {1e3 * time:.1f} | {kind} | {time / limit:.1f} |", flush=True)
        alone = seconds(lowrank_pass(tensor, cached_passes(tensor, 1)))
    rate = entries / time / 1e6
    print(f"\nThe low-rank pass: {rate:,.0f} million entries a second, {alone / time:.2f}x that of one core")
