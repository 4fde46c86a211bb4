"""What stands out from a recording's background, whatever its class."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import ndimage, signal

from milsed.features.spectral import SILENT_DB

SMOOTHING = (6, 3)  # frames, bands
FLOOR_PERCENTILES = (10, 40)
FLOOR_SPREAD_DB = 15.0  # if those differ by more, a sound fills most of the recording
DYNAMIC_RANGE_DB = 70.0
BAND_EXPONENT = 3  # above 1, so that a whistle in one band counts beside noise in all
LEAST_RISE_DB = 2.5
EDGE_SHARE = 0.3
PROMINENT_SHARE = 0.5  # of the recording's highest rise


class Peak(NamedTuple):
    start: int
    stop: int
    height: float


def band_rises(levels: np.ndarray) -> np.ndarray:
    """From (frames, bands) in dB to each band's power over its floor, as a ratio."""
    levels = levels.astype(np.float32)
    power = np.exp((levels - levels.max()) * np.float32(np.log(10) / 10)).astype(np.float64)
    smooth = np.maximum(ndimage.uniform_filter(power, SMOOTHING, mode="nearest"), 0)
    sounding = smooth[levels.max(axis=1) > SILENT_DB]
    low, usual = np.percentile(sounding if len(sounding) else smooth, FLOOR_PERCENTILES, axis=0)
    floor = np.minimum(usual, low * 10 ** (FLOOR_SPREAD_DB / 10))
    return np.asarray(smooth / np.maximum(floor, smooth.max() * 10 ** (-DYNAMIC_RANGE_DB / 10)))


def rise(levels: np.ndarray) -> np.ndarray:
    """From (frames, bands) in dB to each frame's dB above the background."""
    mean = (band_rises(levels) ** BAND_EXPONENT).mean(axis=1)
    curve = 10 / BAND_EXPONENT * np.log10(mean + 1e-9)
    return np.asarray(np.maximum(curve - max(0, np.percentile(curve, 20)), 0))


def peaks(curve: np.ndarray, least: float, edge: float) -> list[Peak]:
    """The humps of a curve that reach `least`, each for as long as it is above `edge` of its top.

    Two are apart only if the curve falls to half of the lower one between them.

    Examples
    --------
    >>> peaks(np.array([0, 8, 7, 9, 2, 6, 0, 1, 0.0]), 2, 0.5)
    [Peak(start=1, stop=4, height=9.0), Peak(start=5, stop=6, height=6.0)]
    """
    tilted = curve * (1 - 1e-9 * np.arange(len(curve)))  # or equal tops would each count
    tops, found = signal.find_peaks(np.pad(tilted, 1), height=least, prominence=0.7 * least)
    tops = (tops[found["prominences"] >= found["peak_heights"] / 2] - 1).tolist()
    valleys = [a + int(curve[a:b].argmin()) for a, b in pairwise(tops)]
    humps = []
    for top, first, stop in zip(tops, [0, *valleys], [*valleys, len(curve)], strict=False):
        low = np.flatnonzero(curve[first:stop] < edge * curve[top]) + first
        bounds = np.concatenate([[first - 1], low, [stop]])
        after = bounds.searchsorted(top)
        humps.append(Peak(int(bounds[after - 1]) + 1, int(bounds[after]), float(curve[top])))
    return humps


def sounds(curve: np.ndarray) -> list[Peak]:
    """All that rises clearly, from the curve that `rise` gives."""
    return peaks(curve, LEAST_RISE_DB, EDGE_SHARE)


def prominent_sounds(curve: np.ndarray) -> list[Peak]:
    return [peak for peak in sounds(curve) if peak.height >= PROMINENT_SHARE * curve.max()]
