"""Segment and event counts, by sed_eval's rules. This is the only module that uses sed_eval.

sed_eval takes time in proportion to a recording's length, so it is given only the stretches
within which events can interact, and long runs of equal segments in short form. Its pairing
of events takes the square of their number and knows no points, so only its rule is used.
"""

import math
import warnings
from collections.abc import Iterator, Sequence

import numpy as np

from milsed.labels import Event
from milsed.metrics.counts import Counts
from milsed.metrics.pairing import COLLAR, Pair, Times, agreement_graph, paired_counts

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "pkg_resources is deprecated")
    warnings.simplefilter("ignore", SyntaxWarning)  # dcase_util has stray backslashes
    from sed_eval.sound_event import SegmentBasedMetrics

SEGMENT = 1.0  # seconds
OFFSET_SHARE = 0.2  # of the reference event's length
LONG_RUN = 64  # segments


def segment_counts(files: Sequence[Pair], classes: Sequence[str]) -> Counts:
    """A point counts in the segment that it lies in."""
    column = {label: index for index, label in enumerate(classes)}
    by_class, by_file = np.zeros((len(classes), 3), int), np.zeros((len(files), 3), int)
    errors = np.zeros(len(files), int)
    for index, pair in enumerate(files):
        for stretch in _stretches(pair):
            present = sorted({column[event.label] for events in stretch for event in events})
            for weight, place in _short_forms(stretch):
                metrics = SegmentBasedMetrics([str(number) for number in present], 1.0)
                metrics.evaluate(*(_for_sed_eval(events, column, place) for events in stretch))
                by_class[present] += [_counts(metrics.class_wise[str(n)], weight) for n in present]
                by_file[index] += _counts(metrics.overall, weight)
                errors[index] += weight * int(sum(metrics.overall[kind] for kind in "SDI"))
    return Counts(by_class, by_file, errors)


def event_counts(files: Sequence[Pair], classes: Sequence[str]) -> Counts:
    """Pair events by their onsets and offsets, and points by their onsets."""
    graph = agreement_graph(files, classes, _within_collars, lambda _: COLLAR)
    return paired_counts(files, classes, graph)


def _within_collars(truth: Times, guess: Times) -> np.ndarray:
    allowed = np.maximum(COLLAR, OFFSET_SHARE * truth.lengths)
    starts_together = np.abs(truth.onsets - guess.onsets) <= COLLAR
    return starts_together & (np.abs(truth.offsets - guess.offsets) <= allowed)


def _segments(event: Event) -> tuple[int, int]:
    first = math.floor(event.onset / SEGMENT)
    return first, max(first + 1, math.ceil(event.offset / SEGMENT))


def _stretches(pair: Pair) -> Iterator[Pair]:
    """Split at every segment that holds no event."""
    tagged = [(event, side) for side, events in enumerate(pair) for event in events]
    stretch: tuple[list[Event], list[Event]] = ([], [])
    end = 0
    for event, side in sorted(tagged, key=lambda item: item[0].onset):
        first, stop = _segments(event)
        if first > end and any(stretch):
            yield stretch
            stretch = ([], [])
        stretch[side].append(event)
        end = max(end, stop)
    if any(stretch):
        yield stretch


def _short_forms(stretch: Pair) -> Iterator[tuple[int, dict[int, int]]]:
    """Weights, each with a new place for every edge, whose counts add up to the stretch's.

    All segments between two edges are alike, so 130 of them count as 2, plus 64 times 2.
    """
    edges = sorted({edge for events in stretch for event in events for edge in _segments(event)})
    runs, weight = np.diff(edges), 1
    while runs.any():
        runs, rest = np.divmod(runs, LONG_RUN)
        if rest.any():
            yield weight, dict(zip(edges, [0, *np.cumsum(rest).tolist()], strict=True))
        weight *= LONG_RUN


def _for_sed_eval(
    events: Sequence[Event], column: dict[str, int], place: dict[int, int]
) -> list[dict]:
    # Classes go by number, since sed_eval takes one called "None" for no class at all.
    rows = {(_segments(event), str(column[event.label])) for event in events}
    return [
        {"onset": place[first], "offset": place[stop], "event_label": label}
        for (first, stop), label in rows
        if place[stop] > place[first]
    ]


def _counts(totals: dict[str, float], weight: int) -> list[int]:
    return [weight * int(totals[key]) for key in ("Ntp", "Nref", "Nsys")]
