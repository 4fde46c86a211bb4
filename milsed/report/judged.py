"""Which detections already have a verdict, so that a page can leave them out."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from milsed.core.errors import MilsedError
from milsed.labels import Event, match_names, read_labels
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


def _rows(table: Any) -> Iterator[tuple[str, Event]]:
    labels = read_labels(table)
    if labels.tags and not labels.verdicts:
        given = table if isinstance(table, str | os.PathLike) else "the table to skip"
        raise MilsedError(f"{given} is no table of verdicts, which has a column named correct")
    for name, said in labels.verdicts.items():
        yield from ((name, Event(*verdict.place)) for verdict in said)
