"""A table of events just as `milsed detect` writes it, which may have millions of rows.

It is read in one pass. Anything that a person or another tool might have put in it sends the
whole table to `event_table`, so the result and the errors are always that module's.
"""

import csv
import re
from functools import cache

from milsed.labels.cells import shape, unescape_formula
from milsed.labels.formats import event_table
from milsed.labels.formats.dcase import PLACE_IN_VIDEO
from milsed.labels.labels import CLOCK_COLUMN, MAX_SECONDS, Event, Labels
from milsed.labels.names import split_name
from milsed.labels.source import Source
from milsed.labels.values import split_tags

HEADER = re.compile(
    rf"filename([\t,])onset\1offset\1event_label(\1confidence)?(\1{CLOCK_COLUMN})?\n"
)
LINE = re.compile(r"[^\n]+")


def recognises(source: Source) -> bool:
    is_table = source.suffix in (".csv", ".tsv", ".txt", "")
    return is_table and not source.columns and bool(HEADER.match(source.text))


def read(source: Source) -> Labels:
    try:
        return _read_plain(source)
    except ValueError, csv.Error:
        return event_table.read(source)


def _read_plain(source: Source) -> Labels:
    """Raises ValueError for whatever is not plain."""
    header = HEADER.match(source.text)
    assert header
    lines = (line[0] + "\n" for line in LINE.finditer(source.text))
    rows = csv.reader(lines, delimiter=header[1], strict=True)
    width, has_confidence = len(next(rows)), bool(header[2])

    def text_of(cell: str) -> str:
        _require(cell == cell.strip() and '"' not in cell and "\n" not in cell)
        return unescape_formula(cell) if source.suffix == ".csv" else cell

    @cache
    def events_of(cell: str) -> list[Event]:
        name = text_of(cell)
        _require(shape([name]) == "f" and not PLACE_IN_VIDEO.search(split_name(name).stem))
        return events.setdefault(name, [])

    @cache
    def label_of(cell: str) -> str:
        _require(split_tags(label := text_of(cell)) == [label])
        return label

    events: dict[str, list[Event]] = {}
    for row in rows:
        found = events_of(row[0])
        _require(len(row) <= width)
        if any(row[1:]):
            _require(len(row) == width)
            onset, offset = _decimal(row[1]), _decimal(row[2])
            _require(onset <= offset and offset > 0)
            confidence = _decimal(row[4]) if has_confidence and row[4] else None
            found.append(Event(onset, offset, label_of(row[3]), confidence))
    labels = Labels.from_events(events)
    classes = set(labels.classes)
    _require(
        bool(events) and not any("," in c and c.split(",")[0].strip() in classes for c in classes)
    )
    return labels


def _decimal(cell: str) -> float:
    _require("_" not in cell and 0 <= (value := float(cell)) <= MAX_SECONDS)
    return value


def _require(is_plain: bool) -> None:
    if not is_plain:
        raise ValueError
