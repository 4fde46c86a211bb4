"""All that a page could hold: the detections, and what a reference says was missed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from milsed.labels import Event, Labels
from milsed.metrics.unknown import judged_events, unknown_tags
from milsed.report.timelines import Timeline

# How it stands against the reference; empty where there is none, or it does not know.
Standing = Literal["", "matched", "false", "missed", "missed tag"]


class Candidate(NamedTuple):
    """A missed tag has no times, and its event lies at 0."""

    name: str
    event: Event
    standing: Standing = ""

    @property
    def is_miss(self) -> bool:
        return self.standing in ("missed", "missed tag")

    @property
    def length(self) -> float:
        return self.event.offset - self.event.onset


def candidates_of(found: Labels, truth: Labels | None) -> list[Candidate]:
    """An event is matched if one of its class on the other side touches it."""
    events = found.events or {}
    candidates: list[Candidate] = []
    for name in sorted({*events, *(truth.tags if truth else ())}):
        detected = events.get(name, [])
        if truth is None or name not in truth.tags:
            candidates += (Candidate(name, event) for event in detected)
        elif truth.events is None:
            candidates += _against_tags(name, detected, truth)
        else:
            candidates += _against_times(name, detected, truth.events[name], truth)
    return candidates


def _against_tags(name: str, detected: list[Event], truth: Labels) -> Iterator[Candidate]:
    labels = {event.label for event in detected}
    false = labels - truth.tags[name] - unknown_tags(truth, name, labels)
    yield from (Candidate(name, e, "false" if e.label in false else "") for e in detected)
    for tag in sorted(truth.tags[name] - labels):
        yield Candidate(name, Event(0.0, 0.0, tag), "missed tag")


def _against_times(
    name: str, detected: list[Event], true: list[Event], truth: Labels
) -> Iterator[Candidate]:
    known = set(judged_events(true, truth.spans.get(name, []), detected)[0])
    matched, heard = _touching(detected, true), _touching(true, detected)
    for event in detected:
        standing: Standing = "matched" if event in matched else "false" if event in known else ""
        yield Candidate(name, event, standing)
    for event in (event for event in true if event not in heard):
        yield Candidate(name, event._replace(confidence=None), "missed")


def _touching(events: Iterable[Event], others: Iterable[Event]) -> set[Event]:
    by_class = defaultdict(list)
    for other in others:
        by_class[other.label].append(other)
    timelines = {label: Timeline(its) for label, its in by_class.items()}
    return {e for e in events if e.label in timelines and timelines[e.label].touches(*e[:2])}
