"""When each class sounds in the training clips: as the user gave it, or as the model sees it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from milsed.augment.remix import to_power
from milsed.features.cache import CachedFeatures

SHARE_OF_PEAK = 0.4  # a frame is on above this share of its clip's peak for the class
BRIDGED_STEPS = 5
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
) -> FrameLabels:
    """Turn the model's `scores` for each entry into times, for the classes among its tags."""
    spans, peaks, alone, backgrounds = [], [], [], []
    for entry, its_scores in enumerate(scores):
        frames = features[entry]
        found = (
            given[entry] if entry in given else _spans(its_scores, tags[entry], stride, len(frames))
        )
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


def _spans(scores: np.ndarray, tags: np.ndarray, stride: int, frames: int) -> np.ndarray:
    rows = []
    for column in np.flatnonzero(tags):
        smooth = ndimage.median_filter(scores[:, column], 3, mode="nearest")
        on = np.pad(smooth >= SHARE_OF_PEAK * smooth.max(), BRIDGED_STEPS)
        on = ndimage.binary_closing(on, np.ones(BRIDGED_STEPS))
        edges = (np.flatnonzero(np.diff(on)) + 1 - BRIDGED_STEPS) * stride
        rows += [(column, *span) for span in np.minimum(edges, frames).reshape(-1, 2)]
    return np.array(rows, int).reshape(-1, 3)
