"""A Raven selection table. Its times run on from one recording of a sequence to the next."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

from milsed.core.errors import MilsedError
from milsed.labels.blanks import UNNAMED
from milsed.labels.labels import Labels
from milsed.labels.layout import NOTES_HEADER, Table, plain
from milsed.labels.rows import (
    Cells,
    cells_of,
    events_of,
    refuse_tags_joined_by_commas,
    time_roles,
    with_groups,
)
from milsed.labels.source import Source
from milsed.labels.values import is_number

# Raven's own columns that hold words. Its other measurements are numbers, dates and lists.
OWN_TEXT = re.compile("view|(begin|end)(file|path|date|datetime|clocktime)")


def recognises(source: Source) -> bool:
    table = source.table
    has = {plain(header) for header in table.header}
    is_marked = has & {"selection", "beginfile", "beginpath"}
    return table.has_times and "begintimes" in has and bool(is_marked)


def read(source: Source) -> Labels:
    table = source.table
    roles = table.roles(
        "filename", "label", "confidence", "group", filename=table.find("Begin Path")
    )
    rows = cells_of(table, roles | time_roles(table))
    if "label" not in roles:
        _refuse_unknown_annotations(table, roles)
    refuse_running_times(rows)
    events = events_of(rows, source.recording) or {source.recording: []}
    if "label" not in roles:
        events = {name: [e._replace(label=UNNAMED) for e in its] for name, its in events.items()}
    labels = with_groups(Labels.from_events(events), rows, source.recording)
    refuse_tags_joined_by_commas(labels, rows)
    return labels


def refuse_running_times(rows: Sequence[Cells]) -> None:
    """A table of several recordings needs both their names and the times within them."""
    rows = [row for row in rows if row.has_times]
    if not rows or ("filename" in rows[0].roles and "file_onset" in rows[0].roles):
        return
    if "file_onset" in rows[0].roles:
        for row in rows:
            if abs(row.seconds("file_onset") - row.seconds("onset")) > 0.01:
                raise row.error("the table spans several recordings; add Begin File in Raven")
        return
    onsets: dict[str, list[float]] = {}
    for row in rows:
        onsets.setdefault(row["filename"], []).append(row.seconds("onset"))
    # Running times never go back to a recording, so any that do are each recording's own.
    ranges = sorted((min(times), max(times)) for times in onsets.values())
    if len(ranges) > 1 and all(one[1] < other[0] for one, other in pairwise(ranges)):
        table = rows[0].table
        raise MilsedError(
            f"{table.source} spans {len(ranges):,} recordings, and its times seem to run on from "
            "one to the next; add File Offset (s) in Raven, or if they are each recording's "
            f"own, pass --column 'file_onset={table.header[rows[0].roles['onset']]}'"
        )


def _refuse_unknown_annotations(table: Table, roles: Mapping[str, int]) -> None:
    """Boxes are all of one class only if no column could be telling them apart."""
    for column, header in enumerate(table.header):
        is_known = OWN_TEXT.fullmatch(plain(header)) or NOTES_HEADER.fullmatch(plain(header))
        if column in roles.values() or is_known or re.search(r"\(.+\)$", header):
            continue
        if any(re.search(r"[^\W\d]", c) and not is_number(c) for _, c in table.filled(column)):
            raise MilsedError(
                f"{table.source}: if {header!r} holds the labels, say so with "
                f"--column 'label={' '.join(header.split())}'; if not, remove it"
            )
