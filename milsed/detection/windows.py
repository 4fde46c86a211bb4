"""The one sliding window, for files and for live audio."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from milsed.core.scores import Scores


@dataclass(frozen=True)
class Windowing:
    """How a model wants long audio cut, in seconds.

    Each window is scored whole, and then `context` is thrown away from its start and `ahead`
    from its end, except at the ends of the recording.
    Windows start on multiples of `granule`, so that all share one grid of frames.
    """

    window: float
    context: float
    ahead: float
    granule: float
    is_local: bool = False  # scores are the same for any window with this much context

    @property
    def hop(self) -> float:
        granules = math.floor((self.window - self.context - self.ahead) / self.granule + 1e-6)
        return max(1, granules) * self.granule

    def in_granules(self, seconds: float) -> float:
        """At least this long, and at least one granule."""
        return max(1, math.ceil(seconds / self.granule - 1e-6)) * self.granule

    def with_hop(self, seconds: float) -> Windowing:
        """Shorter windows, for less delay, if that leaves the scores as they are."""
        window = self.in_granules(seconds) + self.context + self.ahead
        return replace(self, window=window) if self.is_local else self


class Window(NamedTuple):
    waveform: np.ndarray
    rate: int
    start: float
    keep: tuple[float, float]  # the span of the recording that this window answers for, if any
    is_last: bool

    def divide(self, scores: Scores) -> tuple[Scores | None, Scores | None]:
        """From its scores: those that it answers for, and the later ones, which may yet change."""
        first, last = self.keep
        if not first and self.is_last:
            return scores, None
        scores = scores.shifted(self.start)
        final = scores.between(first, last) if first < last else None
        return final, None if self.is_last else scores.between(last, math.inf)


class Cutter:
    """Takes blocks of any size, and gives windows that do not depend on those sizes.

    Parameters
    ----------
    every
        Also give a window while it is still filling, so that one comes this often, in seconds.
    """

    def __init__(self, windowing: Windowing, rate: int, every: float | None = None) -> None:
        self._windowing, self._rate = windowing, rate
        self._every = every or windowing.window
        self._blocks: list[np.ndarray] = []
        self._held = 0
        self._count = 0
        self._kept_to = 0.0
        self._early_looks = self._looks_within(windowing.window)

    def cut(self, blocks: Iterable[np.ndarray]) -> Iterator[Window]:
        for block in blocks:
            yield from self.push(block)
        yield from self.finish()

    def push(self, block: np.ndarray) -> Iterator[Window]:
        if len(block):
            self._blocks.append(block)
            self._held += len(block)
        while self._held > self._size:
            window = self._window(is_last=False)
            if self._early_looks:
                self._early_looks -= 1
            else:
                self._advance()
            yield window

    def finish(self) -> Iterator[Window]:
        if self._held:
            yield self._window(is_last=True)
        self._blocks, self._held = [], 0

    @property
    def _missing(self) -> float:
        """The seconds that the next window will lack of a full one."""
        return self._early_looks * self._every

    @property
    def _size(self) -> int:
        return round((self._windowing.window - self._missing) * self._rate)

    def _looks_within(self, seconds: float) -> int:
        return math.ceil(seconds / self._every - 1e-6) - 1

    def _first_sample(self, count: int) -> int:
        return round(count * self._windowing.hop * self._rate)

    def _advance(self) -> None:
        step = self._first_sample(self._count + 1) - self._first_sample(self._count)
        self._blocks = [self._blocks[0][step:]]
        self._held -= step
        self._count += 1
        self._early_looks = self._looks_within(self._windowing.hop)

    def _window(self, is_last: bool) -> Window:
        if len(self._blocks) > 1:
            self._blocks = [np.concatenate(self._blocks)]
        windowing, keep_from = self._windowing, self._kept_to
        if is_last:
            self._kept_to = math.inf
        elif windowing.is_local or not self._early_looks:
            keep_to = (self._count + 1) * windowing.hop + windowing.context - self._missing
            if keep_to > windowing.granule / 2:  # rounding must not make a span out of nothing
                self._kept_to = keep_to
        start = self._first_sample(self._count) / self._rate
        waveform = self._blocks[0][: self._size]
        return Window(waveform, self._rate, start, (keep_from, self._kept_to), is_last)
