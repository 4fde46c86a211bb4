"""Segment and event counts. This is the only module that uses sed_eval.

sed_eval takes time in proportion to a recording's length, and to the square of its events.
So it is given only the stretches within which events can interact.
"""

import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from milsed.labels import Event
from milsed.metrics.counts import Counts
from milsed.metrics.pairing import COLLAR, Pair

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "pkg_resources is deprecated")
    warnings.simplefilter("ignore", SyntaxWarning)  # dcase_util has stray backslashes
    from sed_eval.sound_event import EventBasedMetrics, SegmentBasedMetrics

SEGMENT = 1.0  # seconds
OFFSET_SHARE = 0.2  # of the reference event's length


def segment_counts(files: Sequence[Pair], classes: Sequence[str]) -> Counts:
    column = {label: index for index, label in enumerate(classes)}
    by_class, by_file = np.zeros((len(classes), 3), int), np.zeros((len(files), 3), int)
    errors = np.zeros(len(files), int)
    for index, pair in enumerate(files):
        for start, stretch in _stretches(pair, lambda event: event.offset + SEGMENT):
            present = sorted({column[event.label] for events in stretch for event in events})
            metrics = SegmentBasedMetrics([str(number) for number in present], SEGMENT)
            origin = math.floor(start / SEGMENT) * SEGMENT
            metrics.evaluate(*(_for_sed_eval(events, column, origin) for events in stretch))
            by_class[present] += [_counts(metrics.class_wise[str(number)]) for number in present]
            by_file[index] += _counts(metrics.overall)
            errors[index] += sum(metrics.overall[kind] for kind in "SDI")
    return Counts(by_class, by_file, errors)


def event_counts(files: Sequence[Pair], classes: Sequence[str]) -> Counts:
    column = {label: index for index, label in enumerate(classes)}
    by_class, by_file = np.zeros((len(classes), 3), int), np.zeros((len(files), 3), int)
    metrics = EventBasedMetrics(["0"], t_collar=COLLAR, percentage_of_length=OFFSET_SHARE)
    for index, pair in enumerate(files):
        split: dict[str, tuple[list[Event], list[Event]]] = defaultdict(lambda: ([], []))
        for side, events in enumerate(pair):
            for event in events:
                split[event.label][side].append(event)
        for label, of_class in split.items():
            metrics.reset()
            for _, stretch in _stretches(of_class, lambda event: event.onset + 1.01 * COLLAR):
                if all(stretch):
                    metrics.evaluate(*(_for_sed_eval(side, {label: 0}, 0) for side in stretch))
            counts = [int(metrics.overall["Ntp"]), *map(len, of_class)]
            by_class[column[label]] += counts
            by_file[index] += counts
    return Counts(by_class, by_file)


def _stretches(pair: Pair, reach: Callable[[Event], float]) -> Iterator[tuple[float, Pair]]:
    """Split wherever an event starts beyond the `reach` of all before it."""
    tagged = [(event, side) for side, events in enumerate(pair) for event in events]
    stretch: tuple[list[Event], list[Event]] = ([], [])
    start = end = -math.inf
    for event, side in sorted(tagged, key=lambda item: item[0].onset):
        if event.onset > end:
            if any(stretch):
                yield start, stretch
            start, stretch = event.onset, ([], [])
        stretch[side].append(event)
        end = max(end, reach(event))
    if any(stretch):
        yield start, stretch


def _for_sed_eval(events: Sequence[Event], column: dict[str, int], origin: float) -> list[dict]:
    # Classes go by number, since sed_eval takes one called "None" for no class at all.
    return [
        {
            "onset": e.onset - origin,
            "offset": e.offset - origin,
            "event_label": str(column[e.label]),
        }
        for e in events
    ]


def _counts(totals: dict[str, float]) -> list[int]:
    return [int(totals[key]) for key in ("Ntp", "Nref", "Nsys")]
