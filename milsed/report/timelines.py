"""Finding the events at a time, without going through all of a long recording's."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from itertools import accumulate

from milsed.labels import Event


class Timeline:
    def __init__(self, events: Iterable[Event]) -> None:
        self._events = sorted(events, key=lambda event: event[:3])
        self._onsets = [event.onset for event in self._events]
        self._reaches = list(accumulate((event.offset for event in self._events), max))

    def touches(self, start: float, end: float) -> bool:
        return bisect_left(self._reaches, start) < bisect_right(self._onsets, end)

    def between(self, start: float, end: float) -> list[Event]:
        near = self._events[bisect_left(self._reaches, start) : bisect_right(self._onsets, end)]
        return [event for event in near if event.offset >= start]
