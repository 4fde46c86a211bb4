"""BirdNET's results, in the shape of a Raven table, a CSV file, Kaleidoscope's or Audacity's.

BirdNET goes through the whole recording, and says that a species is somewhere in a window.
"""

import re

from milsed.core.errors import MilsedError
from milsed.core.spans import Span, State
from milsed.labels.formats.raven import refuse_running_times
from milsed.labels.labels import Event, Labels
from milsed.labels.layout import Table
from milsed.labels.rows import Cells, cells_of, time_roles
from milsed.labels.source import Source

NOTHING = "nocall"
AS_AUDACITY = {"onset": 0, "offset": 1, "label": 2, "confidence": 3}


def recognises(source: Source) -> bool:
    table = source.table
    if not table.header:
        return table.opening == "nntn"

    def has(*headers: str) -> bool:
        return any(table.find(header) is not None for header in headers)

    is_named_twice = has("Common Name") and has("Species Code", "Scientific Name")
    return table.has_times and is_named_twice and has("Confidence")


def read(source: Source) -> Labels:
    table = source.table
    rows = cells_of(table, _roles(table)) if table.header else cells_of(table, AS_AUDACITY, 4)
    if not table.header and {row["confidence"] for row in rows} <= {"", "0", "1"}:
        raise MilsedError(
            f"{source}: if its fourth column holds verdicts, add the header onset, offset, "
            "label, correct"
        )
    if table.find("Begin Time (s)") is not None:
        refuse_running_times(rows)
    folder = table.find("FOLDER") if table.find("IN FILE") is not None else None
    events: dict[str, list[Event]] = {} if rows else {source.recording: []}
    for row in rows:
        name = row.name(source.recording)
        found = events.setdefault(f"{row.at(folder)}/{name}" if row.at(folder) else name, [])
        if row["label"] != NOTHING:
            found += row.events(_species(row))
    labels = Labels.from_events(events)
    for name, found in events.items():
        if spans := [Span(State.SOMEWHERE, e.label, e.onset, e.offset) for e in found if e.label]:
            labels.spans[name] = spans
    return labels


def _roles(table: Table) -> dict[str, int]:
    preferred = {"label": table.find("Common Name"), "filename": table.find("Begin Path")}
    return table.roles("filename", "label", "confidence", **preferred) | time_roles(table)


def _species(row: Cells) -> list[str]:
    """Without a header, the scientific name and the common one share a cell."""
    return row.tags() if row.table.header else re.split(r",\s|_", row["label"], maxsplit=1)[-1:]
