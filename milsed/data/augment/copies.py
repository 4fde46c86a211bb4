"""Changed copies of a waveform. Each is made once, and the feature cache keeps the result."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from milsed.audio import resample
from milsed.data.augment import muda_copies
from milsed.recipes import schema


class Copy(NamedTuple):
    kind: str  # original, pitch, drc, tempo or speed
    value: float | str


ORIGINAL = Copy("original", "")
# What fills up a rare class when classes are resampled to equal counts, mildest first.
FILLERS = [Copy(kind, factor) for factor in (1.1, 0.9, 1.2, 0.8) for kind in ("speed", "tempo")]


def muda_copies_of(settings: schema.Copies) -> list[Copy]:
    """DRC applies to the original only, so the two kinds add up rather than multiply."""
    copies = [Copy("pitch", n) for n in settings.pitch] + [Copy("drc", p) for p in settings.drc]
    return [] if settings.clips == 0 else list(dict.fromkeys(copies))


def make_copies(
    waveform: np.ndarray, rate: int, copies: Collection[Copy]
) -> Iterator[tuple[Copy, np.ndarray]]:
    for kind in dict.fromkeys(copy.kind for copy in copies):
        values = [copy.value for copy in copies if copy.kind == kind]
        if kind in muda_copies.PROGRAMS:
            changed = muda_copies.deform(waveform, rate, kind, values)
        else:
            changed = (_retimed(waveform, rate, Copy(kind, value)) for value in values)
        yield from zip((Copy(kind, value) for value in values), changed, strict=True)


def _retimed(waveform: np.ndarray, rate: int, copy: Copy) -> np.ndarray:
    if copy == ORIGINAL:
        return waveform
    if copy.kind == "speed":  # as a tape played faster: the pitch rises too
        return resample(waveform, rate * float(copy.value), rate)
    import librosa

    return librosa.effects.time_stretch(waveform, rate=float(copy.value))
