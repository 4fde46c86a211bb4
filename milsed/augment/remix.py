"""Changes to mel power spectrograms of shape (frames, bands). Sounds add in this domain."""

import numpy as np

from milsed.features.spectral import LEAST_POWER
from milsed.recipes import schema

NEPERS_PER_DB = np.float32(np.log(10) / 10)
QUIETEST_AMBIENCE = 1e-5  # of the loudest frame, for clips that are mostly digital silence


def to_power(levels: np.ndarray) -> np.ndarray:
    return np.exp(levels.astype(np.float32) * NEPERS_PER_DB)


def to_levels(power: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(power, np.float32(LEAST_POWER))) / NEPERS_PER_DB


def ambience(power: np.ndarray) -> float:
    """The power of a typical frame."""
    totals = power.sum(axis=1)
    return float(max(np.median(totals), QUIETEST_AMBIENCE * totals.max()))


def gain(rng: np.random.Generator, least_db: float, most_db: float) -> float:
    return float(10 ** (rng.uniform(least_db, most_db) / 10))


def recoloured(power: np.ndarray, settings: schema.Remix, rng: np.random.Generator) -> np.ndarray:
    """Shift, stretch and equalise the bands, as another source or microphone would."""
    count = power.shape[1]
    bands, stretch = np.arange(count), np.exp(settings.band_stretch * rng.uniform(-1, 1))
    origins = (bands - count / 2) * stretch + count / 2 + settings.band_shift * rng.uniform(-1, 1)
    moved = np.maximum(0, 1 - np.abs(bands[:, None] - np.clip(origins, 0, count - 1)))
    knots = settings.equaliser * rng.uniform(-1, 1, rng.integers(3, 9))
    equaliser = to_power(np.interp(bands, np.linspace(0, count - 1, len(knots)), knots))
    return power @ (moved.astype(np.float32) * equaliser)


def pace(settings: schema.Remix, rng: np.random.Generator) -> float:
    """Source frames per output frame."""
    return float(np.exp(settings.time_stretch * rng.uniform(-1, 1)))


def low_passed(power: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Lose the top bands, as audio of a low sample rate has."""
    power[:, int(rng.uniform(0.58, 0.95) * power.shape[1]) :] *= gain(rng, -90, -30)
    return power
