"""An Audacity label track: start, end and text, with no header, for one recording."""

from dataclasses import replace

from milsed.labels.cells import shape
from milsed.labels.labels import Labels
from milsed.labels.layout import ROWS_BEFORE_HEADER
from milsed.labels.rows import cells_of, events_of
from milsed.labels.source import Source

FREQUENCIES = "\\"  # starts a line that gives the band of the label above


def recognises(source: Source) -> bool:
    if _is_empty_track(source):
        return True
    table = source.table
    # Split at commas, whole numbers might as well be a name and a fold.
    is_plain = table.delimiter != "," or any("." in row.cells[0] for row in table.rows)
    has_times = any(shape(row.cells[:2]) == "nn" for row in table.rows[:ROWS_BEFORE_HEADER])
    return not table.header and has_times and len(table.opening) <= 3 and is_plain


def read(source: Source) -> Labels:
    if _is_empty_track(source):
        return Labels.from_events({source.recording: []})
    rows = [row for row in source.table.rows if row.cells[0] != FREQUENCIES]
    cells = cells_of(replace(source.table, rows=rows), {"onset": 0, "offset": 1, "label": 2}, 3)
    return Labels.from_events(events_of(cells, source.recording))


def _is_empty_track(source: Source) -> bool:
    return source.suffix == ".txt" and not source.text.strip()
