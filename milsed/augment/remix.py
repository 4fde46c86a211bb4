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


def wander(rng: np.random.Generator, length: int, knots: int, db: float) -> np.ndarray:
    """Gains that drift within ±`db`."""
    curve = np.interp(
        np.arange(length), np.linspace(0, length - 1, knots), rng.uniform(-db, db, knots)
    )
    return (10 ** (curve / 10)).astype(np.float32)


def recoloured(power: np.ndarray, settings: schema.Remix, rng: np.random.Generator) -> np.ndarray:
    """Shift, stretch and equalise the bands, as another source or microphone would."""
    count = power.shape[1]
    bands, stretch = np.arange(count), np.exp(settings.band_stretch * rng.uniform(-1, 1))
    origins = (bands - count / 2) * stretch + count / 2 + settings.band_shift * rng.uniform(-1, 1)
    moved = np.maximum(0, 1 - np.abs(bands[:, None] - np.clip(origins, 0, count - 1)))
    equaliser = wander(rng, count, int(rng.integers(3, 9)), settings.equaliser)
    return power @ (moved.astype(np.float32) * equaliser)


def pace(settings: schema.Remix, rng: np.random.Generator) -> float:
    """Source frames per output frame."""
    return float(np.exp(settings.time_stretch * rng.uniform(-1, 1)))


def distorted(power: np.ndarray, settings: schema.Remix, rng: np.random.Generator) -> np.ndarray:
    """Change one sound's contrast and envelope; at times add an echo or take out some bands."""
    frames, bands = power.shape
    strength = settings.distortion
    power = (power / (power.max() or 1)) ** np.float32(np.exp(strength * rng.uniform(-0.25, 0.25)))
    power *= wander(rng, frames, 2 + frames // 40, 6 * strength)[:, None]
    if rng.random() < 0.3 * strength:
        from scipy.signal import lfilter

        decay = rng.uniform(0.5, 0.88)
        power += lfilter([0, (1 - decay) * rng.uniform(0.1, 1)], [1, -decay], power, axis=0)
    if rng.random() < 0.3 * strength:
        width = int(rng.uniform(1 / 16, 1 / 4) * bands)
        first = rng.integers(bands - width)
        power[:, first : first + width] *= 0.01
    return power


def low_passed(power: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Lose the top bands, as audio of a low sample rate has."""
    power[:, int(rng.uniform(0.58, 0.95) * power.shape[1]) :] *= gain(rng, -90, -30)
    return power
