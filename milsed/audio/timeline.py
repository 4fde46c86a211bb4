"""Decoded frames laid end to end, with silence wherever time passed without them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from milsed.audio.decoder import BLOCK_SAMPLES, silence
from milsed.audio.limits import check_seconds

if TYPE_CHECKING:
    import av


class Timeline:
    """Gives blocks of one rate and layout from `start` seconds on, whatever the frames have.

    Attributes
    ----------
    seconds
        The time that has been reached.
    """

    def __init__(self, rate: int, channels: int, start: float, seconds: float) -> None:
        self.seconds = seconds
        self._rate, self._channels = rate, channels
        self._early = round(start * rate) - round(seconds * rate)
        self._format: tuple[int, str, str] | None = None

    def add(self, frame: av.AudioFrame) -> Iterator[np.ndarray]:
        """Short frames are gathered, since converting each costs more than decoding it."""
        if (format := (frame.sample_rate, frame.format.name, frame.layout.name)) != self._format:
            yield from self.flush()
            self._open(frame)
            self._format = format
        frame.pts = None
        self._held.write(frame)
        self.seconds += frame.samples / format[0]
        if self._held.samples >= BLOCK_SAMPLES // 4:
            yield from self._converted(self._held.read())

    def wait(self, seconds: float) -> Iterator[np.ndarray]:
        self.seconds += seconds
        check_seconds(self.seconds)
        yield from self.flush()
        samples = round(seconds * self._rate) - self._early
        self._early = max(0, -samples)
        yield from silence(samples, self._channels, "float32")

    def flush(self) -> Iterator[np.ndarray]:
        if self._format is not None:
            if self._held.samples:
                yield from self._converted(self._held.read())
            yield from self._converted(None)
            self._format = None

    def _open(self, frame: av.AudioFrame) -> None:
        import av

        fits = frame.layout.nb_channels == self._channels
        layout = frame.layout if fits else f"{self._channels}c"
        # One plane is as good as packed, and then most codecs' frames need no converting.
        kind = "fltp" if self._channels == 1 else "flt"
        self._held, self._to_float = av.AudioFifo(), av.AudioResampler(kind, layout, self._rate)

    def _converted(self, long_frame: av.AudioFrame | None) -> Iterator[np.ndarray]:
        for frame in self._to_float.resample(long_frame):
            early, self._early = self._early, max(0, self._early - frame.samples)
            if early < frame.samples:
                packed: Any = frame.planes[0]  # `to_ndarray` would copy it
                values = np.frombuffer(packed, np.float32, frame.samples * self._channels)
                yield values.reshape(-1, self._channels)[early:]
