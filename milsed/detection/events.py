"""From frame scores to events and tags.

Scores pass a median filter. A run of frames at or above the edge threshold is a candidate,
and candidates within the gap of each other join. With no gap, one that dips deeply enough is two.
It is an event if its peak reaches the class's threshold, or if it soon follows one that did.
Its confidence follows from the peak.
A tag "from strong" is a class with an event; a tag "from model" is a class whose pooled score
reaches the threshold. Every threshold is on the score, even where confidences are probabilities.
"""

import copy
import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from milsed.core.scores import Scores, runs_of
from milsed.labels.labels import Event
from milsed.recipes.schema import Decision

FINE_RESOLUTION = 0.004  # seconds; finer frames than these get finer times than milliseconds
LONGEST_DIP = 16  # frames from a parting to the rise that shows it, which bounds the live delay
PROMISING = 0.5  # of the way from the edge threshold to the class's own


@dataclass
class _Candidate:
    onset: float
    offset: float  # infinite while the run goes on
    peak: float
    low: float = math.inf  # the lowest score since the peak
    low_at: float = 0.0


def _parted(
    current: _Candidate, values: np.ndarray, centres: np.ndarray, dip: float, longest: float
) -> Iterator[_Candidate]:
    """Carry it through these frames, with a new one after each dip. The last is still open."""
    for value, centre in zip(values.tolist(), centres.tolist(), strict=True):
        if current.low <= (1 - dip) * min(current.peak, value):
            parting = max(current.low_at, centre - longest)
            yield replace(current, offset=parting)
            current = _Candidate(parting, math.inf, value)
        elif value > current.peak:
            current.peak, current.low = value, math.inf
        elif value < current.low:
            current.low, current.low_at = value, centre
    yield current


class EventDecoder:
    """Decodes one recording. How its scores are divided among calls makes no difference.

    Parameters
    ----------
    confidence
        Gives an event's confidence from its class and its peak. By default it is the peak.
    strict
        The classes of which every event must reach the threshold, even just after another.
    """

    def __init__(
        self,
        decision: Decision,
        thresholds: np.ndarray,
        resolution: float,
        confidence: Callable[[str, float], float] = lambda _, peak: peak,
        strict: Collection[str] = (),
    ) -> None:
        self._decision, self._thresholds = decision, thresholds
        self._confidence, self._strict = confidence, strict
        self._edge_thresholds = np.minimum(thresholds, decision.edge_threshold or 1.0)
        self._reach = int(decision.median / resolution / 2 + 1e-6)
        self._resolution = resolution
        self._longest_dip = LONGEST_DIP * resolution if decision.dip else 0.0
        self._digits = 3 if resolution >= FINE_RESOLUTION else 6
        self._waiting: Scores | None = None  # frames whose median needs what is still to come
        self._behind: np.ndarray | None = None  # and what came before them
        self._previous: tuple[np.ndarray, float] | None = None  # the last frame, and its centre
        self._open: dict[int, _Candidate] = {}
        self._sure_until = np.full(len(thresholds), -np.inf)
        self._long_enough = math.inf
        self.peaks = np.zeros(len(thresholds), np.float32)
        self.pooled = np.zeros(len(thresholds), np.float32)

    @property
    def tag_scores(self) -> np.ndarray:
        return self.peaks if self._decision.tags == "strong" else self.pooled

    @property
    def tags(self) -> np.ndarray:
        return self.tag_scores >= self._thresholds

    @property
    def delay(self) -> float:
        """The most seconds of scores that must follow an event's end before it is given."""
        wait = max(self._decision.gap, *self._decision.gaps.values(), self._longest_dip)
        return wait + (self._reach + 2) * self._resolution

    def preview(self, scores: Scores, long_enough: float) -> list[Event]:
        """The events that would still come if these scores were the last. It changes nothing.

        A candidate that lasts `long_enough` needs only a promising peak, which may yet rise.
        """
        twin = copy.copy(self)
        twin._long_enough = long_enough
        twin._open = {column: replace(candidate) for column, candidate in self._open.items()}
        twin._sure_until = self._sure_until.copy()
        return twin.push(scores, is_last=True)

    def push(self, scores: Scores, *, is_last: bool) -> list[Event]:
        """Take the next scores, and return the events that nothing later can change."""
        self.pooled = np.maximum(self.pooled, scores.pooled)
        values, edges = self._median(scores, is_last)
        if not len(values):
            return []
        highest = values.max(axis=0)
        self.peaks = np.maximum(self.peaks, highest)
        closed = [
            (column, candidate)
            for column in sorted({*np.flatnonzero(highest >= self._edge_thresholds), *self._open})
            for candidate in self._follow(
                column, scores.classes[column], values[:, column], edges, is_last
            )
            if self._counts(column, scores.classes[column], candidate)
        ]
        self._previous = values[-1], (edges[-2] + edges[-1]) / 2
        digits, tick = self._digits, 10**-self._digits
        end = math.floor(edges[-1] * 10**digits + 1e-6) / 10**digits  # rounding must not pass it
        events = []
        for column, candidate in closed:
            offset = min(round(candidate.offset, digits), end)
            onset = max(0.0, min(round(candidate.onset, digits), round(offset - tick, digits)))
            label = scores.classes[column]
            events.append(Event(onset, offset, label, self._confidence(label, candidate.peak)))
        return sorted(events)

    def _counts(self, column: int, label: str, candidate: _Candidate) -> bool:
        if candidate.peak >= self._thresholds[column]:
            self._sure_until[column] = candidate.offset + self._decision.follow
            return True
        if candidate.offset - candidate.onset >= self._long_enough:
            edge = self._edge_thresholds[column]
            if candidate.peak >= edge + PROMISING * (self._thresholds[column] - edge):
                return True
        return label not in self._strict and bool(candidate.onset < self._sure_until[column])

    def _median(self, scores: Scores, is_last: bool) -> tuple[np.ndarray, np.ndarray]:
        reach = self._reach
        if not reach:
            return scores.values, scores.edges
        if self._waiting is not None:
            scores = Scores.join([self._waiting, scores])
        if self._behind is None:
            self._behind = scores.values[:1].repeat(reach, axis=0)
        beyond = scores.values[-1:].repeat(reach * is_last, axis=0)
        padded = np.concatenate([self._behind, scores.values, beyond])
        ready = max(0, len(padded) - 2 * reach)
        self._behind = padded[ready : ready + reach]
        self._waiting = Scores(scores.values[ready:], scores.edges[ready:], scores.pooled, ())
        if not ready:
            return padded[:0], scores.edges[:1]
        around = np.sort(sliding_window_view(padded, 2 * reach + 1, axis=0), axis=-1)
        return around[..., reach], scores.edges[: ready + 1]

    def _follow(
        self, column: int, label: str, values: np.ndarray, edges: np.ndarray, is_last: bool
    ) -> Iterator[_Candidate]:
        """Advance one class through these frames, and yield the candidates that close."""
        gap = self._decision.gaps.get(label, self._decision.gap)
        gap, dip = gap + 1e-9, 0 if gap else self._decision.dip
        current = self._open.pop(column, None)
        active = values >= self._edge_thresholds[column]
        if current and current.offset == math.inf and not active[0]:
            current.offset = self._crossing(column, values, edges, 0)
        for first, stop in runs_of(active).tolist():
            if current is None or current.offset < math.inf:
                onset = self._crossing(column, values, edges, first)
                if current and onset - current.offset > gap:
                    yield current
                    current = None
                current = current or _Candidate(onset, math.inf, 0.0)
            if dip:
                centres = (edges[first:stop] + edges[first + 1 : stop + 1]) / 2
                run = values[first:stop]
                *earlier, current = _parted(current, run, centres, dip, self._longest_dip)
                yield from earlier
            else:
                current.peak = max(current.peak, float(values[first:stop].max()))
            goes_on = stop == len(values)
            current.offset = math.inf if goes_on else self._crossing(column, values, edges, stop)
        if current is None:
            return
        # No later onset can come before the centre of the last frame.
        if is_last or (edges[-2] + edges[-1]) / 2 - current.offset > gap:
            current.offset = min(current.offset, float(edges[-1]))
            yield current
        else:
            self._open[column] = current

    def _crossing(self, column: int, values: np.ndarray, edges: np.ndarray, frame: int) -> float:
        """When the score crosses the edge threshold on its way into `frame`."""
        if self._decision.interpolate and frame:
            before, then = float(values[frame - 1]), (edges[frame - 1] + edges[frame]) / 2
        elif self._decision.interpolate and self._previous:
            before, then = float(self._previous[0][column]), self._previous[1]
        else:
            return float(edges[frame])
        share = (self._edge_thresholds[column] - before) / (float(values[frame]) - before)
        return float(then + share * ((edges[frame] + edges[frame + 1]) / 2 - then))
