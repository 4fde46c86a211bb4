"""YAMNet's log-mel patch, for the forms of it that do not take the waveform."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

RATE, HOP, FRAME, N_FFT = 16000, 160, 400, 512
PATCH = FRAMES, BANDS = 96, 64
SAMPLES = FRAMES * HOP
LOWEST, HIGHEST, KNEE = 125, 7500, 700
OFFSET = 1e-3


def log_mel_patch(window: np.ndarray) -> np.ndarray:
    frames = sliding_window_view(np.pad(window, FRAME // 2), FRAME)[::HOP][:FRAMES]
    magnitudes = np.abs(np.fft.rfft(frames * np.hanning(FRAME + 1)[:-1], N_FFT))
    return np.asarray(np.log(magnitudes @ _filters() + OFFSET), np.float32)


@cache
def _filters() -> np.ndarray:
    """Unlike milsed's own, these have unit height, and weigh magnitudes rather than powers."""
    corners = np.geomspace(KNEE + LOWEST, KNEE + HIGHEST, BANDS + 2) - KNEE
    hertz = np.fft.rfftfreq(N_FFT, 1 / RATE)
    return np.stack([np.interp(hertz, c, [0, 1, 0]) for c in sliding_window_view(corners, 3)], 1)
