"""Equation 4 and its gradient by enumeration. Nothing here imports bigott."""

import itertools

import numpy as np

LOSSES = {
    "square": lambda x, y: (x - y) ** 2,
    "absolute": lambda x, y: np.abs(x - y),
    "kl": lambda x, y: x * np.log(np.where(x > 0, x / y, 1.0)) - x + y,
}


def _pair_losses(source, target, axes, loss):
    """The loss of every two cells, with the source's axes and then the target's; features are summed."""
    function = LOSSES.get(loss, loss)
    if not axes.endswith(":"):
        source, target = source[..., None], target[..., None]
    x = source.reshape(source.shape[:-1] + (1,) * (target.ndim - 1) + source.shape[-1:])
    return function(*np.broadcast_arrays(x, target)).sum(-1)


def _contract(losses, plans, axes, skip=None):
    order, operands = len(axes), []
    for axis, name in enumerate(axes):
        if axis != skip:
            operands += [plans[name], [axis, order + axis]]
    return np.einsum(losses, list(range(2 * order)), *operands, [] if skip is None else [skip, order + skip])


def objective(source, target, plans, axes, loss="square"):
    return float(_contract(_pair_losses(source, target, axes, loss), plans, axes.removesuffix(":")))


def gradient(source, target, plans, axes, name, loss="square"):
    losses, axes = _pair_losses(source, target, axes, loss), axes.removesuffix(":")
    return sum(_contract(losses, plans, axes, axis) for axis, letter in enumerate(axes) if letter == name)


def centred(matrix):
    """Without the row and column terms, which no plan with fixed marginals can change."""
    matrix = matrix - matrix.mean(0)
    return matrix - matrix.mean(1, keepdims=True)


def best_permutation(source, target, axes, loss="square"):
    """The least objective over all one-to-one matchings, for a pattern with one plan."""
    n = len(source)
    plans = ({axes[0]: np.eye(n)[list(order)] / n} for order in itertools.permutations(range(n)))
    return min(objective(source, target, plan, axes, loss) for plan in plans)
