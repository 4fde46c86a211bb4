"""A table with a header and a row for each event: a start, an end or a duration, and a label."""

from milsed.core.errors import MilsedError
from milsed.core.spans import only_around_boxes
from milsed.labels.cells import shape
from milsed.labels.formats.dcase import are_weak, strong_events
from milsed.labels.labels import Labels
from milsed.labels.rows import (
    Cells,
    cells_of,
    events_of,
    refuse_tags_joined_by_commas,
    tags_of,
    time_roles,
    with_groups,
)
from milsed.labels.source import Source


def recognises(source: Source) -> bool:
    return source.table.has_times


def read(source: Source) -> Labels:
    table = source.table
    roles = table.roles("filename", "label", "confidence", "group") | time_roles(table)
    rows = timed_rows(source, roles)
    if are_weak(rows):
        labels = Labels(tags_of(rows))
    elif not rows and "filename" not in roles:
        labels = Labels.from_events({source.recording: []})
    elif "label" in roles:
        labels = Labels.from_events(strong_events(rows, source))
    else:
        labels = Labels.from_events(events_of(rows, source.recording))
    if table.find("match_rank") is not None:  # the best matches are not all that is there
        labels.spans = {name: only_around_boxes(labels.spans_of(name)) for name in labels.tags}
    refuse_tags_joined_by_commas(labels, rows)
    return with_groups(labels, rows, source.recording)


def timed_rows(source: Source, roles: dict[str, int]) -> list[Cells]:
    """Without a filename column a table describes one recording, unless it plainly lists some."""
    rows = cells_of(source.table, roles)
    if "filename" not in roles and rows and "f" in (kinds := shape(rows[0].cells)):
        header = " ".join(source.table.header[kinds.index("f")].split())
        raise source.table.lacks("filename") or MilsedError(
            f"{source}: if {header!r} holds the file names, say so with --column filename={header}"
        )
    return rows
