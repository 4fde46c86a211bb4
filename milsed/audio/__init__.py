"""Finding and decoding recordings. Waveforms are mono float32 at a stated rate."""

from milsed.audio.finding import AUDIO_SUFFIXES, find_audio, name_audio
from milsed.audio.reading import Recording, open_audio, read_audio, resample

__all__ = [
    "AUDIO_SUFFIXES",
    "Recording",
    "find_audio",
    "name_audio",
    "open_audio",
    "read_audio",
    "resample",
]
