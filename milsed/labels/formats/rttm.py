"""RTTM, as NIST defines it: each SPEAKER line is an event, whose class is the speaker's name."""

import re

from milsed.core.progress import say, some
from milsed.labels.cells import Row
from milsed.labels.labels import Event, Labels
from milsed.labels.layout import Table
from milsed.labels.rows import BLANK, Cells
from milsed.labels.source import Source

FIELDS = {"filename": 1, "onset": 3, "duration": 4, "label": 7, "confidence": 8}
WIDTH = 10
OPENING = re.compile(r"(SPEAKER|SPKR-INFO)\s.*<NA>")
NOT_GIVEN = "<NA>"


def recognises(source: Source) -> bool:
    return source.suffix == ".rttm" or bool(OPENING.match(source.text))


def read(source: Source) -> Labels:
    table = Table(str(source), [], [], "\t", {})
    events: dict[str, list[Event]] = {}
    other_types = set()
    for line, text in enumerate(source.text.split("\n"), 1):
        fields = text.partition(";;")[0].split()
        if not fields or fields[0].startswith("#"):
            continue
        row = Cells(table, Row(line, fields), FIELDS, len(fields))
        if not WIDTH - 2 <= len(fields) <= WIDTH:
            raise row.error(f"it has {len(fields)} fields where RTTM has {WIDTH}, split at spaces")
        found = events.setdefault(row.name(), [])
        if fields[0].upper() == "SPEAKER":
            found += row.events([BLANK if row["label"] == NOT_GIVEN else row["label"]])
        elif fields[0].upper() != "SPKR-INFO":
            other_types.add(fields[0])
    if other_types:
        say(f"Only SPEAKER lines are read in {source}, not {some(sorted(other_types))}")
    return Labels.from_events(events or {source.recording: []})
