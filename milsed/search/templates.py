"""An example's picture in the index of rises, and how well stretches of that index match it."""

import math
from typing import NamedTuple

import numpy as np

from milsed.features.spectral import band_corners
from milsed.search.sounds import Sound
from milsed.search.spectrograms import STEPS_PER_DB, frame_seconds, rises_of, settings_for

MARGIN_SHARE, LONGEST_MARGIN_FRAMES = 0.4, 6  # the quiet around a sound is part of its shape
MOST_COLUMNS = 24  # a longer sound's frames are pooled, which also forgives its tempo
OUTLYING_SHARE, SPARE_BANDS = 0.03, 6
EDGE_SHARE = 0.25  # of the strongest band's energy
LEAST_SPREAD = 1.0 * STEPS_PER_DB  # or the faintest flutter could be a perfect match


class Template(NamedTuple):
    """Times are in frames of the index.

    Attributes
    ----------
    picture : (columns, bands)
        With a mean of 0 and a norm of 1. Each column pools `pooling` frames.
    onset, length
        Of the sound in it.
    lowest
        The sound's lower edge, in Hz.
    """

    picture: np.ndarray
    bands: slice
    pooling: int
    onset: float
    length: float
    lowest: float

    @property
    def frames(self) -> int:
        return len(self.picture) * self.pooling

    def correlate(self, rises: np.ndarray) -> np.ndarray:
        """Pearson's correlation, for a start at each `pooling` frames where it fits."""
        columns, size = len(self.picture), self.picture.size
        values = pooled(rises[:, self.bands], self.pooling)
        starts = max(0, len(values) - columns + 1)
        products = np.vstack([self.picture, np.ones_like(self.picture[0])]) @ values.T
        matched = products[0, :starts].copy()
        for column in range(1, columns):
            matched += products[column, column : column + starts]
        total, squares = (
            moving_sum(each, columns) for each in (products[-1], np.vecdot(values, values))
        )
        spread = np.maximum(squares - total**2 / size, 0) + LEAST_SPREAD**2 * size
        return np.asarray(matched / np.sqrt(spread))


def template_of(sound: Sound, rate: int) -> Template:
    """As it would be in the index of a recording at `rate`."""
    highest, sound = sound.rate / 2, sound.at(rate)
    start, stop = sound.start / sound.frame, sound.stop / sound.frame
    margin = 0 if sound.was_cut_out else min(MARGIN_SHARE * (stop - start), LONGEST_MARGIN_FRAMES)
    first = math.floor(start - margin + 0.5)
    frames = max(3, math.ceil(stop + margin) - first)
    pooling = math.ceil(frames / MOST_COLUMNS)
    rises = np.pad(rises_of(sound.waveform, rate), ((frames, 2 * frames), (0, 0)))
    whole = pooled(rises[frames + first :][: frames + -frames % pooling], pooling)
    by_band = np.square(whole).sum(axis=0)
    energy, lowest = np.cumsum(by_band), np.argmax(by_band >= EDGE_SHARE * by_band.max())
    low, high = energy.searchsorted(energy[-1] * np.array([OUTLYING_SHARE, 1 - OUTLYING_SHARE]))
    corners = band_corners(settings_for(rate))
    top = max(low + 1, min(high + 1 + SPARE_BANDS, corners.searchsorted(highest) - 1))
    bands = slice(max(0, low - SPARE_BANDS), top)
    picture = whole[:, bands] - whole[:, bands].mean()
    picture /= np.linalg.norm(picture) or 1
    length = sound.seconds / frame_seconds(rate)
    return Template(picture, bands, pooling, start - first, length, float(corners[lowest]))


def pooled(rises: np.ndarray, frames: int) -> np.ndarray:
    if frames == 1:
        return rises.astype(np.float32)
    groups = rises[: len(rises) // frames * frames].reshape(-1, frames, rises.shape[1])
    return np.asarray(groups.sum(axis=1, dtype=np.float32) / np.float32(frames))


def moving_sum(values: np.ndarray, count: int) -> np.ndarray:
    """Of each run of `count` values."""
    totals = np.zeros(len(values) + 1)
    np.cumsum(values, out=totals[1:])
    return np.asarray(totals[count:] - totals[:-count], np.float32)
