"""The CRNN paper's features: pumpp's values, without its seconds of imports.

Frame t is centred on sample t * hop, and the mel scale is Slaney's.
"""

import numpy as np

from milsed.features.extractor import Extractor
from milsed.features.spectral import Analysis, mel_filters, slaney_corners, to_decibels
from milsed.recipes import schema


class CrnnMel(Extractor):
    def __init__(self, settings: schema.PumppMel) -> None:
        self.settings = s = settings
        self.rate, self.hop, self.identity = s.rate, s.hop / s.rate, repr(s)
        taper = np.hanning(s.n_fft + 1)[:-1].astype(np.float32)
        filters = mel_filters(s.rate, s.n_fft, slaney_corners(0, s.rate / 2, s.bands))
        self.analysis = Analysis(s.hop, taper, filters)

    def extract(self, waveform: np.ndarray) -> np.ndarray:
        n_fft, samples = self.settings.n_fft, max(len(waveform), self.settings.n_fft)
        padded = np.pad(waveform, (n_fft // 2, n_fft // 2 + samples - len(waveform)))
        power = self.analysis.power(padded)[: max(1, samples // self.settings.hop)]
        return to_decibels(power, relative=True)
