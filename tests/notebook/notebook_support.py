"""Plans made from matrices, and what a picture or a display shows."""

from html.parser import HTMLParser

import numpy as np
from matplotlib.figure import Figure
from scipy.sparse import csr_array

from bigott.plans.items import Items
from bigott.result import DensePlan, SparsePlan

AWKWARD_IDS = np.array(["$x$", r"$\nope$", "<script>1</script>", "_a & b"], dtype=object)


def plan_from(matrix, source_ids=None, target_ids=None, confidence=None):
    matrix = matrix / matrix.sum()
    kind = DensePlan if isinstance(matrix, np.ndarray) else SparsePlan
    return kind(matrix, Items(matrix.sum(axis=1), source_ids), Items(matrix.sum(axis=0), target_ids), confidence)


def plan_of_matching(matching, targets=None):
    rows = np.arange(len(matching))
    return plan_from(csr_array((np.ones(len(rows)), (rows, matching)), shape=(len(rows), targets or len(rows))))


def new_axes():
    return Figure().subplots()


def cells(ax):
    """The values of the first image, after the figure has been drawn without an error."""
    ax.figure.draw_without_rendering()
    return ax.images[0].get_array().filled(0)


class Page(HTMLParser):
    """The tags of some HTML, and the texts of each table row."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.rows = set(), [[]]
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        if tag == "tr":
            self.rows.append([])

    def handle_data(self, data):
        self.rows[-1].append(data)
