"""The CRNN paper's features for training, from pumpp as they were there.

This is the only module that uses pumpp.
"""

from importlib.metadata import version

import numpy as np
import pumpp

from milsed.features.extractor import FLOOR_DB, Extractor
from milsed.recipes import schema


class PumppMel(Extractor):
    def __init__(self, settings: schema.PumppMel) -> None:
        self.settings = settings
        self.rate, self.hop = settings.rate, settings.hop / settings.rate
        self.identity = f"{settings!r} pumpp {version('pumpp')} librosa {version('librosa')}"
        self._mel = pumpp.feature.Mel(
            "mel", settings.rate, settings.hop, settings.n_fft, settings.bands, log=True
        )

    def extract(self, waveform: np.ndarray) -> np.ndarray:
        peak = np.abs(waveform).max()
        # pumpp's result is relative to the maximum, except that it also has an absolute floor.
        padded = np.pad(waveform / (peak or 1), (0, max(0, self.settings.n_fft - len(waveform))))
        mel = self._mel.transform_audio(padded)["mag"]
        return mel if peak else np.full_like(mel, FLOOR_DB)  # pumpp would make silence 0 dB
