"""Users' labels, such as classes or clusters, as numbered groups."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bigott.errors import ProblemError
from bigott.plans.items import Items
from bigott.plotting.canvas import literal


class Groups(NamedTuple):
    codes: np.ndarray
    """The group of each item, in the sorted order of the labels. Items without a label form the last."""
    names: list[str]
    labelled: int
    """How many of the groups have a label."""

    @classmethod
    def of(cls, labels: Any, items: Items, what: str) -> Groups:
        """From a sequence by position, or a dict or Series by id."""
        arranged = items.arrange(labels, what, missing=None)
        try:
            codes, classes = pd.factorize(arranged, sort=True)
        except TypeError as error:
            raise ProblemError(f"The {what} must be numbers or text ({error}).") from error
        names = [literal(name) for name in classes] + ["no label"] * bool((codes < 0).any())
        return cls(np.where(codes < 0, len(classes), codes), names, len(classes))
