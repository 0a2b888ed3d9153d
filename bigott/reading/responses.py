"""What the response to a triplet question means."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from bigott.errors import DataError
from bigott.reading.options import option

TIES = "ties, which add nothing"
SELF_COMPARISONS = "self-comparisons (an item against itself), which add nothing"
ANCHOR_AS_OPTION = "answers whose anchor is also an option, kept"


class Responses:
    """Turns responses, given in any number of parts, into votes for the first option less votes for the second."""

    def __init__(self, coding: str | None) -> None:
        self._coding = coding
        self._lowest, self._highest = np.inf, -np.inf

    def votes(self, responses: np.ndarray, refuse: Callable[[np.ndarray, str], None]) -> np.ndarray:
        if self._coding == "boolean":
            refuse((responses != 0) & (responses != 1), "is not 0 or 1, as a boolean response must be")
        if self._coding == "boolean" or responses.dtype == bool:
            return np.where(responses, np.float32(1), np.float32(-1))
        self._lowest, self._highest = min(self._lowest, responses.min()), max(self._highest, responses.max())
        return responses

    def check(self) -> None:
        """Without a negative among them, numbers do not show how the second option is written."""
        if self._coding is None and 0 <= self._lowest < np.inf and (self._lowest, self._highest) != (1, 1):
            raise DataError(
                f"The responses run from {self._lowest:g} to {self._highest:g}, which can be read in more than one "
                f"way. Give {option('coding', 'boolean')} if 1 picks the first option and 0 the second, or "
                f"{option('coding', 'signed')} if they count votes for the first and 0 is undecided. "
                "A column that holds the chosen item's id takes the role choice."
            )


def tally(
    tallies: Counter[str], anchor: np.ndarray, first: np.ndarray, second: np.ndarray, votes: np.ndarray
) -> np.ndarray:
    """Count the answers that get special treatment, and return which answers add something."""
    distinct, decided = first != second, votes != 0
    kept = distinct & decided
    tallies[TIES] += int(np.count_nonzero(distinct & ~decided))
    tallies[SELF_COMPARISONS] += int(np.count_nonzero(~distinct))
    if count := int(np.count_nonzero(kept & ((anchor == first) | (anchor == second)))):
        tallies[ANCHOR_AS_OPTION] += count
    return kept
