"""Detection on audio that is still arriving."""

from collections.abc import Iterable, Iterator

import numpy as np

from milsed.audio.mixing import Mixer
from milsed.detection.engine import score_window
from milsed.detection.notices import Notices
from milsed.detection.scoring import Scoring
from milsed.detection.windows import Cutter, Window
from milsed.labels.labels import Event


class LiveDetector:
    """Takes blocks of any size, and gives the events that a file of the same audio would.

    Examples
    --------
    ::

        for event in model.live(rate=48000).events(microphone_blocks):
            print(event.onset, event.offset, event.label)
    """

    def __init__(self, detector: Scoring, rate: int, channel: int | None, hop: float) -> None:
        windowing, decision = detector.windowing.with_hop(hop), detector.decision
        self._detector, self._mixer = detector, Mixer(rate, channel)
        self._cutter, self._decoder = Cutter(windowing, rate), detector.decoder()
        gap = max([decision.gap, *decision.gaps.values()])
        settling = gap + decision.median / 2 + 2 * detector.resolution
        self._delay = windowing.window - windowing.context + settling
        notices = Notices(detector)
        notices.add_rate("the live audio", rate)
        notices.finish()

    @property
    def delay(self) -> float:
        """The most audio, in seconds, that must follow an event's end before it is given.

        It grows a little once several channels have arrived to be mixed. Nothing is given
        before one whole window has arrived.
        """
        return self._delay + self._mixer.delay

    def push(self, block: np.ndarray) -> list[Event]:
        """Add samples, shaped (samples,) or (samples, channels)."""
        return self._decode(self._cutter.push(self._mixer.push(block)))

    def finish(self) -> list[Event]:
        """End the stream, and return the events that were still open."""
        return self._decode([*self._cutter.push(self._mixer.finish()), *self._cutter.finish()])

    def events(self, blocks: Iterable[np.ndarray]) -> Iterator[Event]:
        for block in blocks:
            yield from self.push(block)
        yield from self.finish()

    def _decode(self, windows: Iterable[Window]) -> list[Event]:
        parts = (score_window(self._detector.score_waveform, window) for window in windows)
        return [e for part in parts for e in self._decoder.push(part.scores, is_last=part.is_last)]
