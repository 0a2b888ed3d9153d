"""The entropic plan for given costs: one mirror step from the product of the weights, annealed where it is long."""

from typing import NamedTuple

import numpy as np

from bigott.kernels.placement import batch_cells, namespace, placed
from bigott.kernels.sinkhorn import LOWEST_LOGIT
from bigott.methods.transport.mirror import from_product
from bigott.plans.base import Plan
from bigott.plans.exact import ExactCosts
from bigott.plans.polytope import Polytope

F = np.float32
_REACH = -LOWEST_LOGIT / 2
"""While the logarithms of the scalings differ by less, entries that were held at the lowest logit stay negligible."""
_HEATING, _COOLING = 16.0, 2.0
"""Factors on the temperature: while one is sought that the prices suit, and on the way back."""
_BARRED = np.finfo(float).max
_BAND = 2**16
"""Cells that stay in the cache."""


class Entropic(NamedTuple):
    plan: Plan
    prices: np.ndarray
    """What is added to each column's costs. With them, the plan needs no scaling but that of its rows."""
    sharpness: float
    trusted: bool
    """Whether the prices that it began with were close enough for the lowest logit to have no effect."""


def entropic_plan(polytope: Polytope, costs: ExactCosts, temperature: float, prices: np.ndarray, gpu: bool) -> Entropic:
    """The balanced plan T with the least <costs, T> + temperature * <log T, T>, from a guess at its `prices`."""
    if polytope.forbidden is not None:
        costs += ExactCosts(costs.shape, entries=polytope.forbidden * np.inf)
    heat = temperature
    while not (found := _at(polytope, costs, heat, prices, gpu)).trusted:
        heat *= _HEATING
        del found  # The budget has room for one new plan.
    while heat > temperature:
        heat, prices = heat / _COOLING, found.prices
        del found
        found = _at(polytope, costs, heat, prices, gpu)
    return found


def _at(polytope: Polytope, costs: ExactCosts, temperature: float, prices: np.ndarray, gpu: bool) -> Entropic:
    wanted = polytope.free[1] > 0
    logits, floored = _logits(costs, np.where(wanted, prices, np.inf), temperature, gpu)
    plan, scalings, sharpness = from_product(polytope, logits)
    if not wanted.any():
        return Entropic(plan, prices, sharpness, True)
    prices = prices - temperature * scalings.astype(float)
    prices = np.where(wanted, prices - np.median(prices[wanted]), 0.0)
    return Entropic(plan, prices, sharpness, bool(not floored or np.ptp(scalings[wanted]) < _REACH))


def _logits(costs: ExactCosts, prices: np.ndarray, temperature: float, gpu: bool) -> tuple[np.ndarray, bool]:
    """Also whether an allowed pair is out of reach. Prices and rows' least costs come off before any rounding."""
    logits, prices, floored = namespace(gpu).empty(costs.shape, F), placed(prices, gpu), False
    for rows in bands(costs.shape, gpu):
        with np.errstate(over="ignore"):
            gains = -np.minimum(placed(costs.band(rows), gpu) + prices, _BARRED)
            band = (gains - gains.max(1)[:, None]) / temperature
        floored = floored or not ((band > -_REACH) | (gains == -_BARRED)).all()
        # Columns differ in weight, so the mirror step's own floor has to come later than this one.
        logits[rows] = np.maximum(band, 4 * LOWEST_LOGIT)
    return logits, floored


def bands(shape: tuple[int, int], gpu: bool) -> list[slice]:
    height = max(1, batch_cells(gpu, _BAND) // shape[1])
    return [slice(start, start + height) for start in range(0, shape[0], height)]
