"""Segment and event counts by sed_eval's rules, to which the tests hold them.

sed_eval itself takes time in proportion to a recording's length and to the square of its number of
events, and knows no points.
"""

import numpy as np

from milsed.metrics.counts import Counts
from milsed.metrics.pairing import COLLAR, Sides, Times, agreement_graph, paired_counts

SEGMENT = 1.0  # seconds
OFFSET_SHARE = 0.2  # of the reference event's length


def segment_counts(sides: Sides) -> Counts:
    """A point counts in the segment that it lies in."""
    parts = []
    for (groups, times), step in (sides.truth, (1, 0)), (sides.guess, (0, 1)):
        firsts = np.floor(times.onsets / SEGMENT)
        stops = np.maximum(firsts + 1, np.ceil(times.offsets / SEGMENT))
        steps = np.tile(step, (len(groups), 1))
        parts += [(groups, firsts, steps), (groups, stops, -steps)]
    groups, edges, lengths, events = _swept(*map(np.concatenate, zip(*parts, strict=True)))
    is_on = np.column_stack([events.all(axis=1), events > 0]).astype(int)
    file, label = np.divmod(groups, sides.classes)
    by_class, by_file = np.zeros((sides.classes, 3), int), np.zeros((sides.files, 3), int)
    np.add.at(by_class, label, is_on * lengths[:, None])
    np.add.at(by_file, file, is_on * lengths[:, None])

    # In a segment, a miss and a false alarm together are one substitution.
    file, _, lengths, sounding = _swept(file, edges, np.diff(is_on, axis=0, prepend=0))
    errors = np.zeros(sides.files, int)
    np.add.at(errors, file, lengths * (sounding[:, 1:].max(axis=1) - sounding[:, 0]))
    return Counts(by_class, by_file, errors)


def _swept(groups: np.ndarray, edges: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, ...]:
    """The groups and edges in order; and from each edge to the next, the length and the sums.

    Each group's steps add up to nothing, so that one running sum serves them all.
    """
    order = np.lexsort((edges, groups))
    lengths = np.diff(edges[order], append=0).astype(int)
    return groups[order], edges[order], lengths, np.cumsum(steps[order], axis=0)


def event_counts(sides: Sides) -> Counts:
    """Pair events by their onsets and offsets, and points by their onsets."""
    graph = agreement_graph(sides, _within_collars, lambda _: COLLAR)
    return paired_counts(sides, graph)


def _within_collars(truth: Times, guess: Times) -> np.ndarray:
    allowed = np.maximum(COLLAR, OFFSET_SHARE * truth.lengths)
    starts_together = np.abs(truth.onsets - guess.onsets) <= COLLAR
    return starts_together & (np.abs(truth.offsets - guess.offsets) <= allowed)
