"""Which detections already have a verdict, so that a page can leave them out."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from milsed.core.errors import MilsedError
from milsed.labels import Event, match_names
from milsed.labels.cells import frame_rows
from milsed.labels.rows import cells_of
from milsed.labels.source import Source
from milsed.labels.spelling import class_key
from milsed.report.candidates import Candidate
from milsed.report.timelines import Timeline

LEAST_SHARE = 0.5  # of the union
ROUNDING = 1e-6  # seconds


def already_judged(candidates: Sequence[Candidate], tables: Iterable[Any]) -> set[Candidate]:
    """Their times may differ a little, as they do once the model has been trained further."""
    recordings, verdicts = {each.name for each in candidates}, defaultdict(list)
    for table in tables:
        rows = list(_rows(table))
        names = match_names({name for name, _ in rows}, recordings)
        for name, event in (row for row in rows if row[0] in names):
            verdicts[names[name], class_key(event.label)].append(event)
    timelines = {place: Timeline(events) for place, events in verdicts.items()}

    def is_judged(name: str, event: Event) -> bool:
        timeline = timelines.get((name, class_key(event.label)))
        near = timeline.between(event.onset - ROUNDING, event.offset + ROUNDING) if timeline else []
        return any(_is_same_sound(event, other) for other in near)

    return {c for c in candidates if timelines and not c.is_miss and is_judged(c.name, c.event)}


def _is_same_sound(a: Event, b: Event) -> bool:
    shared = min(a.offset, b.offset) - max(a.onset, b.onset)
    union = max(a.offset, b.offset) - min(a.onset, b.onset)
    return shared + 2 * ROUNDING >= LEAST_SHARE * union


def _rows(given: Any) -> Iterator[tuple[str, Event]]:
    if hasattr(given, "itertuples"):
        source = Source(Path("the table"), {}, frame_rows(given))
    elif isinstance(given, str | os.PathLike) and os.path.isfile(given):
        source = Source(Path(given), {})
    else:
        raise MilsedError(f"{given} is not a file of verdicts")
    table, wanted = source.table, ("filename", "onset", "offset", "label")
    roles, correct = table.roles(*wanted), table.find("correct")
    if correct is None or len(roles) < len(wanted):
        raise MilsedError(
            f"{source} is no table of verdicts, which has the columns "
            "filename, onset, offset, event_label and correct"
        )
    for row in cells_of(table, roles):
        if row.at(correct):
            yield from ((row.name(), event) for event in row.events())
