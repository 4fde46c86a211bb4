"""Changes to mel power spectrograms of shape (frames, bands). Sounds add in this domain."""

import math
from collections.abc import Iterator

import numpy as np

from milsed.features.spectral import LEAST_POWER, SILENT_DB
from milsed.recipes import schema

NEPERS_PER_DB = np.float32(np.log(10) / 10)
QUIETEST_AMBIENCE = 1e-5  # of the loudest frame, for clips that are mostly digital silence
PAUSE = 0.01  # of the loudest frame
FLATTENING = 0.75  # loudness flattens less than it sharpens, since that lifts the pauses' noise
FAINT_BAND = 1e-3  # of the loudest band
COLOURINGS_AT_ONCE = 64


def to_power(levels: np.ndarray) -> np.ndarray:
    if levels.dtype == np.float16:  # as the cache holds them; a table is quicker than the sum
        return _POWERS.take(levels.view(np.uint16), mode="wrap")
    return np.exp(levels.astype(np.float32) * NEPERS_PER_DB)


with np.errstate(over="ignore", invalid="ignore"):
    _LEVELS = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)
    _POWERS = np.where(_LEVELS < SILENT_DB, 0, to_power(_LEVELS))  # silence stays so at any gain


def to_levels(power: np.ndarray) -> np.ndarray:
    levels = np.maximum(power, np.float32(LEAST_POWER))
    np.log(levels, out=levels)
    levels *= 1 / NEPERS_PER_DB
    return levels


def ambience(totals: np.ndarray) -> float:
    """The typical one among the frames' whole powers."""
    ranked = np.sort(totals)
    return float(max(ranked[len(ranked) // 2], QUIETEST_AMBIENCE * ranked[-1])) or 1.0


def active_level(totals: np.ndarray) -> float:
    """The mean of the frames' whole powers without the pauses, as between a clock's ticks."""
    active = totals[totals >= PAUSE * totals.max()]
    return float(active.sum() / len(active) or 1)


def gain(rng: np.random.Generator, least_db: float, most_db: float) -> float:
    return 10 ** ((least_db + rng.random() * (most_db - least_db)) / 10)


def colourings(
    settings: schema.Remix, count: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Matrices that shift, stretch and equalise the bands, as another source or room would."""
    many, bands = COLOURINGS_AT_ONCE, np.arange(count)
    rows = np.arange(many)[:, None]
    while True:
        moves = (rng.random((many, 1)) < settings.move) * rng.uniform(-1, 1, (2, many, 1))
        scale, shift = np.exp(settings.band_stretch * moves[0]), settings.band_shift * moves[1]
        # The nearest band: a blend of two would smooth away the grain that tells noises apart.
        origins = np.rint((bands - count / 2) * scale + count / 2 + shift).clip(0, count - 1)
        knots = settings.equaliser * rng.uniform(-1, 1, (many, settings.equaliser_knots[1] + 1))
        spans = rng.integers(*settings.equaliser_knots, (many, 1), endpoint=True) - 1
        share, below = np.modf(np.linspace(0, 1, count) * spans)
        left = below.astype(int)
        levels = (1 - share) * knots[rows, left] + share * knots[rows, left + 1]
        matrices = np.zeros((many, count, count), np.float32)
        matrices[rows, origins.astype(int), bands] = to_power(levels)
        yield from matrices


def change_contrast(
    power: np.ndarray, widths: np.ndarray, settings: schema.Remix, rng: np.random.Generator
) -> None:
    """Sharpen or flatten a sound's mean spectrum, and its loudness over time, in place."""
    most = settings.contrast
    if rng.random() < settings.contrast_chance:
        exponent = 2 * most * rng.random() - most
        power *= _below_peak(power.mean(axis=0), FAINT_BAND) ** exponent
    if rng.random() < settings.contrast_chance:
        exponent = 2 * most * rng.random() - FLATTENING * most
        power *= _below_peak(power @ widths, PAUSE)[:, None] ** exponent


def _below_peak(powers: np.ndarray, least: float) -> np.ndarray:
    return np.asarray(powers / (powers.max() + 1e-20) + least)


def pace(settings: schema.Remix, rng: np.random.Generator) -> float:
    """Source frames per output frame."""
    if rng.random() >= settings.stretch:
        return 1.0
    return math.exp(settings.time_stretch * (2 * rng.random() - 1))


def low_passed(power: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Lose the top bands, as audio of a low sample rate has."""
    power[:, int(rng.uniform(0.58, 0.95) * power.shape[1]) :] *= gain(rng, -90, -30)
    return power
