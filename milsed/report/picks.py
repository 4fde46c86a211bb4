"""Which excerpts are worth hearing."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

from milsed.labels import Event, Labels

EXCERPT_SECONDS = 12.0
LEAD_IN = 2.0


class Pick(NamedTuple):
    name: str
    start: float
    reason: str


def worth_hearing(found: Labels, truth: Labels | None, most: int) -> list[Pick]:
    """Each class's surest events and its most doubtful, and the worst errors, in turns."""
    by_class = defaultdict(list)
    for name, events in (found.events or {}).items():
        for event in events:
            by_class[event.label].append((_strength(event), name, event))
    ranked = [sorted(by_class[label], key=lambda row: -row[0]) for label in sorted(by_class)]
    surest = _picks(_in_turns(ranked), "clear {}")
    doubtful = _picks(_in_turns(rows[: len(rows) // 2 : -1] for rows in ranked), "doubtful {}")
    queues = [surest, surest, doubtful]
    if truth is not None:
        false, missed = _unmatched(found, truth), _unmatched(truth, found)
        queues = [_picks(false, "false {}"), _picks(missed, "missed {}"), *queues]
    chosen: list[Pick] = []
    for pick in _in_turns(queues):
        if len(chosen) == most:
            break
        if not any(
            p.name == pick.name and abs(p.start - pick.start) < EXCERPT_SECONDS - LEAD_IN
            for p in chosen
        ):
            chosen.append(pick)
    return chosen


def _strength(event: Event) -> float:
    """Confidence, with length to break ties or to stand in for it."""
    return (event.confidence or 0) + 1e-4 * math.log1p(event.offset - event.onset)


def _in_turns(queues: Iterable[Iterable]) -> Iterator:
    return (item for item in chain.from_iterable(zip_longest(*queues)) if item is not None)


def _picks(rows: Iterable[tuple[float, str, Event]], reason: str) -> Iterator[Pick]:
    return (Pick(name, max(0.0, e.onset - LEAD_IN), reason.format(e.label)) for _, name, e in rows)


def _unmatched(these: Labels, others: Labels) -> Sequence[tuple[float, str, Event]]:
    """Events, strongest first, that nothing of their class on the other side overlaps."""
    rows = []
    for name in these.tags.keys() & others.tags.keys():
        untimed = [Event(0.0, 0.0, tag) for tag in sorted(these.tags[name])]
        for event in untimed if these.events is None else these.events[name]:
            is_matched = event.label in others.tags[name]
            if is_matched and these.events is not None and others.events is not None:
                is_matched = any(
                    o.label == event.label and o.onset <= event.offset and o.offset >= event.onset
                    for o in others.events[name]
                )
            if not is_matched:
                rows.append((_strength(event), name, event))
    return sorted(rows, key=lambda row: (-row[0], row[1]))
