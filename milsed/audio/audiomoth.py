"""AudioMoth's triggered recordings, expanded as its own software does.

Each silence is saved as one block of 256 samples, at a multiple of 512 bytes into the file.
Its first 32 samples are the bits of the silence's length in blocks, lowest first, as +1 and
-1. The rest are 0.
"""

import os
import re
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import soundfile

from milsed.audio.decoder import BLOCK_SAMPLES, Decoder, read_at, silence
from milsed.audio.headers import Extent
from milsed.core.storage import PathLike

BLOCK, BITS = 256, 32
TRIGGERED_NAME = re.compile(r"(T\.WAV|\dT\.(?i:wav))$")
TRIGGERED_COMMENT = re.compile(rb"AudioMoth.*(threshold|trigger)", re.DOTALL | re.IGNORECASE)


def is_triggered(path: PathLike, file: BinaryIO, sound: soundfile.SoundFile, start: int) -> bool:
    """By its name or, since files get renamed, by the comment in its header."""
    return (sound.channels, sound.subtype) == (1, "PCM_16") and bool(
        TRIGGERED_NAME.search(os.fspath(path))
        or TRIGGERED_COMMENT.search(read_at(file, 0, min(start, 2048)))
    )


def decode(sound: soundfile.SoundFile, extent: Extent, start: float) -> Decoder:
    rate, markers = sound.samplerate, list(_markers(sound, -extent.start // 2 % BLOCK))

    def blocks() -> Iterator[np.ndarray]:
        early, at = round(start * rate), 0
        for marker, quiet in [*markers, (sound.frames, 0)]:
            if early < marker - at:
                sound.seek(at + early)
                yield from sound.blocks(
                    BLOCK_SAMPLES, frames=marker - at - early, dtype="int16", always_2d=True
                )
            early = max(0, early - (marker - at))
            yield from silence(quiet - early, 1, "int16")
            early, at = max(0, early - quiet), marker + BLOCK

    samples = sound.frames + sum(quiet - BLOCK for _, quiet in markers)
    return Decoder(rate, 1, samples / rate, blocks(), [], "PCM_16")


def _markers(sound: soundfile.SoundFile, first: int) -> Iterator[tuple[int, int]]:
    """The sample at which each coded silence lies, and how many it stands for."""
    at = sound.seek(min(first, sound.frames))
    while len(samples := sound.read(BLOCK_SAMPLES, "int16")):
        blocks = samples[: len(samples) - len(samples) % BLOCK].reshape(-1, BLOCK)
        for row in np.flatnonzero((np.abs(blocks[:, :BITS]) == 1).all(axis=1)).tolist():
            count = sum(1 << bit for bit in np.flatnonzero(blocks[row, :BITS] > 0).tolist())
            if count and not blocks[row, BITS:].any():
                yield at + row * BLOCK, count * BLOCK
        at += len(samples)
