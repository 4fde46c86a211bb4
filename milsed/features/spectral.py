"""Log-mel spectrograms and MFCCs, with their differences.

Frame t is centred on the samples from t * hop to (t + 1) * hop. The mel scale is HTK's,
and each band has unit area. The tests hold all of this to librosa, which takes too long
to import, and rebuilds its filters for every clip, to be used in detection.
"""

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from milsed.features.extractor import FLOOR_DB, Extractor
from milsed.recipes import schema

LEAST_POWER = 1e-20
DELTA_FRAMES = 7
FRAMES_AT_ONCE = 128  # keeps the intermediate arrays within the processor's cache


def mel_filters(rate: int, n_fft: int, bands: int, lowest: float, highest: float) -> np.ndarray:
    """Triangles of shape (bins, bands)."""
    corners = np.geomspace(700 + lowest, 700 + highest, bands + 2) - 700
    hertz = np.fft.rfftfreq(n_fft, 1 / rate)
    triangles = [
        np.interp(hertz, [low, middle, high], [0, 2 / (high - low), 0])
        for low, middle, high in sliding_window_view(corners, 3)
    ]
    return np.stack(triangles, axis=1).astype(np.float32)


class Spectral(Extractor):
    def __init__(self, settings: schema.LogMel | schema.Mfcc) -> None:
        self.settings = s = settings
        self.rate, self.hop, self.identity = s.rate, s.hop / s.rate, repr(s)
        spare = s.n_fft - s.frame
        hann = np.hanning(s.frame + 1)[:-1].astype(np.float32)
        self.taper = np.pad(hann, (spare // 2, spare - spare // 2))
        self.filters = mel_filters(s.rate, s.n_fft, s.bands, s.lowest, s.highest)
        self.cosines = None
        if isinstance(s, schema.Mfcc):
            basis = scipy.fft.dct(np.eye(s.bands, dtype=np.float32), norm="ortho")
            self.cosines = basis[:, 1 : s.coefficients + 1]
        self.delta_kernels = [_delta_kernel(order + 1) for order in range(s.deltas)]

    def extract(self, waveform: np.ndarray) -> np.ndarray:
        power = self._mel_power(waveform)
        frames = np.log10(np.maximum(power, LEAST_POWER)) * np.float32(10)
        if self.settings.relative:
            top = max(frames.max(), 10 * np.log10(LEAST_POWER) - FLOOR_DB)
            frames = np.maximum(frames - np.float32(top), FLOOR_DB)
        if self.cosines is not None:
            frames = frames @ self.cosines
        if not self.delta_kernels:
            return frames
        padded = np.pad(frames, ((DELTA_FRAMES // 2,) * 2, (0, 0)), "edge")
        around = sliding_window_view(padded, DELTA_FRAMES, axis=0)
        return np.hstack([frames, *(around @ kernel for kernel in self.delta_kernels)])

    def _mel_power(self, waveform: np.ndarray) -> np.ndarray:
        n_fft, hop = self.settings.n_fft, self.settings.hop
        before = (n_fft - hop) // 2
        padded = np.pad(waveform, (before, n_fft - hop - before + -len(waveform) % hop), "reflect")
        frames = sliding_window_view(padded, n_fft)[::hop]
        power = np.empty((len(frames), self.settings.bands), np.float32)
        for at in range(0, len(frames), FRAMES_AT_ONCE):
            part = slice(at, at + FRAMES_AT_ONCE)
            magnitude = np.abs(scipy.fft.rfft(frames[part] * self.taper))
            np.matmul(np.square(magnitude, out=magnitude), self.filters, out=power[part])
        return power


def _delta_kernel(order: int) -> np.ndarray:
    from scipy.signal import savgol_coeffs

    return savgol_coeffs(DELTA_FRAMES, order, deriv=order, use="dot").astype(np.float32)
