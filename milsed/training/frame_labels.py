"""When each class sounds in the training clips: as the user gave it, or as the model sees it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from milsed.augment.remix import to_power
from milsed.features.cache import CachedFeatures

SHARE_OF_PEAK = 0.2  # a frame is on above this share of its clip's peak for the class
EDGE_REACH = 12  # frames that an edge may move, to where the level changes most
EDGE_SPAN = 8  # frames that are compared to either side of it
SURE_PEAK = 0.3
MOST_OVERLAP = 0.2  # of a pasted event's frames may hold another class as well
LEAST_QUIET_FRAMES = 25
MEAN_OVER_MEDIAN = 1.5  # for the power of noise in a mel band

ENTRY, CLASS, START, STOP = range(4)


def activity_of(spans: np.ndarray, frames: int, classes: int) -> np.ndarray:
    """Boolean (frames, classes), from rows that end in class, start and stop."""
    activity = np.zeros((frames, classes), bool)
    for column, start, stop in spans[:, -3:].tolist():
        activity[start:stop, column] = True
    return activity


@dataclass(frozen=True)
class FrameLabels:
    """Times for every entry, in feature frames.

    Attributes
    ----------
    spans : (events, 4) int
        Entry, class, start and stop, in order of entry.
    is_clear : (events,) bool
        The event is sure enough, and alone enough, to be pasted into other clips.
    backgrounds : (entries, bands)
        The power between an entry's events, or 0 if they leave no room.
    """

    spans: np.ndarray
    is_clear: np.ndarray
    backgrounds: np.ndarray

    def activity(self, entry: int, frames: int, classes: int) -> np.ndarray:
        first, stop = self._entries.searchsorted((entry, entry + 1))
        return activity_of(self.spans[first:stop], frames, classes)

    @cached_property
    def _entries(self) -> np.ndarray:
        return np.ascontiguousarray(self.spans[:, ENTRY])

    @cached_property
    def clear_by_class(self) -> list[np.ndarray]:
        clear = self.spans[self.is_clear]
        return [clear[clear[:, CLASS] == column] for column in np.unique(clear[:, CLASS])]


def label_frames(
    features: CachedFeatures,
    tags: np.ndarray,
    scores: Iterable[np.ndarray],
    given: Mapping[int, np.ndarray],
    stride: int,
    gap: int,
) -> FrameLabels:
    """Turn the model's `scores` for each entry into times, for the classes among its tags.

    A pause of up to `gap` scores stays within its event, so that ticks or barks are learned
    and pasted as a series.
    """
    spans, peaks, alone, backgrounds = [], [], [], []
    for entry, its_scores in enumerate(scores):
        frames = features[entry]
        found = given.get(entry)
        if found is None:
            found = _at_level_changes(_spans(its_scores, tags[entry], gap), stride, frames)
        sounding = activity_of(found, len(frames), tags.shape[1]).sum(axis=1)
        for column, start, stop in found.tolist():
            spans.append((entry, column, start, stop))
            peaks.append(1.0 if entry in given else its_scores[:, column].max())
            alone.append(np.mean(sounding[start:stop] > 1) < MOST_OVERLAP and stop - start > stride)
        quiet = frames[sounding == 0][::2].astype(np.float32)
        has_room = 2 * len(quiet) >= LEAST_QUIET_FRAMES
        background = MEAN_OVER_MEDIAN * to_power(np.median(quiet, axis=0)) if has_room else 0
        backgrounds.append(np.zeros(frames.shape[1], np.float32) + background)

    table, peak = np.array(spans, int).reshape(-1, 4), np.array(peaks)
    is_clear = np.array(alone, bool)
    for column in np.unique(table[:, CLASS]):
        # A class that the model is still unsure of needs pasting most, so its better half counts.
        rows = table[:, CLASS] == column
        is_clear[rows] &= peak[rows] >= min(SURE_PEAK, np.median(peak[rows]))
    return FrameLabels(table, is_clear, np.array(backgrounds))


def _spans(scores: np.ndarray, tags: np.ndarray, gap: int) -> list[tuple[int, int, int]]:
    rows = []
    for column in np.flatnonzero(tags).tolist():
        smooth = ndimage.median_filter(scores[:, column], 3, mode="nearest")
        on = np.flatnonzero(smooth >= SHARE_OF_PEAK * smooth.max())
        runs = np.split(on, np.flatnonzero(np.diff(on) > gap + 1) + 1)
        rows += [(column, run[0], run[-1] + 1) for run in runs if len(run)]
    return rows


def _at_level_changes(
    spans: list[tuple[int, int, int]], stride: int, frames: np.ndarray
) -> np.ndarray:
    """From scores to frames. Unless tied to the audio, edges drift with each round of labels."""
    level = np.pad(frames.mean(axis=1, dtype=np.float32), EDGE_SPAN, "edge")
    rise = np.correlate(level, np.repeat([-1.0, 1.0], EDGE_SPAN))  # into each frame
    rows = []
    for column, first, last in spans:
        start, stop = first * stride, min(last * stride, len(frames))
        inwards = min(EDGE_REACH, (stop - start - 1) // 2)
        if start > 0:
            earliest = max(0, start - EDGE_REACH)
            start = earliest + int(rise[earliest : start + inwards + 1].argmax())
        if stop < len(frames):
            stop += int(rise[stop - inwards : stop + EDGE_REACH + 1].argmin()) - inwards
        rows.append((column, start, stop))
    return np.array(rows, int).reshape(-1, 3)
