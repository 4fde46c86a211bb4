"""A table with a row for each file, and a column of 0, 1 and ? for each class."""

import re
from collections.abc import Mapping

from milsed.core.errors import MilsedError
from milsed.core.spans import Span, State
from milsed.labels.labels import MAX_CLASSES, Labels
from milsed.labels.layout import NOTES_HEADER, Table, plain
from milsed.labels.rows import Cells, cells_of, with_groups
from milsed.labels.source import Source
from milsed.labels.values import tick

NO_HEADER = re.compile(r"|Unnamed: ?\d+|#")
INDEX_HEADER = re.compile("index|idx|id|no|nr|row|unnamed")


def recognises(source: Source) -> bool:
    found = source.table.candidates
    return bool(found["filename"]) and not found["label"]


def read(source: Source) -> Labels:
    table = source.table
    roles = table.roles("filename", "group")
    rows = cells_of(table, roles)
    return ticked_tags(rows, find_classes(table, roles, rows))


def ticked_tags(rows: list[Cells], classes: Mapping[str, int]) -> Labels:
    labels = Labels()
    doubts: dict[str, list[str]] = {}
    for row in rows:
        labels.tags.setdefault(row.name(), set()).update(ticked(row, classes, State.SOMEWHERE))
        doubts.setdefault(row.name(), []).extend(ticked(row, classes, State.UNKNOWN))
    for name, doubted in doubts.items():
        if unknown := sorted(set(doubted) - labels.tags[name]):
            labels.spans[name] = [Span(State.UNKNOWN, label) for label in unknown]
    return with_groups(labels, rows)


def ticked(row: Cells, classes: Mapping[str, int], state: State) -> list[str]:
    return [label for label, column in classes.items() if tick(row.at(column)) == state]


def find_classes(table: Table, roles: Mapping[str, int], rows: list[Cells]) -> dict[str, int]:
    """The column of each class. Raises unless the table plainly has such columns."""
    classes: dict[str, int] = {}
    may_hold_labels = False
    for column, name in enumerate(table.header):
        filled = [row for row in rows if row.at(column)]
        if column in roles.values() or not filled or NO_HEADER.fullmatch(name):
            continue
        strays = [row for row in filled if tick(row.at(column)) is None]
        may_be_index = INDEX_HEADER.fullmatch(plain(name))
        # Two rows numbered 0 and 1 differ from a class only by where their column stands.
        cells = [row.at(column) for row in rows]
        counts_up = cells in (["0"], ["1"], ["0", "1"]) and column < roles.get("filename", 1)
        if may_be_index and (counts_up or (strays and len(set(cells)) == len(cells))):
            continue
        if 2 * len(strays) > len(filled):
            may_hold_labels |= not (may_be_index or NOTES_HEADER.fullmatch(plain(name)))
        elif strays:  # one slip must not make a class vanish
            raise strays[0].error(f"{strays[0].at(column)!r} under {name!r} is not 0, 1 or ?")
        elif classes.setdefault(name, column) != column:
            raise MilsedError(f"{table.source}: two columns are called {name!r}")
        if len(classes) > MAX_CLASSES:
            raise MilsedError(f"{table.source} has more than {MAX_CLASSES:,} classes")
    # A single such column beside one of text is more likely a check mark than a class.
    if len(classes) <= may_hold_labels:
        raise table.no_labels()
    return classes
