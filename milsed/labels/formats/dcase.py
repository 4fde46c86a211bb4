"""DCASE's tables: name, onset, offset and class, with no header or with the usual one.

The weak ones of 2017 have times too, but those are the clip's place in its video.
"""

import re
from collections.abc import Sequence

from milsed.core.progress import say, some
from milsed.labels.labels import EVENT_COLUMNS, Event, Labels
from milsed.labels.names import AUDIOSET_STEM, split_name
from milsed.labels.rows import BLANK, Cells, cells_of, events_of, tags_of
from milsed.labels.source import Source

PLACE_IN_VIDEO = re.compile(r"_(\d+\.\d+)_(\d+\.\d+)$")


def recognises(source: Source) -> bool:
    kinds = source.table.opening
    has_time = kinds[:1] == "f" and len(kinds) in (3, 4, 5) and "n" in kinds[1:3]
    return not source.table.header and (kinds[1:] == "nnt" or has_time)


def read(source: Source) -> Labels:
    rows = cells_of(source.table, {"filename": 0, "onset": 1, "offset": 2, "label": 3}, 4)
    if are_weak(rows):
        return Labels(tags_of(rows))
    return Labels.from_events(strong_events(rows, source))


def are_weak(rows: Sequence[Cells]) -> bool:
    """Whether the rows' times are those in their names."""
    names = {row["filename"] for row in rows}
    places = {name: PLACE_IN_VIDEO.search(split_name(name).stem) for name in names}
    if not any(places.values()):
        return False
    early: list[bool] = []
    late: list[bool] = []
    for row in (row for row in rows if row.has_times):
        place = places[row["filename"]]
        in_name = tuple(map(float, place.groups())) if place else None
        (late if in_name and in_name[0] else early).append(in_name == row.times())
    if late:
        return 2 * sum(late) > len(late)
    # From 0 to 10 s may also be an event that fills its clip, as milsed would write it.
    return bool(early) and all(early) and not rows[0].table.header


def strong_events(rows: Sequence[Cells], source: Source) -> dict[str, list[Event]]:
    """The events, without the rows from 0 to 0 by which DCASE lists a file that has none."""
    events, header = events_of(rows, source.recording), source.table.header
    if not any(row["label"] for row in rows):
        for row in (row for row in rows if row.has_times and row.times() != (0, 0)):
            raise row.error("the event has no label")
    has_points = any(e.onset == e.offset > 0 for found in events.values() for e in found)
    is_dcase = not has_points and (not header or set(EVENT_COLUMNS) <= set(header))
    doubtful = []
    for name, found in events.items():
        kept = [event for event in found if event.offset]
        if len(kept) == len(found) or AUDIOSET_STEM.fullmatch(split_name(name).stem):
            events[name] = kept
        elif is_dcase and not (header and kept):
            events[name] = kept
            doubtful.append(name)
        else:
            events[name] = [event for event in found if event.offset or event.label != BLANK]
    if doubtful:
        say(f"As in DCASE, a row from 0 to 0 s is taken to mean no event: {some(doubtful)}")
    return events
