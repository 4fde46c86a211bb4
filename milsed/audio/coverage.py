"""Which stretches of a recording hold sound that a search can hear."""

from typing import NamedTuple

from milsed.audio.faults import Fault
from milsed.audio.reading import Source, Waveform, open_channels
from milsed.core.errors import AudioError


class Coverage(NamedTuple):
    seconds: float
    stretches: list[tuple[float, float]]  # starts and ends: all of it, but for damage and gaps
    faults: list[Fault]


def coverage_of(source: Source, *, trust_headers: bool = False) -> Coverage:
    """A compressed file shows what it lacks only when it is decoded, which trust spares."""
    if isinstance(source, Waveform):
        seconds = len(source.samples) / source.rate
        return Coverage(seconds, [(0, seconds)], [])
    with open_channels(source) as decoder:
        seconds = decoder.seconds
        if decoder.gaps is not None and not trust_headers:
            seconds = sum(map(len, decoder.blocks)) / decoder.rate
        if seconds <= 0:
            raise AudioError("it holds no samples")
    edges = [0, *(edge for gap in decoder.gaps or [] for edge in gap), seconds]
    stretches = [(a, b) for a, b in zip(edges[::2], edges[1::2], strict=True) if a < b]
    return Coverage(seconds, stretches, decoder.faults)
