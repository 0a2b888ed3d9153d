"""Limited-memory BFGS in float32, with a diagonal first guess of the curvature.

SciPy's L-BFGS-B, in float64, adds 5 to 13% to an alignment and takes 3.6 times the memory.
"""

from collections import deque
from collections.abc import Callable

import numpy as np

Function = Callable[[np.ndarray], tuple[float, np.ndarray]]

REMEMBERED = 6
_SHORTENINGS = 8


def minimise(function: Function, point: np.ndarray, scales: np.ndarray, steps: int, tolerance: float) -> np.ndarray:
    """Descend until three steps in a row gain less than `tolerance` together. `scales` guess inverse curvatures."""
    pairs: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=REMEMBERED)
    value, gradient = function(point)
    values = [value]
    for _ in range(steps):
        step = _direction(gradient, scales, pairs)
        for _ in range(_SHORTENINGS):
            value, next_gradient = function(point + step)
            if value <= values[-1] + 1e-4 * float(np.vdot(gradient, step)):
                break
            step *= 0.3
        else:
            break
        change = next_gradient - gradient
        if (curvature := float(np.vdot(change, step))) > 1e-12:
            pairs.append((step, change, curvature))
        point, gradient = point + step, next_gradient
        values.append(value)
        if len(values) > 6 and values[-4] - value < tolerance:
            break
    return point


def _direction(
    gradient: np.ndarray, scales: np.ndarray, pairs: deque[tuple[np.ndarray, np.ndarray, float]]
) -> np.ndarray:
    direction, shares = -gradient, []
    for step, change, curvature in reversed(pairs):
        shares.append(float(np.vdot(step, direction)) / curvature)
        direction -= shares[-1] * change
    direction *= scales
    if pairs:
        _, change, curvature = pairs[-1]
        direction *= curvature / float(np.vdot(change, change * scales))
    for (step, change, curvature), share in zip(pairs, reversed(shares), strict=True):
        direction += (share - float(np.vdot(change, direction)) / curvature) * step
    return direction
