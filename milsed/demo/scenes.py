"""Synthetic street scenes: sirens, horns, reversing beeps and passing engines, in noise."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile

from milsed.core.parallel import parallel_map
from milsed.labels import Event
from milsed.labels.writing import FileResult, write_events, write_tags

RATE = 32000
SCENE_SECONDS = 10.0
FADE_SECONDS = 0.01
Random = np.random.Generator


def _times(rng: Random, shortest: float, longest: float) -> np.ndarray:
    return np.arange(int(rng.uniform(shortest, longest) * RATE)) / RATE


def _tone(hertz: np.ndarray, harmonics: int, slope: float) -> np.ndarray:
    phase = (2 * np.pi * (np.cumsum(hertz / RATE) % 1)).astype(np.float32)
    return np.sum([np.sin(n * phase) / n**slope for n in range(1, harmonics + 1)], axis=0)


def _noise(rng: Random, samples: int, slope: float, corner: float) -> np.ndarray:
    """Flat up to `corner` Hz, and falling above it."""
    size = 1 << (samples - 1).bit_length()
    shape = (1 + np.fft.rfftfreq(size, 1 / RATE) / corner) ** -slope
    noise = np.fft.irfft(np.fft.rfft(rng.standard_normal(size)) * shape)[:samples]
    return noise / noise.std()


def siren(rng: Random) -> np.ndarray:
    """A wail, a yelp or two alternating tones."""
    t, kind = _times(rng, 1.5, 4), rng.integers(3)
    cycles = rng.uniform(*[(0.3, 0.7), (2, 4), (0.8, 1.6)][kind])
    sweep = np.sin(2 * np.pi * (cycles * t + rng.random()))
    sweep = 0.5 * np.sign(sweep) if kind == 2 else sweep
    return _tone(
        rng.uniform(650, 1100) * (1 + rng.uniform(0.2, 0.35) * sweep), 5, rng.uniform(1, 2)
    )


def horn(rng: Random) -> np.ndarray:
    t, pitch, slope = _times(rng, 0.4, 1.8), rng.uniform(280, 520), rng.uniform(0.4, 1)
    low, high = (np.full(len(t), hertz) for hertz in (pitch, pitch * rng.uniform(1.18, 1.3)))
    return _tone(low, 12, slope) + rng.uniform(0.4, 1) * _tone(high, 12, slope)


def reversing_beeps(rng: Random) -> np.ndarray:
    period, duty = rng.uniform(0.4, 0.9), rng.uniform(0.4, 0.6)
    t = np.arange(int((rng.integers(2, 5) + duty) * period * RATE)) / RATE
    gate = np.clip(np.minimum(t % period, duty * period - t % period) / FADE_SECONDS, 0, 1)
    return gate * _tone(np.full(len(t), rng.uniform(950, 2800)), 3, rng.uniform(2, 4))


def passing_engine(rng: Random) -> np.ndarray:
    t = _times(rng, 2, 4)
    along = 2 * t / t[-1] - 1
    doppler = 1 - rng.uniform(0.04, 0.12) * np.tanh(3 * along)
    motor = _tone(rng.uniform(45, 130) * doppler, 16, rng.uniform(0.5, 1))
    tyres = rng.uniform(0.2, 0.8) * _noise(rng, len(t), 1.5, rng.uniform(600, 1800))
    return (motor + tyres) / (1 + 2 * along**2)


SOUNDS: dict[str, Callable[[Random], np.ndarray]] = {
    "horn": horn,
    "passing engine": passing_engine,
    "reversing beeps": reversing_beeps,
    "siren": siren,
}


def place(scene: np.ndarray, sound: np.ndarray, db: float, rng: Random) -> tuple[float, float]:
    """Add a sound to a scene of unit power, `db` above it; return its onset and offset."""
    ramp = np.minimum(np.arange(len(sound)), np.arange(len(sound))[::-1]) / (FADE_SECONDS * RATE)
    at = int(rng.integers(len(scene) - len(sound) + 1))
    scene[at : at + len(sound)] += sound * np.minimum(ramp, 1) * 10 ** (db / 20) / sound.std()
    return at / RATE, (at + len(sound)) / RATE


def street_noise(rng: Random, seconds: float) -> np.ndarray:
    samples = int(seconds * RATE)
    gusts = np.interp(np.arange(samples), np.linspace(0, samples, 6), rng.uniform(0.75, 1.25, 6))
    return gusts * _noise(rng, samples, rng.uniform(0.5, 1.2), rng.uniform(100, 800))


def street_scene(rng: Random) -> tuple[np.ndarray, list[Event]]:
    scene = street_noise(rng, SCENE_SECONDS)
    labels = rng.choice(list(SOUNDS), rng.choice(4, p=[0.1, 0.35, 0.35, 0.2]), replace=False)
    events = [
        Event(*place(scene, SOUNDS[label](rng), rng.uniform(-5, 12), rng), label)
        for label in labels.tolist()
    ]
    return scene * rng.uniform(0.1, 0.9) / np.abs(scene).max(), sorted(events)


def write_scenes(
    folder: Path,
    split: str,
    count: int,
    seed: int,
    make: Callable[[Random], tuple[np.ndarray, list[Event]]] = street_scene,
) -> None:
    """Write ``SPLIT/``, ``SPLIT_tags.csv`` and ``SPLIT_events.tsv``."""
    (folder / split).mkdir(parents=True, exist_ok=True)

    def write(number: int) -> FileResult:
        scene, events = make(np.random.default_rng([seed, number]))
        name = f"{split}_{number:04d}.wav"
        soundfile.write(folder / split / name, scene, RATE, "PCM_16")
        return FileResult(name, len(scene) / RATE, events, sorted({e.label for e in events}))

    results = list(parallel_map(write, range(count)))
    write_tags(folder / f"{split}_tags.csv", results)
    write_events(folder / f"{split}_events.tsv", results)
