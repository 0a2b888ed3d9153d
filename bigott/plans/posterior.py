"""Reading the chances that a plan's items are each other.

The candidates' rows are in the order of their chances. SciPy would sort them by column, in place, for most of its
operations, so only their arrays are used here.
"""

import numpy as np
from scipy.sparse import csr_array

from bigott.plans.ragged import from_rows, row_numbers

SURE = 0.9
"""Summaries and plots call a match sure from this confidence up: at most one in ten of those is wrong."""


def ranked_chances(candidates: csr_array, partners: np.ndarray, confidence: np.ndarray | None) -> csr_array:
    """Each source's candidates, and its partner if they lack it: the likeliest first, and the partner among equals."""
    rows = row_numbers(candidates)
    lacking = partners >= 0
    lacking[rows[candidates.indices == partners[rows]]] = False
    added = np.flatnonzero(lacking)
    rows, columns = np.append(rows, added), np.append(candidates.indices, partners[added])
    chances = np.append(candidates.data, np.zeros(len(added)) if confidence is None else confidence[added])
    order = np.lexsort((columns != partners[rows], -chances, rows))
    return from_rows(rows[order], columns[order], chances[order].astype(float), candidates.shape)


def leading(ranked: csr_array, count: int) -> csr_array:
    """The first `count` entries of each row."""
    rows = row_numbers(ranked)
    kept = np.arange(len(rows)) - ranked.indptr[rows] < count
    return from_rows(rows[kept], ranked.indices[kept], ranked.data[kept], ranked.shape)


def sure_text(confidence: np.ndarray) -> str:
    return f"{SURE} or more for {np.sum(confidence >= SURE):,} of {len(confidence):,} sources"
