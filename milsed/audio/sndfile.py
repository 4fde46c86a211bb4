"""Uncompressed audio and its kin, through libsndfile."""

from collections.abc import Iterator

import numpy as np
import soundfile

from milsed.audio.decoder import BLOCK_SAMPLES, Decoder
from milsed.audio.faults import Fault, cut_short
from milsed.audio.mixing import segment_samples

DEEP_SUBTYPES = {name: name for name in ("PCM_24", "PCM_32", "FLOAT", "DOUBLE")}
DEEP_SUBTYPES |= {"ALAC_20": "PCM_24", "ALAC_24": "PCM_24", "ALAC_32": "PCM_32"}
# NumPy converts 16-bit samples much faster than libsndfile does.
DTYPES = {"PCM_16": "int16", "PCM_32": "float64", "DOUBLE": "float64"}


def decode(file: soundfile.SoundFile, start: float) -> Decoder:
    rate, faults = file.samplerate, list[Fault]()
    subtype = DEEP_SUBTYPES.get(file.subtype, "PCM_16")

    def blocks() -> Iterator[np.ndarray]:
        dtype = DTYPES.get(subtype, "float32")
        size = BLOCK_SAMPLES - BLOCK_SAMPLES % segment_samples(rate)  # spares the mixer a copy
        first = min(file.frames, round(start * rate))
        at = file.seek(first) if first and file.seekable() else 0
        while at < file.frames:
            block = file.read(min(file.frames - at, size), dtype, always_2d=True)
            if not len(block):
                faults.append(cut_short(at / rate))
                return
            yield block[max(0, first - at) :]
            at += len(block)

    return Decoder(rate, file.channels, file.frames / rate, blocks(), faults, subtype)
