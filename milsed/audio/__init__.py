"""Finding and decoding recordings. Waveforms are mono float32 at a stated rate."""

from milsed.audio.cutting import cut_audio
from milsed.audio.finding import find_audio, name_audio
from milsed.audio.reading import Recording, Source, Waveform, open_audio, read_audio, resample

__all__ = [
    "Recording",
    "Source",
    "Waveform",
    "cut_audio",
    "find_audio",
    "name_audio",
    "open_audio",
    "read_audio",
    "resample",
]
