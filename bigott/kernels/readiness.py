"""Whether there is a GPU, and whether it computes what the CPU does."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from bigott.errors import DeviceError, GpuFaultError
from bigott.kernels import sinkhorn
from bigott.kernels.contraction import contraction
from bigott.kernels.draws import draw_columns
from bigott.kernels.panels import absolute_distances, unfolded_product
from bigott.kernels.placement import namespace, on_host, placed, sparse_on_gpu
from bigott.kernels.pricing import cheapest_columns, paired_distances
from bigott.kernels.products import add_product
from bigott.kernels.selection import heaviest
from bigott.kernels.tuples import TupleTable

F = np.float32

_OLDEST_CUPY = "14.1.0"
"""Before it, a sparse matrix times a very wide dense one overflows a kernel's grid."""
_INSTALL = "Install bigott with its `gpu` extra (CUDA 13), or the CuPy wheel for your CUDA, such as cupy-cuda12x."
_SHAPE = 21, 300
"""Wider than a block of threads, and a multiple of no tile."""
_TOLERANCE = 1e-4


def gpu_memory() -> int:
    """The bytes that the first visible GPU can still give this process. The first call puts it to a test."""
    try:
        cupy = namespace(True)
    except ImportError as error:
        raise DeviceError(f"The GPU needs CuPy, which cannot be imported. {_INSTALL}") from error
    try:
        cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        raise DeviceError(f"CuPy finds no GPU ({error}). Install an NVIDIA driver, or use device='cpu'.") from error
    if np.lib.NumpyVersion(cupy.__version__) < _OLDEST_CUPY:
        raise GpuFaultError(f"The GPU needs CuPy {_OLDEST_CUPY} or later, not {cupy.__version__}. {_INSTALL}")
    try:
        check(cupy)
        return cupy.cuda.runtime.memGetInfo()[0] + cupy.get_default_memory_pool().free_bytes()
    except GpuFaultError:
        raise
    except Exception as error:  # CuPy's compiler, and each library that it loads on first use, has its own class.
        raise GpuFaultError.of(error) from error


@cache
def check(cupy: Any) -> None:
    for (name, ours), (_, expected) in zip(_trials(gpu=True), _trials(gpu=False), strict=True):
        for part, right in zip(ours, expected, strict=True):
            if not np.allclose(on_host(part), right, rtol=0, atol=_TOLERANCE * np.abs(right).max()):
                raise GpuFaultError(f"On a small test, the GPU's result for {name} differs from the CPU's.")


def _trials(gpu: bool) -> Iterator[tuple[str, Any]]:
    """Every primitive that has a GPU form, on the same numbers each time."""
    rng, (n, m) = np.random.default_rng(0), _SHAPE
    x, y = rng.random((2, n, m), F)
    p, q = np.full(n, 1 / n, F), np.full(m, 1 / m, F)
    sparse = csr_array(x * (x > 0.8))
    gain, plan = placed(x.copy(), gpu), placed(y.copy(), gpu)
    yield "a matrix product (cuBLAS)", [gain @ plan.T]
    yield "a sparse product (cuSPARSE)", [(sparse_on_gpu(sparse) if gpu else sparse) @ plan.T]
    yield "the heaviest entries", heaviest(plan, 3)
    yield "random draws", draw_columns(plan, np.arange(n), rng.random(n))
    yield "the moments of a gain", sinkhorn.weigh(gain, plan, (p, q), q)
    yield "a mirror step", [sinkhorn.ascend(plan, gain, 0.1, p, q), gain]
    u, v, _ = sinkhorn.sinkhorn(gain, p, q, 0.0, 2)
    yield "Sinkhorn's iteration", [u, v, sinkhorn.rescale(gain, u, v, p, q), gain]
    yield "distances", [sinkhorn.distances(x, y, gpu), absolute_distances(x, y, gpu)]
    exact, cheapest, pairs = placed(x.astype(float), gpu), np.zeros((n, 3), np.int32), np.arange(n)
    cheapest_columns(exact, p.astype(float), (y[0].astype(float), np.zeros(m)), rng.random(n), cheapest)
    yield "exact costs", [cheapest, paired_distances(exact, exact, np.ones(m), pairs, pairs[::-1].copy(), True)]
    add_product(gain, sparse[:, :n], sparse)
    yield "a product of sparse matrices", [gain]
    fibers = np.arange(m, dtype=np.int32)[None]
    yield "the sparse route", [unfolded_product(sparse, fibers, [placed(y.T.copy(), gpu)], fibers[:, :n].copy())]
    indices = np.array(sparse.nonzero(), np.int32)
    total = contraction([x[:, :3], y.T[:, :3]], 0, gpu)
    total.add(placed(indices, gpu), placed(sparse.data, gpu))
    yield "the low-rank pass", total.result()
    yield "look-ups", [TupleTable(indices[:, ::2].copy(), [1], [m]).finder(gpu)(placed(indices, gpu), [1])]
