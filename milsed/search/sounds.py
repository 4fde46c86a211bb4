"""An example's sound, with what surrounds it. One that was cut out is given a background."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from milsed.audio import Waveform, cut_audio, open_audio, resample
from milsed.core.errors import AudioError, MilsedError
from milsed.core.progress import say
from milsed.features.rise import BAND_EXPONENT, PROMINENT_SHARE, band_rises
from milsed.search.examples import Example
from milsed.search.spectrograms import FLOOR_FRAMES, frame_seconds, levels_of, rises_of

LONGEST_EXAMPLE = 60.0
LEAST_CONTEXT_FRAMES = 16  # less cannot show what the background is
LEAST_TRIMMED_FRAMES, LEAST_TRIMMED_DB = 32, 10.0
SPECTRUM_SAMPLES = 512
BACKGROUND_PERCENTILE = 30
FITTING_PERCENTILE = 10  # of the frequencies, at which a made-up background may be too loud
FAINTEST_BACKGROUND = 10**-5.0  # of the example's strongest component, in power
SAMPLED_RECORDINGS, SAMPLED_SECONDS = 8, 4.0
FADE_SECONDS = 0.005


class Sound(NamedTuple):
    """The example is from sample `start` to `stop`. If it was cut out, the rest is made up."""

    waveform: np.ndarray
    rate: int
    start: int
    stop: int
    was_cut_out: bool = False

    @property
    def seconds(self) -> float:
        return (self.stop - self.start) / self.rate

    @property
    def frame(self) -> int:
        """The samples in a frame of the index."""
        return round(frame_seconds(self.rate) * self.rate)

    @property
    def has_context(self) -> bool:
        around = len(self.waveform) - (self.stop - self.start)
        return around >= max(LEAST_CONTEXT_FRAMES * self.frame, (self.stop - self.start) / 2)

    def at(self, rate: int) -> Sound:
        waveform, ratio = resample(self.waveform, self.rate, rate), rate / self.rate
        start = min(round(self.start * ratio), len(waveform) - 1)
        stop = max(start + 1, round(self.stop * ratio))
        return Sound(waveform, rate, start, stop, self.was_cut_out)

    def around(self, samples: int, shift: int = 0) -> Sound:
        """At most this much, with the example as near to the middle as the recording allows."""
        first = (self.start + self.stop - samples) // 2 + shift
        first = max(0, min(first, len(self.waveform) - samples))
        start, stop = max(0, self.start - first), min(samples, self.stop - first)
        return self._replace(waveform=self.waveform[first:][:samples], start=start, stop=stop)


def read_sound(example: Example, channel: int | None, context: float) -> Sound:
    """With up to `context` seconds on each side, or as many as show its background."""
    path, start, end = example
    with open_audio(path, channel=channel) as recording:
        rate, seconds = recording.rate, recording.seconds
    if (seconds if end is None else min(end, seconds)) - start > LONGEST_EXAMPLE:
        raise MilsedError(
            f"{example} is longer than {LONGEST_EXAMPLE:g} s; give the sound's span, "
            f"as in {path}@1.5-2.25"
        )
    too_late = MilsedError(f"{example}: the recording ends at {seconds:.3f} s")
    context = max(context, FLOOR_FRAMES * frame_seconds(rate))
    first = max(0.0, start - context)
    last = min(end or np.inf, start + LONGEST_EXAMPLE)
    try:
        waveform = cut_audio(path, channel, first, last + context).samples
    except AudioError as error:
        raise (too_late if start >= seconds else error) from None
    begin, stop = (min(len(waveform), round((time - first) * rate)) for time in (start, last))
    if begin == len(waveform):
        raise too_late
    if not np.ptp(waveform[begin : max(stop, begin + 1)]):
        raise MilsedError(f"{example} is silent")
    return Sound(waveform - waveform.mean(), rate, begin, stop)


def trimmed(example: Example, channel: int | None) -> Example:
    """A span, which for a whole file runs from its first prominent sound to its last."""
    sound = read_sound(example, channel, 0)
    if example.end is not None:
        return example._replace(end=min(example.end, example.start + sound.seconds))
    rises = band_rises(levels_of(sound.waveform, sound.rate))
    curve = 10 / BAND_EXPONENT * np.log10((rises**BAND_EXPONENT).mean(axis=1) + 1e-9)
    # That curve is smooth, which makes it sure but wide. This one has sharp edges.
    sharp = rises_of(sound.waveform, sound.rate).max(axis=1) * (
        curve >= PROMINENT_SHARE * curve.max()
    )
    loud = np.flatnonzero(sharp >= PROMINENT_SHARE * sharp.max())
    if len(curve) >= LEAST_TRIMMED_FRAMES and curve.max() >= LEAST_TRIMMED_DB:
        start, stop = int(loud[0]) * sound.frame, min(sound.stop, int(loud[-1] + 1) * sound.frame)
        if sound._replace(start=start, stop=stop).has_context:
            span = Example(example.path, start / sound.rate, stop / sound.rate)
            say(f"The sound in {example} is taken to be from {span.start:.3f} to {span.end:.3f} s")
            return span
    return example._replace(end=sound.seconds)


def samples_of(paths: Sequence[str], channel: int | None) -> list[Waveform]:
    """The starts of a few recordings, from which to learn the archive's background."""
    found = []
    for path in paths[:: max(1, len(paths) // SAMPLED_RECORDINGS)][:SAMPLED_RECORDINGS]:
        with suppress(AudioError):  # the index has no more need of it
            found.append(cut_audio(path, channel, 0, SAMPLED_SECONDS))
    return found


def in_background(sound: Sound, archive: Iterable[Waveform], context: float) -> Sound:
    """Between noise of the archive's colour, as loud as fits under the example."""
    floors = [floor_spectrum(resample(*sample, sound.rate)) for sample in archive]
    heard = [np.log(floor + 1e-9 * floor.max()) for floor in floors if floor.any()]
    own = _spectra(sound.waveform)
    colour = np.exp(np.mean(heard, axis=0)) if heard else np.ones(own.shape[1])
    gain = np.percentile(floor_spectrum(sound.waveform) / colour, FITTING_PERCENTILE)
    gain = max(gain, FAINTEST_BACKGROUND * own.max() / colour[own.max(axis=0).argmax()])
    context = max(context, 2 * sound.seconds, FLOOR_FRAMES * frame_seconds(sound.rate))
    side = round(context * sound.rate)
    scene = noise(gain * colour, len(sound.waveform) + 2 * side)
    lay(sound.waveform, scene, side, sound.rate)
    return Sound(scene, sound.rate, sound.start + side, sound.stop + side, was_cut_out=True)


def floor_spectrum(waveform: np.ndarray) -> np.ndarray:
    """The power that is always there, by frequency. White noise gives its variance."""
    share = BACKGROUND_PERCENTILE / 100  # the power of noise is exponentially distributed
    return np.asarray(np.quantile(_spectra(waveform), share, axis=0) / -np.log(1 - share))


def noise(spectrum: np.ndarray, samples: int) -> np.ndarray:
    """The same for the same arguments, so that a search can be repeated."""
    size = 1 << (samples - 1).bit_length()
    white = np.fft.rfft(np.random.default_rng(0).standard_normal(size))
    places = np.linspace(0, len(spectrum) - 1, len(white))
    gains = np.interp(places, np.arange(len(spectrum)), np.sqrt(spectrum))
    return np.fft.irfft(white * gains, size)[:samples].astype(np.float32)


def lay(waveform: np.ndarray, scene: np.ndarray, at: int, rate: int) -> None:
    """Put it in place of a stretch of `scene`. A jump would be a click."""
    steps = np.arange(len(waveform))
    fade = max(1, min(FADE_SECONDS * rate, len(waveform) / 8))
    gain = np.minimum(np.minimum(steps, steps[::-1]) / fade, 1)
    stretch = scene[at : at + len(waveform)]
    stretch[:] = stretch * np.sqrt(1 - gain**2) + waveform * gain


def _spectra(waveform: np.ndarray) -> np.ndarray:
    size, taper = SPECTRUM_SAMPLES, np.hanning(SPECTRUM_SAMPLES)
    frames = sliding_window_view(np.pad(waveform, (0, max(0, size - len(waveform)))), size)
    return np.asarray(np.abs(np.fft.rfft(frames[:: size // 2] * taper)) ** 2 / (taper @ taper))
