"""A recording's spans on the grid of its feature frames."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from milsed.core.scores import runs_of
from milsed.core.spans import Span, State

STATE, CLASS, START, STOP = range(4)
EVERY_CLASS = -1


@dataclass(frozen=True)
class Timeline:
    """
    Attributes
    ----------
    rows : (spans, 4) int
        State, class, start and stop. Each is laid over those before it.
    """

    rows: np.ndarray
    frames: int
    classes: int

    @classmethod
    def of(
        cls, spans: Iterable[Span], columns: Mapping[str, int], frames: int, hop: float
    ) -> Timeline:
        rows = []
        for state, label, start, end in spans:
            if (label is None or label in columns) and start < frames * hop:
                first = min(round(start / hop), frames - 1)
                stop = max(first + 1, round(min(end / hop, frames)))
                rows.append((state, EVERY_CLASS if label is None else columns[label], first, stop))
        return cls(np.array(rows, int).reshape(-1, 4), frames, len(columns))

    def where(self, state: State) -> np.ndarray:
        return self.rows[self.rows[:, STATE] == state]

    @cached_property
    def is_whole(self) -> bool:
        """Whether it has only tags, so that every frame is alike."""
        tags = self.rows[:, STATE] != State.THROUGHOUT
        return bool((tags & (self.rows[:, STOP] - self.rows[:, START] == self.frames)).all())

    def whole_states(self) -> np.ndarray:
        """(1, classes), for a timeline that `is_whole`."""
        return Timeline(self.rows.clip(None, [3, self.classes, 0, 1]), 1, self.classes).states(0, 1)

    def states(self, start: int, stop: int, apart: int = 0) -> np.ndarray:
        """(frames, classes). SOMEWHERE holds only if all of its span is within these frames.

        An event ends `apart` frames before the next of its class, or calls that touch would
        be learned as one.
        """
        rows = self._parted(apart) if apart else self.rows
        states = np.zeros((stop - start, self.classes), np.int8)
        for state, column, first, last in rows[
            (rows[:, START] < stop) & (rows[:, STOP] > start)
        ].tolist():
            is_cut = state == State.SOMEWHERE and (first < start or last > stop)
            columns = slice(None) if column == EVERY_CLASS else column
            states[max(0, first - start) : last - start, columns] = (
                State.UNKNOWN if is_cut else state
            )
        return states

    def _parted(self, apart: int) -> np.ndarray:
        if apart not in self._by_apart:
            rows, events = self.rows.copy(), np.flatnonzero(self.rows[:, STATE] == State.THROUGHOUT)
            events = events[np.lexsort((rows[events, START], rows[events, CLASS]))]
            this, after = rows[events[:-1]], rows[events[1:]]
            shortest = this[:, STOP] - (this[:, STOP] - this[:, START]) // 3
            stops = np.clip(after[:, START] - apart, shortest, this[:, STOP])
            follows = (this[:, CLASS] == after[:, CLASS]) & (after[:, STOP] > this[:, STOP])
            rows[events[:-1], STOP] = np.where(follows, stops, this[:, STOP])
            self._by_apart[apart] = rows
        return self._by_apart[apart]

    @cached_property
    def _by_apart(self) -> dict[int, np.ndarray]:
        return {}

    @cached_property
    def heard(self) -> np.ndarray:
        """(stretches, 2): where anything is known."""
        if not (self.where(State.UNKNOWN)[:, CLASS] == EVERY_CLASS).any():
            return np.array([[0, self.frames]])
        known = np.ones(self.frames, bool)
        for state, column, start, stop in self.rows.tolist():
            if state != State.UNKNOWN:
                known[start:stop] = True
            elif column == EVERY_CLASS:
                known[start:stop] = False
        return runs_of(known)

    @cached_property
    def bags(self) -> dict[tuple[int, int], list[int]]:
        """Each stretch that holds some classes somewhere, and those classes."""
        bags: dict[tuple[int, int], list[int]] = {}
        for _, column, start, stop in self.where(State.SOMEWHERE).tolist():
            bags.setdefault((start, stop), []).append(column)
        return bags

    def resolved(self, found: np.ndarray) -> Timeline:
        """With these rows in place of all that was only known to be somewhere."""
        rows = self.rows.copy()
        rows[rows[:, STATE] == State.SOMEWHERE, STATE] = State.ABSENT
        rows = np.concatenate([rows, np.array(found, int).reshape(-1, 4)])
        order = np.argsort(rows[:, STATE] == State.THROUGHOUT, kind="stable")
        return Timeline(rows[order], self.frames, self.classes)

    def pieces(self, longest: int) -> list[tuple[int, int]]:
        """What is heard, in stretches of at most about `longest` frames that cut no bag."""
        if self.is_whole:
            return [(0, self.frames)]
        pieces: list[tuple[int, int]] = []
        firsts, lasts = np.sort(np.array(list(self.bags), int).reshape(-1, 2), axis=0).T
        for start, stop in self.heard.tolist():
            cuts = np.arange(start + longest, stop, longest)
            # No bag is open where as many have ended as have begun.
            cuts = cuts[firsts.searchsorted(cuts) == lasts.searchsorted(cuts, "right")]
            pieces += pairwise([start, *cuts.tolist(), stop])
        return pieces
