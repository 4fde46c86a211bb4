"""A table of detections with a column that says whether each is correct."""

from milsed.core.errors import MilsedError
from milsed.core.progress import say
from milsed.core.spans import Span, State
from milsed.labels.blanks import UNNAMED
from milsed.labels.formats import birdnet, raven
from milsed.labels.formats.event_table import timed_rows
from milsed.labels.labels import Labels
from milsed.labels.rows import Cells, checked_verdict, time_roles, with_groups
from milsed.labels.source import Source
from milsed.labels.verdicts import Verdict, heard


def recognises(source: Source) -> bool:
    """Without a column of labels, "correct" may be a class that heads its own column."""
    found = source.table.candidates
    return bool(found["correct"]) and (bool(found["label"]) or raven.recognises(source))


def read(source: Source) -> Labels:
    table = source.table
    if not table.has_times:
        raise MilsedError(
            f"{source} has verdicts, which need the onset and the offset of each detection; "
            f"it has {table.listed}"
        )
    preferred = {"label": table.find("Common Name"), "filename": table.find("Begin Path")}
    wanted = ["filename", "label", "confidence", "group", "correct", "corrected_label"]
    roles = table.roles(*wanted, **preferred) | time_roles(table)
    rows = timed_rows(source, roles)
    if raven.recognises(source):
        raven.refuse_running_times(rows)
    verdicts: dict[str, list[Verdict]] = {}
    for row in rows:
        verdicts.setdefault(row.name(source.recording), []).extend(_verdicts(row))
    if not any(verdicts.values()):
        say(f"No row of {source} has a verdict under {table.header[roles['correct']]!r}")
    windows = {
        name: [Span(State.SOMEWHERE, label, onset, offset) for onset, offset, label in heard(its)]
        for name, its in (verdicts.items() if birdnet.recognises(source) else ())
    }
    return with_groups(Labels.from_verdicts(verdicts, windows), rows, source.recording)


def _verdicts(row: Cells) -> list[Verdict]:
    if not (row["correct"] or row["corrected_label"]):
        return []
    if not row.has_times:
        raise row.error("there is a verdict, but no detection; leave it blank")
    events = row.events(None if "label" in row.roles else [UNNAMED])
    try:
        found = [checked_verdict(e, row["correct"], row["corrected_label"]) for e in events]
    except ValueError as reason:
        raise row.error(str(reason)) from None
    if len(found) > 1 and not found[0].correct:
        raise row.error(f"which of {row['label']!r} is meant is unclear; give each its own row")
    return found
