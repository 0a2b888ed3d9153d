"""The mirror step and the Sinkhorn iteration on dense float32 plans, each in one read of its rows."""

import numpy as np

from bigott.kernels.compiler import inline, kernel
from bigott.kernels.cuda import plans as cuda
from bigott.kernels.lanes import exp, extreme
from bigott.kernels.placement import on_gpu
from bigott.kernels.threads import over_rows

F = np.float32

LOWEST_LOGIT = -44.0
"""Logits are held above this, so that no entry dies for good and no product of two is denormal."""

NEGLIGIBLE = 1e-9
"""Entries of a plan below this share of their row become zero."""


@kernel
def _weigh(
    gain: np.ndarray,
    plan: np.ndarray,
    source_energy: np.ndarray,
    target_energy: np.ndarray,
    prices: np.ndarray,
    row_means: np.ndarray,
) -> tuple[float, float, np.ndarray]:
    inner = square = 0.0
    column_sums = np.zeros(gain.shape[1], F)
    for i in range(len(gain)):
        g, t = gain[i], plan[i]
        mass = dot = paid = F(0)
        for k in range(len(g)):
            mass += t[k]
            dot += t[k] * g[k]
            paid += t[k] * prices[k]
        inner += float(dot)
        if len(target_energy):
            dot, energy = F(0), source_energy[i]
            for k in range(len(g)):
                g[k] *= np.sqrt(F(2) / (energy + target_energy[k]))
                dot += t[k] * g[k]
        row_means[i] = mean = (dot - paid) / mass if mass > 0 else F(0)
        spread = F(0)
        for k in range(len(g)):
            excess = g[k] - prices[k] - mean
            column_sums[k] += t[k] * excess
            spread += t[k] * excess * excess
        square += float(spread)
    return inner, square, column_sums


def weigh(
    gain: np.ndarray, plan: np.ndarray, energies: tuple[np.ndarray, np.ndarray] | None, prices: np.ndarray
) -> tuple[float, float, np.ndarray, np.ndarray]:
    """Divide gain[i, k] in place by the root of the mean of the two items' energies, and take its moments.

    Returns <gain, plan> before the division. Then, after it, less the columns' `prices` and weighted by the plan: the
    sum of squares about the row means, the row means, and the column sums about the row means.
    """
    source, target = energies or (np.empty(0, F), np.empty(0, F))
    if on_gpu(gain):
        return cuda.weigh(gain, plan, source, target, prices)
    means = np.empty(len(gain), F)
    parts = over_rows(lambda r: _weigh(gain[r], plan[r], source[r], target, prices, means[r]), len(gain), 2 * gain.size)
    inner, square, column_sums = map(sum, zip(*parts, strict=True))
    return inner, square, means, np.asarray(column_sums)


@kernel
def _ascend(
    logits: np.ndarray, gain: np.ndarray, step: np.float32, means: np.ndarray, shift: np.ndarray, tops: np.ndarray
) -> None:
    for i in range(len(logits)):
        row, g, mean = logits[i], gain[i], means[i]
        for k in range(len(row)):
            row[k] += step * (g[k] - mean) + shift[k]
        tops[i] = top = extreme(row, 1)
        for k in range(len(row)):
            logit = row[k] - top
            logit = logit if logit > F(LOWEST_LOGIT) else F(LOWEST_LOGIT)
            row[k] = logit
            g[k] = exp(logit)


def ascend(
    logits: np.ndarray, gain: np.ndarray, step: float, row_means: np.ndarray, column_shift: np.ndarray
) -> np.ndarray:
    """logits += step * (gain - row_means) + column_shift, less row maxima; gain becomes exp(logits).

    Returns the row maxima.
    """
    if on_gpu(gain):
        return cuda.ascend(logits, gain, step, row_means, column_shift, LOWEST_LOGIT)
    tops = np.empty(len(gain), F)
    over_rows(
        lambda r: _ascend(logits[r], gain[r], F(step), row_means[r], column_shift, tops[r]), len(gain), 3 * gain.size
    )
    return tops


@kernel
def _sweep(matrix: np.ndarray, weights: np.ndarray, v: np.ndarray, u: np.ndarray) -> np.ndarray:
    # While four rows stream in from memory for their dot products, the four before them, still in cache, are added up.
    rows = len(matrix)
    sums = np.zeros(len(v), F)
    a = b = c = d = matrix[0]
    ua = ub = uc = ud = F(0)
    for i in range(0, rows + 4, 4):
        e, f = matrix[min(i, rows - 1)], matrix[min(i + 1, rows - 1)]
        g, h = matrix[min(i + 2, rows - 1)], matrix[min(i + 3, rows - 1)]
        se = sf = sg = sh = F(0)
        for k in range(len(v)):
            se += e[k] * v[k]
            sf += f[k] * v[k]
            sg += g[k] * v[k]
            sh += h[k] * v[k]
            sums[k] += ua * a[k] + ub * b[k] + uc * c[k] + ud * d[k]
        a, b, c, d = e, f, g, h
        ua, ub = _fit(u, weights, i, se), _fit(u, weights, i + 1, sf)
        uc, ud = _fit(u, weights, i + 2, sg), _fit(u, weights, i + 3, sh)
    return sums


@inline
def _fit(u: np.ndarray, weights: np.ndarray, i: int, total: np.float32) -> np.float32:
    if i >= len(u):
        return F(0)
    u[i] = weights[i] / max(total, F(1e-30))
    return u[i]


@kernel
def _fit_columns(v: np.ndarray, sums: np.ndarray, weights: np.ndarray, tolerance: float, past: np.ndarray) -> bool:
    """Update v unless it already fits. `past` holds the last plain update, and then the iterations since a restart.

    Momentum on log v, dropped whenever it overshoots, takes about the root of the iterations that plain updates do.
    """
    error = progress = 0.0
    for k in range(len(v)):
        error += abs(v[k] * sums[k] - weights[k])
        plain = min(weights[k] / max(sums[k], F(1e-30)), F(1e25))
        progress += (weights[k] - v[k] * sums[k]) * (plain - past[k]) / (plain + past[k] + F(1e-30))
    if error <= tolerance:
        return True
    run = past[-1] if progress > 0 else F(0)
    momentum, past[-1] = run / (run + F(3)), run + F(1)
    for k in range(len(v)):
        plain = min(weights[k] / max(sums[k], F(1e-30)), F(1e25))
        # (1 + x) / (1 - x) is close to the ratio of the two updates to the power of the momentum, and needs no log.
        x = momentum * min(max((plain - past[k]) / (plain + past[k] + F(1e-30)), F(-0.3)), F(0.3))
        v[k], past[k] = plain * (F(1) + x) / (F(1) - x), plain
    return False


@kernel
def _iterate(
    matrix: np.ndarray, p: np.ndarray, q: np.ndarray, u: np.ndarray, v: np.ndarray, tolerance: float, limit: int
) -> np.ndarray:
    past, sums = np.zeros(len(v) + 1, F), _sweep(matrix, p, v, u)
    for _ in range(limit):
        if _fit_columns(v, sums, q, tolerance, past):
            break
        sums = _sweep(matrix, p, v, u)
    return sums


def sweep(matrix: np.ndarray, weights: np.ndarray, v: np.ndarray, u: np.ndarray) -> np.ndarray:
    """Set u = weights / (matrix @ v), and return u @ matrix."""
    if on_gpu(matrix):
        return cuda.sweep(matrix, weights, v, u)
    return np.sum(over_rows(lambda r: _sweep(matrix[r], weights[r], v, u[r]), len(matrix), matrix.size), axis=0)


def sinkhorn(
    matrix: np.ndarray, source_weights: np.ndarray, target_weights: np.ndarray, tolerance: float, limit: int
) -> tuple[np.ndarray, np.ndarray, float]:
    """Scalings u and v that put diag(u) matrix diag(v) on the marginals, and the error left in the columns' sums.

    The error and the tolerance are shares of the whole mass.
    """
    p, q = source_weights.astype(F), target_weights.astype(F)
    u, v, mass = np.empty_like(p), (q > 0).astype(F), max(float(q.sum()), 1e-30)
    if matrix.size < 2**20 and not on_gpu(matrix):
        sums = _iterate(matrix, p, q, u, v, tolerance * mass, limit)
    else:
        past, sums = np.zeros(len(v) + 1, F), sweep(matrix, p, v, u)
        for _ in range(limit):
            if _fit_columns(v, sums, q, tolerance * mass, past):
                break
            sums = sweep(matrix, p, v, u)
    return u, v, float(abs(v * sums - q).sum()) / mass


@kernel
def _rescale(matrix: np.ndarray, u: np.ndarray, v: np.ndarray, p: np.ndarray, q: np.ndarray) -> float:
    sharpness = 0.0
    for i in range(len(matrix)):
        row, scale, weight, total = matrix[i], u[i], p[i], F(0)
        least = F(NEGLIGIBLE) * weight
        for k in range(len(row)):
            mass = row[k] * v[k] * scale
            mass = mass if mass > least else F(0)
            row[k] = mass
            total += mass * mass / ((q[k] if q[k] < weight else weight) + F(1e-30))
        sharpness += float(total)
    return sharpness


def rescale(
    matrix: np.ndarray, u: np.ndarray, v: np.ndarray, source_weights: np.ndarray, target_weights: np.ndarray
) -> float:
    """Apply the scalings in place. Returns the sum of each entry squared over the most that it could hold."""
    p, q = source_weights.astype(F), target_weights.astype(F)
    if on_gpu(matrix):
        return cuda.rescale(matrix, u, v, p, q, NEGLIGIBLE)
    return sum(over_rows(lambda r: _rescale(matrix[r], u[r], v, p[r], q), len(matrix), matrix.size))


@kernel
def _distances(source: np.ndarray, target: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(source)):
        row = out[i]
        row[:] = 0
        for f in range(len(target)):
            x, y = source[i, f], target[f]
            for k in range(len(row)):
                row[k] += (x - y[k]) * (x - y[k])
        for k in range(len(row)):
            row[k] = np.sqrt(row[k])


def distances(source: np.ndarray, target: np.ndarray, gpu: bool = False) -> np.ndarray:
    """Euclidean distances between the rows of two narrow float32 arrays."""
    if gpu:
        return cuda.distances(source, target)
    out, columns = np.empty((len(source), len(target)), F), np.ascontiguousarray(target.T)
    over_rows(lambda r: _distances(source[r], columns, out[r]), len(out), 2 * out.size)
    return out
