"""Which column of a table holds what. A table that leaves this unclear is refused."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from milsed.errors import MilsedError
from milsed.labels.cells import Row
from milsed.labels.names import split_name

# Headers are compared in lower case, without spaces and punctuation.
HEADERS = {
    "filename": "filename filenames file fname audio audiofile audiofilename clip recording "
    "path filepath beginfile",
    "label": "labels label eventlabel eventlabels tags tag class classes classname category "
    "species annotation commonname",
    "onset": "onset onsets start starts starttime starttimes begin begintime begintimes eventonset",
    "offset": "offset offsets end ends endtime endtimes eventoffset",
    "confidence": "confidence score probability",
    "group": "group",
    "file_onset": "fileoffsets",  # Raven's other times run on from one recording to the next
}
INDEX_HEADER = re.compile(r"|index|id|no|row|unnamed\d*")
TICK_WORDS = {"true": True, "yes": True, "x": True, "false": False, "no": False, "": False}
NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?")
ROWS_BEFORE_HEADER = 20


@dataclass
class Layout:
    """A table's data rows, and the column number of each role in them."""

    rows: Sequence[Row]
    roles: dict[str, int]
    width: int
    header: list[str] | None = None
    class_columns: dict[str, int] = field(default_factory=dict)
    is_audioset: bool = False


def plain(header: str) -> str:
    return re.sub(r"[\W_]", "", header.casefold())


def tick(cell: str) -> bool | None:
    """What a cell in a class's column says, or None if it is neither a yes nor a no."""
    if NUMBER.fullmatch(cell):
        return {0.0: False, 1.0: True}.get(float(cell.replace(",", ".")))
    return TICK_WORDS.get(cell.casefold())


def without_captions(rows: Sequence[Row]) -> Sequence[Row]:
    """Where names have extensions, a lone cell without one is a title or a remark."""
    if not all(split_name(row.cells[0]).suffix for row in rows[:100] if len(row.cells) > 1):
        return rows
    is_any_full = any(len(row.cells) > 1 for row in rows[:100])
    return [r for r in rows if len(r.cells) > 1 or not is_any_full or split_name(r.cells[0]).suffix]


def names_columns(row: Row, columns: Mapping[str, str]) -> bool:
    """Whether this row is a header."""
    found = _candidates(row.cells, columns)
    return len(row.cells) > 1 and bool(found["filename"] or (found["onset"] and found["offset"]))


def _candidates(cells: list[str], columns: Mapping[str, str]) -> dict[str, list[int]]:
    named = {plain(header) for header in columns.values()}
    return {
        role: [
            index
            for index, cell in enumerate(map(plain, cells))
            if (
                cell == plain(columns[role])
                if role in columns
                else cell in usual.split() and cell not in named
            )
        ]
        for role, usual in HEADERS.items()
    }


def layout_from_header(
    source: str, header: Row, rows: Sequence[Row], columns: Mapping[str, str]
) -> Layout:
    found = _candidates(header.cells, columns)
    listed = ", ".join(filter(None, header.cells))
    for role in columns:
        if not found[role]:
            raise MilsedError(f"{source} has no column {columns[role]!r}; it has {listed}")
    # A repeated header is what joining two files leaves behind.
    rows = without_captions([row for row in rows if row.cells != header.cells])
    if found["filename"] and not found["label"] and not (found["onset"] and found["offset"]):
        roles = _one_each(source, header, {role: found[role] for role in ("filename", "group")})
        if classes := _class_columns(source, header, rows, set(roles.values())):
            return Layout(rows, roles, len(header.cells), None, classes)
    roles = _one_each(source, header, found)
    if "label" not in roles:
        raise MilsedError(
            f"{source}: none of its columns ({listed}) is known to hold labels; "
            "name one with --column label=HEADER"
        )
    if ("onset" in roles) != ("offset" in roles):
        raise MilsedError(
            f"{source} needs both an onset and an offset column, or neither; it has {listed}. "
            "Name them with --column onset=HEADER --column offset=HEADER"
        )
    return Layout(rows, roles, len(header.cells), header.cells)


def _one_each(source: str, header: Row, found: dict[str, list[int]]) -> dict[str, int]:
    for role, indexes in found.items():
        if len(indexes) > 1 and role != "confidence":
            first, second = (header.cells[index] for index in indexes[:2])
            raise MilsedError(
                f"{source}: both {first!r} and {second!r} could be the {role}; "
                f"choose with --column {role}=HEADER"
            )
    return {role: indexes[0] for role, indexes in found.items() if indexes}


def _class_columns(
    source: str, header: Row, rows: Sequence[Row], taken: set[int]
) -> dict[str, int]:
    """The columns of 0 and 1, if the table plainly has one per class."""
    classes: dict[str, int] = {}
    may_hold_labels = False
    for index, name in enumerate(header.cells):
        cells = [(row.line, row.cells[index]) for row in rows if any(row.cells[index : index + 1])]
        if index in taken or not cells or INDEX_HEADER.fullmatch(plain(name)):
            continue
        strays = [(line, cell) for line, cell in cells if tick(cell) is None]
        if 2 * len(strays) > len(cells):
            may_hold_labels = True
        elif strays:  # one slip must not make a class vanish
            line, cell = strays[0]
            raise MilsedError(f"{source}, line {line}: {cell!r} under {name!r} is not 0 or 1")
        elif classes.setdefault(name, index) != index:
            raise MilsedError(f"{source}, line {header.line}: two columns are called {name!r}")
    # A single such column beside one of text is more likely a check mark than a class.
    return {} if may_hold_labels and len(classes) == 1 else classes


def layout_without_header(rows: Sequence[Row], delimiter: str) -> Layout | None:
    """Recognise the formats that have no header: DCASE, AudioSet lists and Audacity."""
    rows = without_captions([row for row in rows if not row.cells[0].startswith("# ")])
    first = next((row.cells for row in rows if len(row.cells) > 1), [])
    shape = "".join("n" if NUMBER.fullmatch(cell) else "t" for cell in first)
    is_audio = bool(first and split_name(first[0]).suffix)
    if shape[1:] == "nntt" and first[4].startswith("/"):
        roles = {"filename": 0, "onset": 1, "offset": 2, "label": 3}
        return Layout(rows, roles, 5, is_audioset=True)
    if shape[1:] == "nnt" or (is_audio and len(first) in (3, 4) and "n" in shape[1:3]):
        return Layout(rows, {"filename": 0, "onset": 1, "offset": 2, "label": 3}, 4)
    if shape[:2] == "nn" and len(first) <= 3 and delimiter == "\t":
        rows = [row for row in rows if row.cells[0] != "\\"]  # a label's frequency range
        return Layout(rows, {"onset": 0, "offset": 1, "label": 2}, 3)
    if is_audio and len(first) == 2:
        return Layout(rows, {"filename": 0, "label": 1}, 2)
    return None
