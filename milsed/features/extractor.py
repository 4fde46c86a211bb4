"""What all features have in common."""

import math
from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from milsed.audio import resample

FLOOR_DB = -80.0


def offset_of(waveform: np.ndarray) -> np.float32:
    # Rounding would leave a constant a tiny offset, which dB scales make loud.
    is_constant = waveform[0] == waveform[-1] and not np.ptp(waveform)
    return np.float32(waveform[0] if is_constant else waveform.mean(dtype=np.float32))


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
    highest
        The frequency, in Hz, above which it hears nothing.
    """

    rate: int
    hop: float
    identity: str
    highest = math.inf

    def __call__(self, waveform: np.ndarray, rate: int) -> np.ndarray:
        """Return float32 (frames, width), with at least one frame."""
        resampled = resample(waveform - offset_of(waveform), rate, self.rate, self.highest)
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
