"""Log-mel spectrograms and MFCCs, with their differences.

Frame t is centred on the samples from t * hop to (t + 1) * hop. The mel scale is Slaney's, or
HTK's but for its knee, and each band has unit area. The tests hold all of this to librosa, which
takes too long to import, and rebuilds its filters for every clip, to be used in detection.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from milsed.features.extractor import FLOOR_DB, Extractor, offset_of
from milsed.recipes import schema

LEAST_POWER = 1e-20
SILENT_DB = -190.0  # only digital silence is below this
DELTA_FRAMES = 7
MOST_OVERSAMPLING = 2
MOST_BIN_SHIFT = 0.005  # of a bin's frequency; docs/benchmark.md says what a shift does
SAMPLES_AT_ONCE = 1 << 18  # more leave the processor's cache, and fewer trade the GIL more often
OFFSET_PROBES = 500
LEAKING_BINS = 32  # beyond these, a constant is 100 dB down under a Hann window
BANDS_AT_ONCE = 16
TAPERS = {"hann": np.hanning, "hamming": np.hamming}
# Slaney's scale is linear up to a knee, and logarithmic above it.
KNEE_HERTZ, KNEE_MEL = 1000.0, 15.0
MELS_PER_NEPER = 27 / math.log(6.4)


def mel_filters(rate: int, n_fft: int, corners: np.ndarray) -> np.ndarray:
    """Triangles of shape (bins, bands), each over three neighbouring `corners` in Hz."""
    hertz = np.fft.rfftfreq(n_fft, 1 / rate)
    triangles = [
        np.interp(hertz, [low, middle, high], [0, 2 / (high - low), 0])
        for low, middle, high in sliding_window_view(corners, 3)
    ]
    return np.stack(triangles, axis=1).astype(np.float32)


def band_widths(settings: schema.LogMel) -> np.ndarray:
    """In Hz. A band holds a density, so these weigh the bands into a frame's whole power."""
    corners = band_corners(settings)
    return np.asarray((corners[2:] - corners[:-2]) / 2, np.float32)


def band_corners(settings: schema.LogMel | schema.Mfcc) -> np.ndarray:
    """In Hz: the bands' centres, between the lowest and the highest."""
    s = settings
    if s.mel_scale == "slaney":
        return slaney_corners(s.lowest, s.highest, s.bands)
    return np.geomspace(s.knee + s.lowest, s.knee + s.highest, s.bands + 2) - s.knee


def slaney_corners(lowest: float, highest: float, bands: int) -> np.ndarray:
    def mel(hertz: float) -> float:
        ratio = hertz / KNEE_HERTZ
        return KNEE_MEL * ratio if ratio < 1 else KNEE_MEL + MELS_PER_NEPER * math.log(ratio)

    mels = np.linspace(mel(lowest), mel(highest), bands + 2)
    above = np.exp((mels - KNEE_MEL) / MELS_PER_NEPER)
    return KNEE_HERTZ * np.where(mels < KNEE_MEL, mels / KNEE_MEL, above)


def to_decibels(power: np.ndarray, *, relative: bool) -> np.ndarray:
    """If `relative`, below the maximum and down to the floor, which is where silence lies."""
    # Without AVX-512, NumPy's natural logarithm is several times as quick as its log10.
    levels: np.ndarray = np.log(np.maximum(power, LEAST_POWER)) * np.float32(10 / math.log(10))
    if not relative:
        return levels
    top = max(levels.max(), 10 * np.log10(LEAST_POWER) - FLOOR_DB)
    return np.maximum(levels - np.float32(top), FLOOR_DB)


@dataclass(frozen=True)
class Analysis:
    """From samples at one rate to mel power."""

    hop: float  # in samples; each frame starts at the nearest one
    taper: np.ndarray  # (n_fft,)
    filters: np.ndarray  # (bins, bands), up to the last bin that counts
    sums_magnitudes: bool = False  # a band's power is then the square of that sum
    leak: np.ndarray | None = None  # a constant's first bins, if it is taken from each frame

    def power(self, padded: np.ndarray) -> np.ndarray:
        """(frames, bands), for each whole frame from the first sample on."""
        count = 1 + int((len(padded) - len(self.taper)) // self.hop)
        return self.power_of(lambda start, stop: padded[start:stop], count)

    def power_of(self, samples: Callable[[int, int], np.ndarray], count: int) -> np.ndarray:
        """The same, for `count` frames of audio that is asked for a little at a time."""
        n_fft, hop, bins = len(self.taper), self.hop, len(self.filters)
        power = np.empty((count, self.filters.shape[1]), np.float32)
        # NumPy's transform stays in float32 only if it normalises; the taper undoes that.
        taper, size = self.taper * n_fft, 1 + SAMPLES_AT_ONCE // n_fft
        for at in range(0, count, size):
            starts = np.rint(np.arange(at, min(count, at + size)) * hop).astype(int)
            sound = np.ascontiguousarray(samples(int(starts[0]), int(starts[-1]) + n_fft))
            # Framing and tapering, each at half the cost of the usual way.
            shape, strides = (len(sound) - n_fft + 1, n_fft), (sound.itemsize,) * 2
            frames = np.ndarray(shape, sound.dtype, sound, strides=strides)
            frames = frames[starts - starts[0]] if hop % 1 else frames[:: int(hop)]
            tapered = np.einsum("ij,j->ij", frames, taper)
            spectra = np.fft.rfft(tapered, norm="forward")
            if self.leak is not None:
                spectra[:, : len(self.leak)] -= spectra[:, :1] * self.leak
            magnitude = np.abs(spectra[:, :bins])
            summed = magnitude if self.sums_magnitudes else np.square(magnitude, out=magnitude)
            for its_bins, bands, filters in self._blocks:
                np.matmul(summed[:, its_bins], filters, out=power[at : at + size, bands])
        return np.square(power, out=power) if self.sums_magnitudes else power

    @cached_property
    def _blocks(self) -> list[tuple[slice, slice, np.ndarray]]:
        """The filters of a few bands at a time, without the bins for which they are all zero."""
        blocks = []
        for band in range(0, self.filters.shape[1], BANDS_AT_ONCE):
            bands = slice(band, band + BANDS_AT_ONCE)
            used = np.flatnonzero(self.filters[:, bands].any(axis=1))
            bins = slice(used.min(initial=len(self.filters) - 1), used.max(initial=0) + 1)
            blocks.append((bins, bands, self.filters[bins, bands].copy()))
        return blocks


@lru_cache(32)
def analysis(settings: schema.LogMel | schema.Mfcc, rate: int) -> Analysis:
    """At another rate than the settings', it has the same durations and the same gains."""
    s, ratio = settings, rate / settings.rate
    quick = _nearest_fast_length if s.keeps_bins else fast_length
    n_fft = s.n_fft if ratio == 1 else quick(s.n_fft * ratio)
    frame = min(n_fft, round(s.frame * ratio))
    spare, sums_magnitudes = n_fft - frame, s.spectrum == "magnitude"
    taper = np.pad(TAPERS[s.taper](frame + 1)[:-1], (spare // 2, spare - spare // 2))
    filters = mel_filters(rate, n_fft, band_corners(s))
    if ratio != 1:
        wanted = analysis(s, s.rate).filters.sum(axis=0) / ratio ** (1 if sums_magnitudes else 2)
        filters *= wanted / np.maximum(filters.sum(axis=0), LEAST_POWER)
    used = filters[: np.flatnonzero(filters.any(axis=1))[-1] + 1]
    leak = _leak(taper) if s.centres else None
    return Analysis(s.hop * rate / s.rate, taper.astype(np.float32), used, sums_magnitudes, leak)


def _leak(taper: np.ndarray) -> np.ndarray:
    """Under a taper as long as the transform, a constant has only two bins."""
    bins = np.fft.rfft(taper)[:LEAKING_BINS] / taper.sum()
    return np.trim_zeros(bins.round(12), "b").astype(np.complex64)


class Spectral(Extractor):
    def __init__(self, settings: schema.LogMel | schema.Mfcc) -> None:
        self.settings = s = settings
        self.rate, self.hop, self.identity = s.rate, s.hop / s.rate, repr(s)
        self.highest, self.cosines = s.highest, None
        if isinstance(s, schema.Mfcc):
            angles = np.outer(np.arange(s.bands) + 0.5, np.arange(1, s.coefficients + 1)) / s.bands
            self.cosines = (np.sqrt(2 / s.bands) * np.cos(np.pi * angles)).astype(np.float32)
        self.delta_kernels = [_delta_kernel(order + 1) for order in range(s.deltas)]

    def __call__(self, waveform: np.ndarray, rate: int) -> np.ndarray:
        if self._needs_resampling(rate):
            frames = super().__call__(waveform, rate)
        else:
            frames = self._frames(waveform, self._offset(waveform), analysis(self.settings, rate))
        if self.settings.mutes:
            frames[_silent_frames(waveform, len(frames), self.hop * rate)] = self.silence
        return frames

    def extract(self, waveform: np.ndarray) -> np.ndarray:
        return self._frames(waveform, np.float32(0), analysis(self.settings, self.rate))

    def _needs_resampling(self, rate: int) -> bool:
        """That costs more than a longer transform, so it is left out where it can be."""
        if not self.rate <= rate <= MOST_OVERSAMPLING * self.rate:
            return True
        if not self.settings.keeps_bins:
            return self.settings.hop * rate % self.rate != 0
        wanted = self.settings.n_fft * rate / self.rate
        return abs(wanted / len(analysis(self.settings, rate).taper) - 1) > MOST_BIN_SHIFT

    def _offset(self, waveform: np.ndarray) -> np.float32:
        """Where each frame loses its own mean, audio that swings evenly about 0 needs none."""
        if self.settings.centres:
            is_above = waveform[:: 1 + len(waveform) // OFFSET_PROBES] > 0
            if 0.4 < np.count_nonzero(is_above) / len(is_above) < 0.6:
                return np.float32(0)
        return offset_of(waveform)

    def _frames(self, waveform: np.ndarray, offset: np.float32, how: Analysis) -> np.ndarray:
        before = int(len(how.taper) - how.hop) // 2
        power = how.power_of(
            lambda start, stop: _reflected(waveform, start - before, stop - before, offset),
            math.ceil(len(waveform) / how.hop - 1e-9),
        )
        frames = to_decibels(power, relative=self.settings.relative)
        if self.cosines is not None:
            frames = frames @ self.cosines
        if not self.delta_kernels:
            return frames
        padded = np.pad(frames, ((DELTA_FRAMES // 2,) * 2, (0, 0)), "edge")
        around = sliding_window_view(padded, DELTA_FRAMES, axis=0)
        return np.hstack([frames, *(around @ kernel for kernel in self.delta_kernels)])


def _reflected(waveform: np.ndarray, start: int, stop: int, offset: np.float32) -> np.ndarray:
    """These samples less `offset`, mirrored about the first and the last beyond those."""
    inner = waveform[max(0, start) : stop]
    if len(inner) == stop - start and not offset:
        return inner
    samples, before = np.empty(stop - start, np.float32), max(0, -start)
    np.subtract(inner, offset, out=samples[before : before + len(inner)])
    if len(inner) < len(samples):
        beyond = np.concatenate([np.arange(before), np.arange(before + len(inner), len(samples))])
        period = max(1, 2 * len(waveform) - 2)
        places = (beyond + start) % period
        samples[beyond] = waveform[np.minimum(places, period - places)] - offset
    return samples


def _silent_frames(waveform: np.ndarray, count: int, hop: float) -> np.ndarray:
    """Those in which no sample varies, nor in the frames beside them."""
    starts = np.minimum(np.round(np.arange(count) * hop).astype(int), len(waveform) - 1)
    is_same = np.concatenate([[True], waveform[starts[1:]] == waveform[starts[:-1]], [True]])
    if not (is_same[1:] & is_same[:-1]).any():  # the usual case, seen quickly
        return np.zeros(count, bool)
    still = np.pad(~varying(waveform, starts), 1, constant_values=True)
    return np.asarray(still[:-2] & still[1:-1] & still[2:])


def varying(waveform: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """For each frame, from its start to the next, whether its samples vary at all."""
    starts = np.minimum(starts, len(waveform) - 1)
    stops = np.maximum(np.append(starts[1:], len(waveform)), starts + 1)
    first = waveform[starts]  # in most audio, a glance at a frame settles it
    varies = (waveform[stops - 1] != first) | (waveform[(starts + stops) // 2] != first)
    if len(unsettled := np.flatnonzero(~varies)) > len(starts) // 20:
        return np.maximum.reduceat(waveform, starts) > np.minimum.reduceat(waveform, starts)
    for frame in unsettled:
        varies[frame] = (waveform[starts[frame] : stops[frame]] != first[frame]).any()
    return np.asarray(varies)


def fast_length(least: float) -> int:
    """A size of at least this for which the transform is quick."""
    odd_factors = (1, 3, 5, 9, 15, 45)
    return min(odd * 2 ** max(1, math.ceil(math.log2(least / odd))) for odd in odd_factors)


def _nearest_fast_length(wanted: float) -> int:
    odd_factors = (3**a * 5**b * 7**c for a, b, c in product(range(4), range(3), range(3)))
    lengths = (odd * 2 ** max(1, round(math.log2(wanted / odd))) for odd in odd_factors)
    return int(min(lengths, key=lambda length: abs(length - wanted)))


def _delta_kernel(order: int) -> np.ndarray:
    """Savitzky and Golay's: the highest derivative of a polynomial fitted to the frames."""
    powers = np.vander(np.arange(DELTA_FRAMES) - DELTA_FRAMES // 2, order + 1)
    return np.asarray(math.factorial(order) * np.linalg.pinv(powers)[0], np.float32)
