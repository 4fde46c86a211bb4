"""The CRNN paper's features: pumpp's values, without its seconds of imports.

Frame t is centred on sample t * hop, and the mel scale is Slaney's.
"""

import math

import numpy as np

from milsed.features.extractor import Extractor
from milsed.features.spectral import Analysis, mel_filters, to_decibels
from milsed.recipes import schema

# Slaney's scale is linear up to a knee, and logarithmic above it.
KNEE_HERTZ, KNEE_MEL = 1000.0, 15.0
MELS_PER_NEPER = 27 / math.log(6.4)


class CrnnMel(Extractor):
    def __init__(self, settings: schema.PumppMel) -> None:
        self.settings = s = settings
        self.rate, self.hop, self.identity = s.rate, s.hop / s.rate, repr(s)
        taper = np.hanning(s.n_fft + 1)[:-1].astype(np.float32)
        filters = mel_filters(s.rate, s.n_fft, _corners(s.rate / 2, s.bands))
        self.analysis = Analysis(s.hop, taper, filters)

    def extract(self, waveform: np.ndarray) -> np.ndarray:
        n_fft, samples = self.settings.n_fft, max(len(waveform), self.settings.n_fft)
        padded = np.pad(waveform, (n_fft // 2, n_fft // 2 + samples - len(waveform)))
        power = self.analysis.power(padded)[: max(1, samples // self.settings.hop)]
        return to_decibels(power, relative=True)


def _corners(highest: float, bands: int) -> np.ndarray:
    ratio = highest / KNEE_HERTZ
    top = KNEE_MEL * ratio if ratio < 1 else KNEE_MEL + MELS_PER_NEPER * math.log(ratio)
    mels = np.linspace(0, top, bands + 2)
    above = np.exp((mels - KNEE_MEL) / MELS_PER_NEPER)
    return KNEE_HERTZ * np.where(mels < KNEE_MEL, mels / KNEE_MEL, above)
