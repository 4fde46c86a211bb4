"""When each class sounds in the training clips: as the user gave it, and as the model finds it."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from milsed.core.spans import State
from milsed.data.timeline import Timeline
from milsed.training.examples import Examples

ENTRY, STATE, CLASS, START, STOP = range(5)


class Kind(IntEnum):
    """How a class's events relate to what rises above the background."""

    CALLS = 0  # each is a sound that rises
    MASKED = 1  # calls beside louder sounds, as a murmur lies between heartbeats
    STEADY = 2  # it also sounds where nothing rises, as rain does


@dataclass(frozen=True)
class ModelLabels:
    """The model's own times for all that is only known to be somewhere, in feature frames.

    Attributes
    ----------
    rows : (spans, 5) int
        Entry, state, class, start and stop, in order of entry.
    is_clear : (spans,) bool
        The event is sure enough, and alone enough, to be pasted into other clips.
    kinds : (classes,) of Kind
    """

    rows: np.ndarray
    is_clear: np.ndarray
    kinds: np.ndarray

    def of(self, entry: int) -> np.ndarray:
        first, stop = self._entries.searchsorted((entry, entry + 1))
        return self.rows[first:stop, STATE:]

    @cached_property
    def _entries(self) -> np.ndarray:
        return np.ascontiguousarray(self.rows[:, ENTRY])


class FrameLabels:
    """The user's labels, with the model's in place of their tags once there are any."""

    def __init__(self, examples: Examples, found: ModelLabels | None) -> None:
        self._examples, self.found, self._timelines = examples, found, dict[int, Timeline]()

    def __getitem__(self, entry: int) -> Timeline:
        if entry not in self._timelines:
            given = self._examples.timeline(entry)
            self._timelines[entry] = given.resolved(self.found.of(entry)) if self.found else given
        return self._timelines[entry]

    @cached_property
    def events_by_class(self) -> list[np.ndarray]:
        """Rows, as in `ModelLabels`, of the events that may be drawn, for each class with any."""
        parts = [self.found.rows[self.found.is_clear]] if self.found else [np.zeros((0, 5), int)]
        for entry in self._examples.detailed.tolist():
            boxes = self._examples.timeline(entry).where(State.THROUGHOUT)
            parts.append(np.insert(boxes, 0, entry, axis=1))
        events = np.concatenate(parts)
        return [events[events[:, CLASS] == column] for column in np.unique(events[:, CLASS])]
