"""Short stretches of audio with all that is known about them."""

import io
import math
from dataclasses import dataclass

import numpy as np
import soundfile

from milsed.audio import Source, Waveform, open_audio, resample
from milsed.core.errors import AudioError
from milsed.core.scores import Scores
from milsed.features.spectral import Spectral
from milsed.labels import Event
from milsed.recipes import schema

DISPLAY = schema.LogMel(
    kind="log-mel", rate=32000, n_fft=1024, frame=1024, hop=320, bands=96, lowest=40, highest=16000
)
SHOWN_DB = 70.0
MARKED_HZ = (250, 1000, 4000, 10000)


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
        """(bands, frames) from 0 to 1, with the lowest band first."""
        levels = Spectral(DISPLAY)(*self.audio)
        return np.clip(1 + levels.T / SHOWN_DB, 0, 1)


def height_of(hertz: float) -> float:
    """Where a frequency lies on the spectrogram, from 0 at the bottom to 1."""
    low, high = 700 + DISPLAY.lowest, 700 + DISPLAY.highest
    return math.log((700 + hertz) / low) / math.log(high / low)


def cut_audio(source: Source, channel: int | None, start: float, end: float) -> Waveform:
    if isinstance(source, Waveform):
        samples, rate = source.samples[round(start * source.rate) :], source.rate
    else:
        with open_audio(source, channel=channel, start=start) as recording:
            blocks, rate = [], recording.rate
            for block in recording.blocks:
                blocks.append(block)
                if sum(map(len, blocks)) >= (end - start) * rate:
                    break
        samples = np.concatenate(blocks)
    if not len(samples):
        raise AudioError(f"the audio ends before {start:g} s")
    return Waveform(samples[: round((end - start) * rate)], rate)


def playable(audio: Waveform) -> bytes:
    """An MP3 near full scale, since field recordings are often too quiet to hear."""
    samples = resample(audio.samples - audio.samples.mean(), audio.rate, DISPLAY.rate)
    encoded = io.BytesIO()
    peak = np.abs(samples).max(initial=0) or 1
    soundfile.write(encoded, 0.9 * samples / peak, DISPLAY.rate, format="MP3")
    return encoded.getvalue()
