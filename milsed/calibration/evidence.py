"""Which of a model's detections are right, as far as verdicts, boxes or tags tell."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from milsed.core.progress import say
from milsed.core.spans import State
from milsed.labels import Event, Labels
from milsed.labels.verdicts import agreed
from milsed.metrics.overlap import overlap_pairs
from milsed.metrics.unknown import judged_events, unknown_tags


class Evidence(NamedTuple):
    """Arrays with an entry for each detection, judged or not.

    Attributes
    ----------
    columns
        The position of its class.
    recordings
        A number for its recording, or for the group that the labels put that in.
    outcomes
        1 if it is right, 0 if it is wrong, and NaN if nobody said.
    """

    scores: np.ndarray
    columns: np.ndarray
    recordings: np.ndarray
    outcomes: np.ndarray

    def where(self, chosen: np.ndarray) -> Evidence:
        return Evidence(*(values[chosen] for values in self))

    @property
    def judged(self) -> Evidence:
        return self.where(~np.isnan(self.outcomes))


def gather_evidence(
    found: Labels, truth: Labels, thresholds: Mapping[str, float], follow: float
) -> Evidence:
    """`found` has scores for its confidences, and `truth` names files and classes as it does.

    `thresholds`, for every class in order, and `follow` are those of the model as it stands.
    """
    best_first = {
        name: sorted(events, key=_score, reverse=True)
        for name, events in (found.events or {}).items()
    }
    reviewed = _by_verdicts(truth, best_first, thresholds, follow)
    column, groups, rows = {label: at for at, label in enumerate(thresholds)}, dict[str, int](), []
    for name, events in best_first.items():
        if truth.events is None:  # a tag judges a recording, for which its best event stands
            events = list({event.label: event for event in reversed(events)}.values())
        if name in reviewed or name not in truth.tags:
            outcomes = reviewed.get(name, {})
        elif truth.events is None:
            unknown = unknown_tags(truth, name, thresholds)
            outcomes = {e: e.label in truth.tags[name] for e in events if e.label not in unknown}
        else:
            outcomes = _by_boxes(truth, name, events)
        group = groups.setdefault(truth.groups.get(name, name), len(groups))
        rows += [(_score(e), column[e.label], group, outcomes.get(e, math.nan)) for e in events]
    scores, columns, recordings, are_right = np.array(rows, float).reshape(-1, 4).T
    return Evidence(scores, columns.astype(int), recordings.astype(int), are_right)


def _by_verdicts(
    truth: Labels, found: Mapping[str, list[Event]], thresholds: Mapping[str, float], follow: float
) -> dict[str, dict[Event, bool]]:
    """Verdicts find their detections by time, since their confidences may be another model's.

    A weak detection that came through by following a sure one is right more often than others
    of its score. So a class's verdicts count only down to the weakest that followed none.
    """
    outcomes, lowest, given = {}, dict(thresholds), 0
    for name in filter(truth.is_only_reviewed, found):
        said = {Event(*v.place): bool(v.correct) for v in agreed(truth.verdicts[name])}
        outcomes[name] = {
            e: said[place] for e, place in overlap_pairs(list(said), found[name]).items()
        }
        given += len(said)
        for event in outcomes[name]:
            if _score(event) < lowest[event.label] and not _follows(event, found[name], follow):
                lowest[event.label] = _score(event)
    kept = {
        name: {event: right for event, right in its.items() if _score(event) >= lowest[event.label]}
        for name, its in outcomes.items()
    }
    paired, used = (sum(map(len, each.values())) for each in (outcomes, kept))
    for count, reason in [
        (given - paired, "this model makes no such detection"),
        (paired - used, "their detections were made only by following a surer one"),
    ]:
        if count:
            say(f"Not used, since {reason}: {count:,} of {given:,} verdicts")
    return kept


def _follows(event: Event, others: list[Event], follow: float) -> bool:
    surer = (e for e in others if e.label == event.label and _score(e) > _score(event))
    return any(other.offset <= event.onset < other.offset + follow for other in surer)


def _score(event: Event) -> float:
    return event.confidence or 0.0


def _by_boxes(truth: Labels, name: str, events: list[Event]) -> dict[Event, bool]:
    boxes, spans = (truth.events or {})[name], truth.spans.get(name, [])
    windows = [span for span in spans if span.state == State.SOMEWHERE]
    paired = overlap_pairs(boxes, events)

    def is_in_window(event: Event) -> bool:
        middle = (event.onset + event.offset) / 2
        return any(w.label == event.label and w.start <= middle <= w.end for w in windows)

    return {e: e in paired or is_in_window(e) for e in judged_events(boxes, spans, events)[0]}
