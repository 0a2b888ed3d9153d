"""What a sweep needs to know of the beliefs before it."""

import numpy as np

from bigott.kernels.images import Premises
from bigott.kernels.sweep import ALIKE_LINKS, CLOSED, HITS
from bigott.matching.chances import Chances
from bigott.matching.network import Network
from bigott.matching.survival import survival

F = np.float32

_LEAST_FREE = 0.02
"""A target that seems taken is still found with this chance, since what took it may be wrong."""


def premises(
    network: Network, believed: Chances, known: np.ndarray, weights: np.ndarray
) -> tuple[Premises, np.ndarray]:
    """Also, for each source, about the share of their evidence that its links are good for."""
    (columns, chances), (source, target) = believed, (graph.links for graph in network.graphs)
    paired = np.minimum(chances.sum(1), 1)
    taken = np.minimum(np.bincount(columns.ravel() + 1, chances.ravel(), network.shape[1] + 1)[1:], 1).astype(F)
    model = survival(network.graphs, believed.likely)
    free = np.where(network.groups[1] >= 0, np.log(np.maximum(1 - taken, F(_LEAST_FREE))), CLOSED)
    free[known[known >= 0]] = CLOSED
    shares = (1 + 2 * source.summed(paired[source.ends]) / F(ALIKE_LINKS)) ** F(-0.5)
    heed = max(weights[HITS], F(0)) * shares * (known < 0)
    # A miss costs both sides alike, however much sparser one of them is.
    lasting = 1 - np.sqrt((1 - model.lasting[0]) * F(1 - model.shares[1]))
    ends = taken[target.ends]
    misses, seen = target.summed(np.log1p(-model.lasting[1][target.kinds] * ends)), target.summed(ends)
    return Premises(columns, chances, paired, heed, model.table, lasting, free, misses, seen, weights), shares
