"""The hot loops beside what the machine can do."""

import numpy as np

import bigott
from benchmarks.measure import timed
from bigott.datasets import triplet_stores
from bigott.execution.passes import Passes
from bigott.kernels import panels, sinkhorn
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


def seconds(call):
    call()
    return timed(call, most=20)[1]


def run(folder, seed):
    rng, size = np.random.default_rng(seed), 8000
    plan, logits, gain = (rng.random((size, size), F) for _ in range(3))
    ones = np.ones(size, F)
    square = plan[:3000, :3000].copy()
    flops = 2 * 3000**3 / seconds(lambda: square @ square)
    product = seconds(lambda: plan @ ones)
    with serial_blas():
        reading = seconds(lambda: over_rows(lambda rows: plan[rows].max(), size, plan.size))
        bandwidth = plan.nbytes / min(product, reading)
        print(
            f"Machine: {flops / 1e9:.0f} GFLOP/s in a float32 matrix product, {bandwidth / 1e9:.1f} GB/s reading memory"
        )
        iteration = seconds(lambda: sinkhorn.sweep(plan, ones, ones, np.empty_like(ones)))
        print(
            f"A Sinkhorn iteration on 8,000 x 8,000: {iteration / product:.2f}x the time of a matrix-vector product\n"
        )

        tensor = bigott.open(triplet_stores(folder, 5000, 50_000_000, seed=seed).source.path)
        entries, fibers = sum(tensor.chunk_sizes), plan[:64, :4000].copy()
        one, both = (seconds(lowrank_pass(tensor, cached_passes(tensor, workers))) for workers in (1, None))
        loops = {  # Each with its seconds, the bytes that it must move, and its floating-point operations.
            "Sinkhorn iteration": (iteration, plan.nbytes, 4 * plan.size),
            "moments of a gain": (seconds(lambda: sinkhorn.weigh(gain, plan, None, ones)), 2 * plan.nbytes, 0),
            "mirror step": (seconds(lambda: sinkhorn.ascend(logits, gain, 0.1, ones, ones)), 4 * plan.nbytes, 0),
            "scaling a plan": (seconds(lambda: sinkhorn.rescale(plan, ones, ones, ones, ones)), 2 * plan.nbytes, 0),
            # A subtraction, an absolute value and an addition each take the place of one multiply-add.
            "absolute loss": (
                seconds(lambda: panels.absolute_distances(fibers, fibers)),
                4 * 4000**2,
                6 * 64 * 4000**2,
            ),
            "low-rank pass, rank 16": (both, 16 * entries, 4 * 16 * entries + 4 * 16**2 * 5000**2),
        }
    print("| loop | ms | limit | times the limit |\n|---|---|---|---|")
    for name, (time, moved, operations) in loops.items():
        limit, kind = max((moved / bandwidth, "memory"), (operations / flops, "arithmetic"))
        print(f"| {name} | {1e3 * time:.1f} | {kind} | {time / limit:.1f} |")
    print(
        f"\nThe low-rank pass: {entries / both / 1e6:.0f} million entries a second, {one / both:.2f}x that of one core"
    )
