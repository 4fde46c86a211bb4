"""The one sliding window, for files and for live audio."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np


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

    def with_hop(self, seconds: float) -> "Windowing":
        """Shorter windows, for less delay, if that leaves the scores as they are."""
        hop = math.ceil(seconds / self.granule - 1e-6) * self.granule
        return replace(self, window=hop + self.context + self.ahead) if self.is_local else self


class Window(NamedTuple):
    waveform: np.ndarray
    rate: int
    start: float
    keep: tuple[float, float]  # the span of the recording that this window answers for
    is_last: bool


class Cutter:
    """Takes blocks of any size, and gives windows that do not depend on those sizes."""

    def __init__(self, windowing: Windowing, rate: int) -> None:
        self._windowing, self._rate = windowing, rate
        self._size = round(windowing.window * rate)
        self._blocks: list[np.ndarray] = []
        self._held = 0
        self._count = 0

    def cut(self, blocks: Iterable[np.ndarray]) -> Iterator[Window]:
        for block in blocks:
            yield from self.push(block)
        yield from self.finish()

    def push(self, block: np.ndarray) -> Iterator[Window]:
        self._blocks.append(block)
        self._held += len(block)
        while self._held > self._size:
            window = self._window(is_last=False)
            step = self._first_sample(self._count + 1) - self._first_sample(self._count)
            self._blocks = [self._blocks[0][step:]]
            self._held -= step
            self._count += 1
            yield window

    def finish(self) -> Iterator[Window]:
        if self._held:
            yield self._window(is_last=True)
        self._blocks, self._held = [], 0

    def _first_sample(self, count: int) -> int:
        return round(count * self._windowing.hop * self._rate)

    def _window(self, is_last: bool) -> Window:
        if len(self._blocks) > 1:
            self._blocks = [np.concatenate(self._blocks)]
        hop, context, count = self._windowing.hop, self._windowing.context, self._count
        keep_from = count * hop + context if count else 0.0
        keep_to = math.inf if is_last else (count + 1) * hop + context
        start = self._first_sample(count) / self._rate
        waveform = self._blocks[0][: self._size]
        return Window(waveform, self._rate, start, (keep_from, keep_to), is_last)
