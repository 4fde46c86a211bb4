"""Changes to mel power spectrograms of shape (frames, bands). Sounds add in this domain."""

import numpy as np

from milsed.features.spectral import LEAST_POWER
from milsed.recipes import schema

NEPERS_PER_DB = np.float32(np.log(10) / 10)
QUIETEST_AMBIENCE = 1e-5  # of the loudest frame, for clips that are mostly digital silence
PAUSE = 0.01  # of the loudest frame
CHANCE_OF_MOVE = 0.6  # the rest keep their pitch, or classes that differ only in it would merge
CHANCE_OF_STRETCH = 0.5  # repeated and dropped frames are a texture that real sounds lack


def to_power(levels: np.ndarray) -> np.ndarray:
    return np.exp(levels.astype(np.float32) * NEPERS_PER_DB)


def to_levels(power: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(power, np.float32(LEAST_POWER))) / NEPERS_PER_DB


def ambience(totals: np.ndarray) -> float:
    """The typical one among the frames' whole powers."""
    return float(max(np.median(totals), QUIETEST_AMBIENCE * totals.max()))


def active_level(totals: np.ndarray) -> float:
    """The mean of the frames' whole powers without the pauses, as between a clock's ticks."""
    return float(totals[totals >= PAUSE * totals.max()].mean() or 1)


def gain(rng: np.random.Generator, least_db: float, most_db: float) -> float:
    return float(10 ** (rng.uniform(least_db, most_db) / 10))


def recoloured(power: np.ndarray, settings: schema.Remix, rng: np.random.Generator) -> np.ndarray:
    """Shift, stretch and equalise the bands, as another source or microphone would."""
    count = power.shape[1]
    most = np.array([settings.band_shift, settings.band_stretch])
    shift, stretch = (rng.random() < CHANCE_OF_MOVE) * most * rng.uniform(-1, 1, 2)
    bands = np.arange(count)
    origins = (bands - count / 2) * np.exp(stretch) + count / 2 + shift
    knots = settings.equaliser * rng.uniform(-1, 1, rng.integers(3, 9))
    equaliser = to_power(np.interp(bands, np.linspace(0, count - 1, len(knots)), knots))
    # The nearest band, since a blend of two would smooth away the grain that tells noises apart.
    return power[:, np.clip(np.rint(origins).astype(int), 0, count - 1)] * equaliser


def pace(settings: schema.Remix, rng: np.random.Generator) -> float:
    """Source frames per output frame."""
    is_stretched = rng.random() < CHANCE_OF_STRETCH
    return float(np.exp(is_stretched * settings.time_stretch * rng.uniform(-1, 1)))


def low_passed(power: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Lose the top bands, as audio of a low sample rate has."""
    power[:, int(rng.uniform(0.58, 0.95) * power.shape[1]) :] *= gain(rng, -90, -30)
    return power
