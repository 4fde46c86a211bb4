"""Figures that need no threshold: average precision of tags, and PSDS of frame scores.

PSDS is scenario 1 of DCASE Task 4: an intersection of 0.7 both ways, no cost for
cross-triggers, a cost of one standard deviation across classes, and up to 100 false
positives an hour. It is exact over all thresholds.
"""

from collections.abc import Sequence

import numpy as np
from sklearn.metrics import average_precision_score

from milsed.core.scores import Scores
from milsed.labels import Event

INTERSECTION = 0.7
MOST_FALSE_PER_HOUR = 100.0
TOLERANCE = 1e-6  # seconds


def average_precisions(
    truth: np.ndarray, scores: np.ndarray, known: np.ndarray | None = None
) -> np.ndarray:
    """Per class, from arrays of shape (clips, classes); NaN for a class with no clips."""
    known = np.ones(truth.shape, bool) if known is None else known
    columns = ((t[k], s[k]) for t, s, k in zip(truth.T, scores.T, known.T, strict=True))
    return np.array([average_precision_score(t, s) if t.any() else np.nan for t, s in columns])


def psds(references: Sequence[Sequence[Event]], scores: Sequence[Scores]) -> float:
    """The polyphonic sound detection score, over the classes that the reference has."""
    hours = sum(each.edges[-1] - each.edges[0] for each in scores) / 3600
    curves = []
    for label in sorted({event.label for events in references for event in events}):
        spans = [_union([e[:2] for e in events if e.label == label]) for events in references]
        changes = [np.zeros((0, 3))]
        if label in scores[0].classes:
            column = list(scores[0].classes).index(label)
            files = zip(spans, scores, strict=True)
            changes += [
                _changes(truth, each.values[:, column], each.edges) for truth, each in files
            ]
        found, false = _operating_points(np.concatenate(changes))
        curves.append((false / hours, found / sum(map(len, spans))))
    if not curves:
        return 0.0
    rates = np.unique(np.concatenate([false for false, _ in curves]))
    rates = rates[rates < MOST_FALSE_PER_HOUR]
    recalls = np.array(
        [found[np.searchsorted(false, rates, "right") - 1] for false, found in curves]
    )
    effective = np.maximum(recalls.mean(axis=0) - recalls.std(axis=0), 0)
    return float(effective @ np.diff(rates, append=MOST_FALSE_PER_HOUR) / MOST_FALSE_PER_HOUR)


def _union(spans: list[tuple[float, float]]) -> np.ndarray:
    joined: list[list[float]] = []
    for onset, offset in sorted(spans):
        if joined and onset <= joined[-1][1]:
            joined[-1][1] = max(joined[-1][1], offset)
        elif offset > onset:
            joined.append([onset, offset])
    return np.reshape(joined, (-1, 2))


def _changes(truth: np.ndarray, values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Rows of (threshold, change in events found, change in false detections).

    As the threshold falls, frames switch on one at a time, and join the runs beside them.
    """
    onsets, offsets = truth.T
    knots = np.concatenate([[0], truth.ravel()])
    true_time = np.concatenate([[0], np.cumsum(np.diff(knots) * (np.arange(truth.size) % 2))])
    inside, times = np.interp(edges, knots, true_time).tolist(), edges.tolist()
    firsts, stops = np.searchsorted(offsets, edges, "right"), np.searchsorted(onsets, edges)
    needed, covered = INTERSECTION * (offsets - onsets) - TOLERANCE, np.zeros(len(truth))

    def count(start: int, stop: int, sign: int) -> tuple[int, int]:
        if start == stop:
            return 0, 0
        if inside[stop] - inside[start] < INTERSECTION * (times[stop] - times[start]) - TOLERANCE:
            return 0, sign
        found = 0
        for event in range(firsts[start], stops[stop]):
            found -= int(covered[event] >= needed[event])
            overlap = min(offsets[event], times[stop]) - max(onsets[event], times[start])
            covered[event] += sign * overlap
            found += int(covered[event] >= needed[event])
        return found, 0

    start_of = list(range(len(times)))  # of the run that stops at each edge
    stop_of = list(range(len(times)))  # of the run that starts at each edge
    changes = []
    for frame in np.argsort(-values, kind="stable").tolist():
        start, stop = start_of[frame], stop_of[frame + 1]
        stop_of[start], start_of[stop] = stop, start
        (a, b), (c, d), (e, f) = (
            count(start, frame, -1),
            count(frame + 1, stop, -1),
            count(start, stop, 1),
        )
        if a + c + e or b + d + f:
            changes.append((values[frame], a + c + e, b + d + f))
    return np.reshape(changes, (-1, 3))


def _operating_points(changes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The most events found at up to each count of false detections, in rising order."""
    changes = changes[np.argsort(-changes[:, 0], kind="stable")]
    is_complete = np.diff(changes[:, 0], append=-np.inf) < 0  # equal scores switch on together
    found, false = np.vstack([[0, 0], np.cumsum(changes[:, 1:], axis=0)[is_complete]]).T
    order = np.argsort(false, kind="stable")
    return np.maximum.accumulate(found[order]), false[order]
