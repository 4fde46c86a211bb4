"""Short stretches of audio with all that is known about them, as pictures and as sounds."""

import io
import math
import struct
from dataclasses import dataclass, replace

import numpy as np

from milsed.audio import Waveform, resample
from milsed.core.scores import Scores
from milsed.features.spectral import analysis, fast_length, to_decibels
from milsed.labels import Event
from milsed.recipes import schema

ROWS, COLUMNS = 192, 640
MOST_FRAMES_PER_COLUMN = 16
SHOWN_DB = (35.0, 70.0)  # at least and at most
STEADY_PERCENTILE, BACKGROUND_PERCENTILE = 10, 30
AUDIBLE_HZ = 16_000
ULTRASOUND_HZ = 24_000  # beyond what the ordinary rates hold
SLOWINGS = (2, 4, 8, 10, 16, 24)
MP3_BIT_RATES = {8000: 24_000, 16_000: 40_000, 24_000: 56_000, 32_000: 64_000, 44_100: 80_000}
SHORTEST_MP3 = 4608  # samples; browsers refuse one of too few frames


@dataclass(frozen=True)
class View:
    """The band, in Hz, in which audio is drawn and played, and the seconds under one transform.

    Rows are evenly spaced below the `knee`, and by ratio above it.
    """

    rate: int
    lowest: float
    highest: float
    knee: float
    frame: float

    @property
    def slowing(self) -> int:
        """How many times slower it must be played for all of the band to be heard."""
        if self.highest <= ULTRASOUND_HZ and self.lowest < ULTRASOUND_HZ / 2:
            return 1
        return next(times for times in SLOWINGS if self.highest / times <= AUDIBLE_HZ)

    def height_of(self, hertz: float) -> float:
        """Where a frequency lies on the spectrogram, from 0 at the bottom to 1."""
        low, high = self.knee + self.lowest, self.knee + self.highest
        return math.log((self.knee + hertz) / low) / math.log(high / low)

    def marks(self) -> list[float]:
        """Round frequencies that lie well apart on the spectrogram."""
        marks: list[float] = []
        for digit in (1, 5, 2, 4, 3, 6, 8, 1.5):
            for hertz in (digit * 10**power for power in range(5, -1, -1)):
                height = self.height_of(hertz)
                is_apart = all(abs(height - self.height_of(other)) > 0.09 for other in marks)
                if is_apart and 0.03 < height < 0.98:
                    marks.append(hertz)
        return sorted(marks)


ORDINARY = View(rate=32000, lowest=40, highest=16000, knee=700, frame=0.032)
MARKED_HZ = (250, 1000, 4000, 10000)
height_of = ORDINARY.height_of


@dataclass(frozen=True)
class Excerpt:
    """Times are the recording's. `truth` is None if the reference has no times."""

    name: str
    start: float
    audio: Waveform
    events: list[Event]
    truth: list[Event] | None
    scores: Scores | None

    @property
    def end(self) -> float:
        return self.start + len(self.audio.samples) / self.audio.rate

    @property
    def classes(self) -> list[str]:
        """Those that have an event here."""
        return sorted({event.label for event in [*self.events, *(self.truth or [])]})

    def spectrogram(self) -> np.ndarray:
        return spectrogram(self.audio, ORDINARY)


def spectrogram(audio: Waveform, view: View, focus: tuple[float, float] = (0, 1)) -> np.ndarray:
    """(rows, columns) from 0 to 1, with the lowest row first.

    The brightness suits the part between the two shares of its length in `focus`, so that a
    faint call shows beside a loud one.
    """
    levels = to_decibels(_power(audio, view), relative=False)
    # Wind and traffic would outshine all else. Only half is taken, or a held note would go too.
    steady = np.percentile(levels, STEADY_PERCENTILE, axis=0)
    levels -= np.maximum(steady - np.median(steady), 0) / 2
    first = min(int(focus[0] * len(levels)), len(levels) - 1)
    top = levels[first : max(first + 1, math.ceil(focus[1] * len(levels)))].max()
    floor = max(np.percentile(levels, BACKGROUND_PERCENTILE), top - SHOWN_DB[1])
    return np.clip((levels.T - floor) / max(top - floor, SHOWN_DB[0]), 0, 1)


def _power(audio: Waveform, view: View) -> np.ndarray:
    """(columns, rows). A column is the greatest of its frames, so that no click falls between."""
    samples = resample(audio.samples - audio.samples.mean(), audio.rate, view.rate)
    column = max(1.0, len(samples) / COLUMNS)
    least_frame = 2 ** math.ceil(math.log2(2 * column / MOST_FRAMES_PER_COLUMN))
    frame = max(round(view.frame * view.rate), least_frame, 4)
    ratio = (view.knee + view.highest) / (view.knee + view.lowest)
    narrowest_row = (view.knee + view.lowest) * math.log(ratio) / ROWS
    settings = schema.LogMel(
        kind="log-mel",
        rate=view.rate,
        n_fft=fast_length(max(frame, view.rate / narrowest_row)),
        frame=frame,
        hop=1,
        bands=ROWS,
        lowest=view.lowest,
        highest=view.highest,
        knee=view.knee,
    )
    per_column = math.ceil(2 * column / frame)
    hop = max(1, int(column / per_column))
    padded = np.pad(samples, settings.n_fft // 2)
    power = replace(analysis(settings, view.rate), hop=hop).power(padded)
    firsts = np.linspace(0, len(power), min(COLUMNS, len(power)), endpoint=False).astype(int)
    return np.maximum.reduceat(power, firsts)


def playable(audio: Waveform, view: View = ORDINARY) -> bytes:
    """An MP3 of the view's band, near full scale: field recordings are often too quiet to hear."""
    slowing = view.slowing
    rate = next((r for r in MP3_BIT_RATES if r >= 2 * view.highest / slowing), max(MP3_BIT_RATES))
    samples = resample(audio.samples - audio.samples.mean(), audio.rate / slowing, rate)
    samples = np.pad(samples, (0, max(0, SHORTEST_MP3 - len(samples))))
    if view.lowest or view.highest < audio.rate / 2:
        samples = _in_band(samples, view.lowest / slowing / rate, view.highest / slowing / rate)
    samples *= 0.9 / (np.abs(samples).max() or 1)
    return _mp3(samples, rate)


def _mp3(samples: np.ndarray, rate: int) -> bytes:
    """libsndfile has the same encoder, but only at a quality that takes five times as long."""
    import av

    encoded, options = io.BytesIO(), {"compression_level": "7", "cutoff": str(rate // 2)}
    with av.open(encoded, "w", format="mp3") as container:
        stream = container.add_stream("libmp3lame", rate, options, layout="mono")
        stream.cctx.bit_rate = MP3_BIT_RATES[rate]
        frame = av.AudioFrame.from_ndarray(samples.astype(np.float32)[None], "fltp", "mono")
        frame.sample_rate, frame.pts = rate, 0
        first, *others = *stream.encode(frame), *stream.encode(None)
        # The header takes the encoder's delay from the first packet, which at low rates states
        # only its own part of it. The sound would then play late.
        delay = first.get_sidedata("skip_samples")
        delay.update(struct.pack("<I6x", -(first.pts or 0)))
        first.set_sidedata(delay)
        container.mux([first, *others])
    return encoded.getvalue()


def _in_band(samples: np.ndarray, low: float, high: float) -> np.ndarray:
    """The edges are shares of the rate. They slope, since a sheer one would ring."""
    size = fast_length(len(samples))
    spectrum = np.fft.rfft(samples, size, norm="ortho")
    a, b, c, d = (int(edge * size) for edge in (0.7 * low, low, high, 1.1 * high))
    spectrum[:a] = spectrum[d:] = 0
    spectrum[a:b] *= np.linspace(0, 1, b - a)
    spectrum[c:d] *= np.linspace(1, 0, d - c)[: len(spectrum[c:d])]
    return np.fft.irfft(spectrum, size, norm="ortho")[: len(samples)]
