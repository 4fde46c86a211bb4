"""What the reference does not know counts neither for the estimate nor against it."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from milsed.core.spans import Span, State, has_windows
from milsed.labels import Event, Labels


def unknown_tags(truth: Labels, name: str, classes: Collection[str]) -> set[str]:
    """The classes that a file is not known to have, but may.

    The time beyond a recording's labelled windows raises no such doubt, or none would be absent.
    """
    spans = truth.spans.get(name, [])
    is_windowed = has_windows(spans)
    doubted: set[str] = set()
    for span in spans:
        if span.state == State.UNKNOWN and not (is_windowed and span == Span(State.UNKNOWN)):
            doubted.update(classes if span.label is None else [span.label])
    return doubted - truth.tags[name]


def judged_events(
    truth: Sequence[Event], spans: Sequence[Span], guess: Sequence[Event]
) -> tuple[list[Event], list[Event]]:
    """The estimated events that can be judged, and the parts of them that lie in known time.

    An event can be judged if half of it lies in known time, or any of it on a true event.
    """
    if not any(span.state == State.UNKNOWN for span in spans):
        return list(guess), list(guess)
    layers = [*(Span(State.THROUGHOUT, e.label, e.onset, e.offset) for e in truth), *spans]
    edges = np.unique([0, math.inf, *(time for span in layers for time in span[2:])])
    states = np.array([*(span.state for span in layers), State.ABSENT])
    layers_of, events_of = defaultdict(list), defaultdict(list)
    for at, span in enumerate(layers):
        layers_of[span.label].append(at)
    for event in guess:
        events_of[event.label].append(event)

    def top_layer(label: str | None) -> np.ndarray:
        top = np.full(len(edges) - 1, -1)
        for at in layers_of[label]:
            top[slice(*np.searchsorted(edges, layers[at][2:]))] = at
        return top

    whole, parts, for_all = [], [], top_layer(None)
    for label, events in events_of.items():
        state = states[np.maximum(for_all, top_layer(label))]
        for event in events:
            first = np.searchsorted(edges, event.onset, "right") - 1
            stop = max(first + 1, np.searchsorted(edges, event.offset))
            times = np.clip(edges[first : stop + 1], event.onset, event.offset)
            is_known = state[first:stop] != State.UNKNOWN
            is_half_known = 2 * np.diff(times)[is_known].sum() >= event.offset - event.onset
            if (is_known.any() and is_half_known) or (state[first:stop] >= State.SOMEWHERE).any():
                whole.append(event)
                turns = times[np.diff(is_known, prepend=False, append=False)].tolist()
                runs = zip(turns[::2], turns[1::2], strict=True)
                parts += [event._replace(onset=onset, offset=offset) for onset, offset in runs]
    return sorted(whole, key=lambda event: event[:3]), parts
