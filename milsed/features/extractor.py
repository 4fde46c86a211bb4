"""What all features have in common."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from milsed.audio import resample

FLOOR_DB = -80.0


class Extractor(ABC):
    """Turns one window of audio into frames.

    Attributes
    ----------
    rate
        The sample rate that it works at.
    hop
        Seconds from one frame to the next.
    identity
        Text that changes with anything that could change the frames.
    """

    rate: int
    hop: float
    identity: str

    def __call__(self, waveform: np.ndarray, rate: int) -> np.ndarray:
        """Return float32 (frames, width), with at least one frame."""
        centred = waveform - waveform.mean(dtype=np.float32)
        if centred[0] == centred[-1] and not np.ptp(centred):
            centred[:] = 0  # rounding would leave a tiny offset, which dB scales make loud
        return self.extract_at(centred, rate)

    def extract_at(self, waveform: np.ndarray, rate: int) -> np.ndarray:
        resampled = resample(waveform, rate, self.rate)
        return self.extract(resampled if len(resampled) else np.zeros(1, np.float32))

    @abstractmethod
    def extract(self, waveform: np.ndarray) -> np.ndarray:
        """As calling it, for a waveform at its own rate that has no constant offset."""

    @cached_property
    def silence(self) -> np.ndarray:
        """The frame that digital silence gives."""
        return self.extract(np.zeros(self.rate, np.float32))[0]

    @property
    def width(self) -> int:
        return len(self.silence)
