"""Kinds whose rows are answers about similarity. All become antisymmetric tensors of triplets."""

import itertools
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bigott.errors import DataError
from bigott.reading.cells import Cells, flags, is_text
from bigott.reading.columns import Choice, Roles, unclear
from bigott.reading.external_sort import Layout
from bigott.reading.header import plain
from bigott.reading.options import MAX_CHOICES, Options, option
from bigott.reading.reader import Batch, Entries, Reader
from bigott.reading.responses import Responses, tally
from bigott.reading.summary import Summary
from bigott.reading.tables import Table

_WORDS = {"true": True, "yes": True, "false": False, "no": False}
_NEUTRAL_NAMES = ("first", "left", "a", "option1", "optiona")
_NOT_A_RESPONSE = (
    f"is not a response (true, false or a number). Say which column is which with {option('columns')}; "
    "one that holds the chosen item's id takes the role choice"
)


class Comparisons(Reader):
    antisymmetric = True

    @property
    def axes(self) -> str:
        return "aaa"

    def counts(self, cells: Cells) -> np.ndarray:
        counts = self.numbers(cells)
        cells.refuse(counts < 0, "is negative, and so not a number of votes")
        return counts

    def weights(self, batch: Batch) -> np.ndarray:
        return self.counts(batch["count"][0]) if "count" in batch else self.amounts(batch, "count")

    def chosen(self, cells: Cells, options: np.ndarray) -> np.ndarray:
        """For each row, which of its options a column of ids names."""
        matches = options == self.codes("a", cells)
        cells.refuse(~matches.any(axis=0), "is not the id of one of the row's options")
        return matches.argmax(axis=0)

    def answers(self, indices: np.ndarray, votes: np.ndarray) -> Entries:
        anchor, first, second = indices
        kept = tally(self.summary.tallies, anchor, first, second, votes)
        return (indices, votes) if kept.all() else (np.compress(kept, indices, axis=1), votes[kept])


class Triplets(Comparisons):
    kind = "triplets"
    roles = Roles(
        ("anchor", "closer", "farther"), ("response", "choice", "closer_votes", "farther_votes", "count"), "response"
    )
    takes = ("coding", "decimal")

    def __init__(self, options: Options, budget: int, summary: Summary) -> None:
        super().__init__(options, budget, summary)
        self._responses = Responses(options.coding)

    def choose(self, table: Table) -> Choice:
        choice = super().choose(table)
        answer = [role for role, _ in choice[3:] if role != "count"]
        if answer not in ([], ["response"], ["choice"], ["closer_votes", "farther_votes"]):
            raise DataError(
                f"{table.name} gives the answer as {' and '.join(answer)}. With {option('columns')}, pick response, "
                "or choice, or both of closer_votes and farther_votes."
            )
        # "left" and "right" do not say which was chosen, so one of the other columns must.
        neutral = table.names and plain(table.names[choice[1][1]]) in _NEUTRAL_NAMES
        if neutral and not answer and self.request is None and sum(map(bool, table.names or ())) > len(choice):
            raise unclear(table, self.roles)
        if self.options.coding and answer != ["response"]:
            raise DataError(f"{option('coding')} was given, but no column of {table.name} has the role response.")
        return choice

    def _response(self, cells: Cells) -> np.ndarray:
        array = cells.filled()
        if is_text(array) and array[0].as_py().lower() in _WORDS:
            words = pc.index_in(pc.utf8_lower(array), pa.array(list(_WORDS), array.type))
            cells.refuse(flags(words.is_null()), "is not true or false, as the responses before it are")
            array = pa.array(_WORDS.values()).take(words)
        responses = flags(array) if pa.types.is_boolean(array.type) else self.numbers(cells, _NOT_A_RESPONSE)
        return self._responses.votes(responses, cells.refuse)

    def _votes(self, batch: Batch, indices: np.ndarray) -> np.ndarray | int:
        if "response" in batch:
            return self._response(batch["response"][0])
        if "choice" in batch:
            return 1 - 2 * self.chosen(batch["choice"][0], indices[1:])
        if "closer_votes" in batch:
            return self.counts(batch["closer_votes"][0]) - self.counts(batch["farther_votes"][0])
        return 1

    def entries(self, table: Table, choice: Choice) -> Iterator[Entries]:
        for batch in self.batches(table, choice):
            indices = np.stack([self.codes("a", batch[role][0]) for role in self.roles.required])
            yield self.answers(indices, self._votes(batch, indices) * self.weights(batch))

    def layout(self) -> Layout:
        self._responses.check()
        return super().layout()


class OddOneOut(Comparisons):
    """Each two of the other items are closer to one another than to the odd one."""

    kind = "odd-one-out"
    roles = Roles(optional=("choice", "count"), repeated="item")
    takes = ("decimal",)
    _chosen_names: tuple[str, ...] = ("odd", "oddoneout", "oddone", "outlier")
    _sign = 1

    def _with_named_answer(self, table: Table, choice: Choice) -> Choice:
        """A column named for the answer is one of the items, unless it repeats one of them."""
        items = [place for role, place in choice if role == "item"]
        named = [place for place in items if table.names and plain(table.names[place]) in self._chosen_names]
        if not named or "choice" in dict(choice):
            return choice
        others = [("item", place) for place in items if place != named[0]]
        rows = zip(table.sample(named[0]), *(table.sample(place) for _, place in others), strict=False)
        repeats = len(others) > 2 and all(answer in rest for answer, *rest in rows)
        answered = [*others, ("choice", named[0])] if repeats else [("item", named[0]), *others]
        return answered + choice[len(items) :]

    def choose(self, table: Table) -> Choice:
        choice = super().choose(table)
        if self.request is None:
            choice = self._with_named_answer(table, choice)
        items = sum(role == "item" for role, _ in choice)
        if items > MAX_CHOICES:
            raise DataError(f"{table.name} has {items} items in a question. The limit is {MAX_CHOICES}.")
        # A fourth column may be an item, the answer or something else.
        if items < 3 or (items > 3 and self.request is None):
            raise unclear(table, self.roles)
        return choice

    def entries(self, table: Table, choice: Choice) -> Iterator[Entries]:
        for batch in self.batches(table, choice):
            items = np.stack([self.codes("a", cells) for cells in batch["item"]])
            if "choice" in batch:
                places, rows = self.chosen(batch["choice"][0], items), np.arange(items.shape[1])
                items[places, rows], items[0] = items[0].copy(), items[places, rows]
            votes = self._sign * self.weights(batch)
            for one, other in itertools.permutations(range(1, len(items)), 2):
                yield self.answers(items[[one, other, 0]], votes)


class MostCentral(OddOneOut):
    """Each of the other items is closer to the central one than to any of the rest."""

    kind = "most-central"
    _chosen_names = ("central", "mostcentral", "centre", "center")
    _sign = -1
