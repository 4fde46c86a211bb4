"""Boxes that were drawn and given no label."""

from bisect import bisect_left
from dataclasses import replace
from itertools import accumulate

from milsed.core.progress import say, some
from milsed.core.spans import Span, State
from milsed.labels.labels import Event, Labels, in_layers
from milsed.labels.rows import BLANK

UNNAMED = "event"  # the class of boxes that nobody needed to tell apart


def settle_blanks(labels: Labels) -> Labels:
    """Among boxes that have labels, a blank one is unknown. If all are blank, they are a class."""
    if labels.events is None or not (BLANK in labels.classes or labels.spans):
        return labels
    if labels.classes == [BLANK]:
        say(f"No box has a label, so all are of one class, {UNNAMED!r}")
        stand_in = UNNAMED
    else:
        stand_in = BLANK
    events, spans, places = {}, dict(labels.spans), []
    for name, found in labels.events.items():
        found = [event if event.label else event._replace(label=stand_in) for event in found]
        events[name] = [event for event in found if event.label]
        blanks = [Span(State.UNKNOWN, None, *event[:2]) for event in found if not event.label]
        places += [f"{name} at {blank.start:g} s" for blank in blanks]
        if its_spans := [*spans.get(name, []), *blanks]:
            spans[name] = in_layers([*its_spans, *_hidden_boxes(events[name], its_spans)])
    if places:
        say(f"Taken as unknown, having no label ({len(places):,}): {some(places)}")
    settled = Labels.from_events(events)
    return replace(labels, tags=settled.tags, events=settled.events, spans=spans)


def _hidden_boxes(events: list[Event], spans: list[Span]) -> list[Span]:
    """Spans lie over events, so a labelled box that an unknown one crosses is said again."""
    unknown = sorted((span.start, span.end) for span in spans if span.state == State.UNKNOWN)
    starts = [start for start, _ in unknown]
    reach = [0.0, *accumulate((end for _, end in unknown), max)]
    windows = {span[1:] for span in spans if span.state == State.SOMEWHERE}
    return [
        Span(State.THROUGHOUT, label, onset, offset)
        for onset, offset, label, _ in events
        if reach[bisect_left(starts, offset)] > onset and (label, onset, offset) not in windows
    ]
