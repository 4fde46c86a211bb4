"""Detection on audio that is still arriving."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import ClassVar

import numpy as np
from threadpoolctl import ThreadpoolController

from milsed.audio.mixing import Mixer
from milsed.core.errors import MilsedError
from milsed.core.scores import Scores
from milsed.detection.notices import Notices
from milsed.detection.scoring import Scoring
from milsed.detection.windows import Cutter, Window
from milsed.labels.labels import Event


class Listener[Report](ABC):
    """Takes blocks of any size, and gives reports that do not depend on those sizes."""

    uses_provisional_scores: ClassVar[bool] = False

    def __init__(self, detector: Scoring, rate: int, channel: int | None, hop: float) -> None:
        if not 0 < hop < math.inf:
            raise MilsedError(f"the hop is a number of seconds above 0, which {hop:g} is not")
        self._detector, self._mixer = detector, Mixer(rate, channel)
        self._decoder, self._threads = detector.decoder(), ThreadpoolController()
        windowing = detector.windowing.with_hop(hop)
        looks_early = windowing.is_local or self.uses_provisional_scores
        self._cutter = Cutter(windowing, rate, windowing.in_granules(hop) if looks_early else None)
        self._delay = windowing.window - windowing.context + self._decoder.delay
        if not windowing.is_local:  # then no score is final until the first window is full
            self._delay = max(self._delay, windowing.window + detector.resolution)
        notices = Notices(detector)
        notices.add_rate("the live audio", rate)
        notices.finish()

    @property
    def delay(self) -> float:
        """The most audio, in seconds, that must follow an event's end before it is given.

        It grows a little once several channels have arrived to be mixed.
        """
        return self._delay + self._mixer.delay

    def push(self, block: np.ndarray) -> list[Report]:
        """Add samples, shaped (samples,) or (samples, channels)."""
        return self._listen(self._cutter.push(self._mixer.push(block)))

    def finish(self) -> list[Report]:
        """End the stream, and with it the events that were still open."""
        return self._listen([*self._cutter.push(self._mixer.finish()), *self._cutter.finish()])

    def events(self, blocks: Iterable[np.ndarray]) -> Iterator[Report]:
        for block in blocks:
            yield from self.push(block)
        yield from self.finish()

    def _listen(self, windows: Iterable[Window]) -> list[Report]:
        reports = []
        for window in windows:
            with self._threads.limit(limits=1, user_api="blas"):  # idle threads would spin
                scores = self._detector.score_waveform(window.waveform, window.rate)
            final, provisional = window.divide(scores)
            finished = self._decoder.push(final, is_last=window.is_last) if final else []
            reports += self._report(finished, provisional)
        return reports

    @abstractmethod
    def _report(self, finished: list[Event], provisional: Scores | None) -> list[Report]:
        """`provisional` runs up to the present, and is None once the stream has ended."""


class LiveDetector(Listener[Event]):
    """Gives the events that a file of the same audio would, each once, after it has ended.

    Examples
    --------
    ::

        for event in model.live(rate=48000).events(microphone_blocks):
            print(event.onset, event.offset, event.label)
    """

    def _report(self, finished: list[Event], provisional: Scores | None) -> list[Event]:
        return finished
