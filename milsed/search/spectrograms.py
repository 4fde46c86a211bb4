"""The index that needs no model: how far each band rises above its background.

It depends on a recording's rate alone, and so serves any example.
"""

from functools import lru_cache

import numpy as np

from milsed.backbones.store import Piece
from milsed.features.rise import DYNAMIC_RANGE_DB, FLOOR_SPREAD_DB
from milsed.features.spectral import SILENT_DB, Spectral, fast_length
from milsed.recipes import schema

BANDS = 48
HOP_SECONDS, HOP_SAMPLES = 0.016, (32, 768)  # the limits make it finer for ultrasound
FRAMES_PER_PIECE, MARGIN_FRAMES = 1000, 64
FLOOR_FRAMES = 250  # enough for a background to be known
FLOOR_PERCENTILES = (10, 30)
FLUTTER_DB = 3.0  # noise rises this much by chance
STEPS_PER_DB = 2


@lru_cache(32)
def settings_for(rate: int) -> schema.LogMel:
    hop = int(np.clip(round(HOP_SECONDS * rate), *HOP_SAMPLES))
    sizes = {"hop": hop, "frame": 2 * hop, "n_fft": fast_length(2 * hop), "bands": BANDS}
    scale = {"highest": rate / 2, "knee": max(700, rate / 16), "relative": False}
    return schema.LogMel.model_validate({"kind": "log-mel", "rate": rate, **sizes, **scale})


def frame_seconds(rate: int) -> float:
    return settings_for(rate).hop / rate


def levels_of(waveform: np.ndarray, rate: int) -> np.ndarray:
    """(frames, BANDS) in dB."""
    return Spectral(settings_for(rate))(waveform, rate)


def rises_of(waveform: np.ndarray, rate: int) -> np.ndarray:
    """(frames, BANDS) as uint8, in steps above the background."""
    levels = levels_of(waveform, rate)
    sounding = levels[levels.max(axis=1) > SILENT_DB]
    background = sounding if len(sounding) >= FLOOR_FRAMES else levels
    low, usual = np.percentile(background, FLOOR_PERCENTILES, axis=0)
    floor = np.maximum(np.minimum(usual, low + FLOOR_SPREAD_DB), levels.max() - DYNAMIC_RANGE_DB)
    return np.maximum((levels - floor - FLUTTER_DB) * STEPS_PER_DB + 0.5, 0).astype(np.uint8)


class Rises:
    """The `Describer` of this index."""

    identity = "rises 1"  # raise the number with any change to this module

    def pieces(self, rate: int) -> tuple[float, float]:
        frame = frame_seconds(rate)
        return (FRAMES_PER_PIECE + 2 * MARGIN_FRAMES) * frame, FRAMES_PER_PIECE * frame

    def describe(self, piece: Piece) -> np.ndarray:
        return piece.own(rises_of(piece.waveform, piece.rate), MARGIN_FRAMES, FRAMES_PER_PIECE)
