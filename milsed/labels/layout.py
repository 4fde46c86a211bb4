"""Where a table starts, and which column holds what. One that leaves this unclear is refused."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from milsed.core.errors import MilsedError
from milsed.labels.cells import NotLabels, Row, shape
from milsed.labels.labels import EVENT_COLUMNS

_UNIT = "(in)?(m?s|m?secs?|(milli)?seconds)?"
# Headers are compared in lower case, without spaces and punctuation.
HEADERS = {
    "filename": "filenames?|file|fname|audio|audiofile(name)?|clip|recording|(file|audio)?path"
    "|begin(file|path)|infile|segmentid",
    "label": "(event)?labels?|tags?|class|classes|classname|category|species|annotation|commonname",
    "onset": f"(event)?(onset|start|begin)(time)?{_UNIT}",
    "offset": f"(event)?(offset|end|stop)(time)?{_UNIT}",
    "duration": f"(event)?(duration|dur|length|deltatime){_UNIT}",
    "confidence": "confidence|score|probability",
    "group": "group",
    "correct": "(is)?correct(yn|yesno)?|verdict",
    "corrected_label": "corrected|correct(ed)?(event)?(label|class|species)",
    "file_onset": "fileoffsets",  # Raven's other times run on from one recording to the next
}
NOTES_HEADER = re.compile("notes?|comments?|remarks?")
OWN_HEADERS = [EVENT_COLUMNS, [*EVENT_COLUMNS, "confidence"], ["filename", "labels"]]
ROWS_BEFORE_HEADER = 20


def plain(header: str) -> str:
    return re.sub(r"[\W_]", "", header.casefold())


@dataclass
class Table:
    """The rows of data, below any titles and header.

    Attributes
    ----------
    header
        Empty in the formats that have none.
    columns
        The headers that the user gave for roles. They may be meant for another table.
    """

    source: str
    header: list[str]
    rows: Sequence[Row]
    delimiter: str
    columns: Mapping[str, str]

    @cached_property
    def candidates(self) -> dict[str, list[int]]:
        return _candidates(self.header, self.columns)

    @property
    def has_times(self) -> bool:
        return _has_times(self.candidates)

    @property
    def opening(self) -> str:
        """The `shape` of the first row that has several cells."""
        return shape(next((row.cells for row in self.rows if len(row.cells) > 1), []))

    def find(self, header: str) -> int | None:
        return next((at for at, own in enumerate(self.header) if plain(own) == plain(header)), None)

    def filled(self, column: int) -> list[tuple[int, str]]:
        """The line and text of each cell of a column that holds any."""
        rows = (row for row in self.rows if column < len(row.cells))
        return [(row.line, row.cells[column]) for row in rows if row.cells[column]]

    def roles(self, *wanted: str, **preferred: int | None) -> dict[str, int]:
        """The column of each wanted role that has one. A preferred column settles a doubt."""
        roles = {}
        for role in wanted:
            found = self.candidates[role]
            if len(found) > 1:
                found = [column for column in found if self.filled(column)] or found[:1]
            found = [column for column in found if column == preferred.get(role)] or found
            if len(found) > 1 and role not in ("confidence", "duration"):
                first, second = (self.header[column] for column in found[:2])
                raise self.lacks(role) or MilsedError(
                    f"{self.source}: both {first!r} and {second!r} could be the {role}; "
                    f"choose with --column {role}=HEADER"
                )
            if found:
                roles[role] = found[0]
        return roles

    def lacks(self, role: str) -> MilsedError | None:
        """The error to give if the user named a column for this role, and it is not here."""
        if role in self.columns and self.find(self.columns[role]) is None:
            return NotLabels(
                f"{self.source} has no column {self.columns[role]!r}; it has {self.listed}"
            )
        return None

    def no_labels(self) -> MilsedError:
        return self.lacks("label") or NotLabels(
            f"{self.source}: none of its columns ({self.listed}) is known to hold labels; "
            "name one with --column label=HEADER"
        )

    @property
    def listed(self) -> str:
        return ", ".join(" ".join(header.split()) for header in self.header if header)


class _Start(NamedTuple):
    roles: int
    width: int
    header_at: int | None


def find_table(
    source: str, split: Callable[[str], Iterable[Row]], delimiters: str, columns: Mapping[str, str]
) -> Table | None:
    """`split` gives the rows at a delimiter; the one under which most is recognised wins."""
    starts = {}
    for delimiter in delimiters:
        if start := _start(list(islice(split(delimiter), ROWS_BEFORE_HEADER)), columns):
            starts[delimiter] = start
    if not starts:
        # Files without events may come first, for longer than any title.
        for delimiter in delimiters:
            full = (row for row in split(delimiter) if len(row.cells) > 1)
            if start := _start(list(islice(full, 1)), columns):
                starts[delimiter] = start
        starts = {each: start for each, start in starts.items() if start.header_at is None}
    if not starts:
        return None
    delimiter = max(starts, key=lambda each: starts[each][:2])
    rows, at = list(split(delimiter)), starts[delimiter].header_at
    header, rows = ([], rows) if at is None else (rows[at].cells, rows[at + 1 :])
    # A repeated header is what joining two files leaves behind.
    rows = [row for row in rows if not _is_comment(row) and not _repeats(row, header)]
    return Table(source, header, rows, delimiter, columns)


def _start(top: list[Row], columns: Mapping[str, str]) -> _Start | None:
    best, is_first = None, True
    for at, row in enumerate(top):
        if len(row.cells) < 2:
            continue
        found = _candidates(row.cells, columns)
        if _is_data(row) and not any(0 in each for each in found.values()):
            return best or (_Start(1, len(row.cells), None) if is_first else None)
        if found["filename"] or _has_times(found):
            start = _Start(sum(map(bool, found.values())), len(row.cells), at)
            best = start if best is None or start.roles > best.roles else best
        # A row with a number in it is more likely data with a slip than an unknown header.
        is_first = is_first and (_is_comment(row) or "n" in shape(row.cells[:2]))
    return best


def _is_data(row: Row) -> bool:
    kinds = shape(row.cells[:3])
    return bool(row.cells[0]) and (kinds[0] == "f" or "nn" in kinds) and not _is_comment(row)


def _is_comment(row: Row) -> bool:
    return row.cells[0].startswith("# ") and shape(row.cells[:1]) != "f"


def _repeats(row: Row, header: list[str]) -> bool:
    return row.cells[1:] == header[1:] and [row.cells[0].lstrip("\ufeff")] == header[:1]


def _has_times(found: Mapping[str, list[int]]) -> bool:
    return sum(bool(found[role]) for role in ("onset", "offset", "duration")) > 1


def _candidates(header: list[str], columns: Mapping[str, str]) -> dict[str, list[int]]:
    cells = [plain(cell) for cell in header]
    named = {role: plain(name) for role, name in columns.items() if plain(name) in cells}
    if header in OWN_HEADERS:  # what means the onset in the reference can't change it here
        named = {}
    taken = {name for role, name in named.items() if role != "file_onset"}
    return {
        role: [
            at
            for at, cell in enumerate(cells)
            if (cell == named[role] if role in named else cell not in taken)
            and (role in named or re.fullmatch(usual, cell))
        ]
        for role, usual in HEADERS.items()
    }
