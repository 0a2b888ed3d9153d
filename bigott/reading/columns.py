"""Which column plays which role."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bigott.errors import DataError
from bigott.reading.header import Names, plain
from bigott.reading.options import Column, Columns, option
from bigott.reading.tables import Table

Request = list[tuple[str | None, Column]]
"""The columns that the user named, each with its role if that was given."""
Choice = list[tuple[str, int]]

_ALIASES = {
    "anchor": "head reference ref query target",
    "closer": "near nearer close closest similar positive pos first left a b1 option1 optiona",
    "farther": "far further farthest dissimilar negative neg loser second right b option2 optionb",
    "response": "answer",
    "choice": "chosen winner selected",
    "count": "counts weight frequency",
    "closer_votes": "votescloser firstvotes votesfirst leftvotes votesleft votesa avotes votes1",
    "farther_votes": "votesfarther secondvotes votessecond rightvotes votesright votesb bvotes votes2",
    "source": "src from head sender subject node1 fromnodeid sourceid",
    "target": "dst dest destination to tail receiver recipient object node2 tonodeid targetid",
    "weight": "weights value count w",
    "layer": "layerid relation predicate",
    "time": "timestamp date datetime",
    "user": "userid customer customerid",
    "item": "itemid movie movieid product productid",
    "rating": "score stars value",
    "value": "values val weight count",
}
_RANGE = re.compile(r"(\d{1,6})-(\d{1,6})")


@dataclass(frozen=True)
class Roles:
    """The columns that a kind takes."""

    required: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    extra: str | None = None
    """The optional role of one more column that has no telling name."""
    repeated: str | None = None
    """The role of any number of columns."""

    def by_name(self) -> dict[str, str]:
        roles = (*self.required, *self.optional)
        return {plain(name): role for role in roles for name in (role, *_ALIASES.get(role, "").split())}

    def names(self, request: Request | None) -> Names:
        return Names(self.by_name(), [plain(column) for _, column in request or () if isinstance(column, str)])

    def __str__(self) -> str:
        needed = ", ".join([*self.required, *([f"{self.repeated}, ..."] if self.repeated else [])])
        return needed + (f" and optionally {', '.join(self.optional)}" if self.optional else "")


def _parse_text(text: str) -> Request:
    request: Request = []
    for part in text.split(","):
        role, _, column = (piece.strip() for piece in part.rpartition("="))
        span = _RANGE.fullmatch(column)
        columns = range(int(span[1]), int(span[2]) + 1) if span else [int(column) if column.isdecimal() else column]
        request += [(role or None, each) for each in columns]
    return request


def parse_columns(columns: Columns | None) -> Request | None:
    """A list, a mapping from roles, or text such as "1,2,layer=0"."""
    if columns is None or isinstance(columns, str):
        return None if columns is None else _parse_text(columns)
    pairs = columns.items() if isinstance(columns, Mapping) else [(None, columns)]
    return [(role, column) for role, some in pairs for column in ([some] if np.isscalar(some) else some)]  # type: ignore[misc]


def _describe(table: Table) -> str:
    names = f"({', '.join(table.names)[:200]})" if table.names else "and no header"
    return f"{table.width} column{'s' * (table.width != 1)} {names}"


def _position(table: Table, column: Column) -> int:
    if isinstance(column, str):
        names = table.names or []
        found = [place for place, name in enumerate(names) if name == column]
        found = found or [place for place, name in enumerate(names) if plain(name) == plain(column)]
    else:
        found = [column] if column in range(table.width) else []
    if len(found) != 1:
        fault = "more than one column" if found else "no column"
        raise DataError(f"{table.name} has {fault} {column!r}. It has {_describe(table)}; positions count from 0.")
    return int(found[0])


def unclear(table: Table, roles: Roles) -> DataError:
    return DataError(
        f"{table.name} has {_describe(table)}, and this kind takes {roles}. Say which is which with "
        f"{option('columns')}: names or positions from 0, in that order or each as role=column."
    )


def _told_by_name(table: Table, roles: Roles, free: Sequence[int], among: Sequence[str]) -> Choice:
    by_name = roles.by_name()
    named = [(by_name.get(plain(table.names[place])), place) for place in free] if table.names else []
    return [(role, place) for role, place in named if role is not None and role in among]


def _fill(table: Table, roles: Roles, choice: Choice, free: list[int]) -> Choice:
    """Give the columns in `free` the roles that are left, in order."""
    missing = [role for role in roles.required if role not in dict(choice)]
    choice, free = choice + list(zip(missing, free, strict=False)), free[len(missing) :]
    choice += _told_by_name(table, roles, free, [role for role in roles.optional if role not in dict(choice)])
    rest = [place for place in free if place not in {taken for _, taken in choice}]
    if rest and roles.repeated is None and roles.extra is None:
        raise unclear(table, roles)
    return choice + [(roles.repeated or str(roles.extra), place) for place in rest]


def _default(table: Table, roles: Roles) -> Choice:
    # An unnamed first column is the index that pandas or R wrote.
    free = list(range(1 if table.names and not table.names[0] else 0, table.width))
    choice = _told_by_name(table, roles, free, (*roles.required, *roles.optional))
    missing = sum(role not in dict(choice) for role in roles.required)
    if len(free) - len(choice) < missing:
        # Beside a loser, the winner is an option and not a second mention of one.
        choice = [("closer" if role == "choice" else role, place) for role, place in choice]
    if roles.required and set(roles.required) <= set(dict(choice)):
        return choice
    choice = _fill(table, roles, choice, [place for place in free if place not in {taken for _, taken in choice}])
    places = [place for required in roles.required for role, place in choice if role == required]
    if places != sorted(places):  # The named columns show that the order is not the usual one.
        raise unclear(table, roles)
    return choice


def choose_columns(table: Table, roles: Roles, request: Request | None) -> Choice:
    """The role and position of each column to read: as asked, else by name, else in order."""
    if request is None:
        choice = _default(table, roles)
    else:
        choice = [(role, _position(table, column)) for role, column in request if role]
        if unknown := {role for role, _ in choice} - {*roles.required, *roles.optional, roles.repeated}:
            raise DataError(f"There is no role {min(unknown)!r} for a column. This kind takes {roles}.")
        choice = _fill(table, roles, choice, [_position(table, column) for role, column in request if not role])
    single = [role for role, _ in choice if role != roles.repeated]
    complete = {*roles.required, roles.repeated} - {None} <= set(dict(choice))
    if not complete or len(set(single)) < len(single) or len({place for _, place in choice}) < len(choice):
        raise unclear(table, roles)
    rank = [*roles.required, roles.repeated, *roles.optional]
    return sorted(choice, key=lambda pair: rank.index(pair[0]))
