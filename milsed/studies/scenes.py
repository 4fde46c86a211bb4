"""The scenes: real recordings mixed into 10 s clips, with exact event times.

ESC-10's folds 1 to 3 feed `train`, fold 4 `dev` and fold 5 `test`, so no event recording is in
two splits; the same goes for the parts of each background. Published figures rest on the order
of the random draws here.
"""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

from milsed.core.errors import MilsedError

RATE = 44100
SCENE = 10 * RATE
FRAME = RATE // 50
FOLDS = {"train": "123", "dev": "4", "test": "5"}
BACKGROUND_PART = {"train": (0.0, 0.6), "dev": (0.6, 0.8), "test": (0.8, 1.0)}
BACKGROUNDS = ["birds", "boat", "city", "coffee-shop", "summer-night", "wind"]
EVENT_COUNT_ODDS = [0.08, 0.27, 0.30, 0.22, 0.13]  # of 0, 1, ... events in a scene
SNR_DB = (0.0, 20.0)
EXCERPT_FRAMES = (50, 200)
ACTIVE_BELOW_PEAK_DB = 25.0
PAUSE_FRAMES = 55  # a longer pause ends an event

Event = tuple[float, float, str]
Sources = dict[str, list[np.ndarray]]  # each class's recordings


class Sound(NamedTuple):
    samples: np.ndarray  # at unit active level
    at: int  # its first sample's place in the scene
    events: list[Event]


Composer = Callable[[Sources, np.random.Generator], Iterable[Sound]]


def load(path: Path) -> np.ndarray:
    audio, rate = soundfile.read(path, dtype="float32", always_2d=True)
    mono = soxr.resample(audio.mean(axis=1), rate, RATE)
    return mono - mono.mean()


def framed(audio: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Its frames, their powers, and the numbers of those that are audible."""
    frames = audio[: len(audio) // FRAME * FRAME].reshape(-1, FRAME)
    power = (frames**2).mean(axis=1)
    return frames, power, np.flatnonzero(power > power.max() * 10 ** (-ACTIVE_BELOW_PEAK_DB / 10))


def faded(samples: np.ndarray) -> np.ndarray:
    fade, samples = np.linspace(0, 1, FRAME // 2), samples.copy()
    samples[: len(fade)] *= fade
    samples[-len(fade) :] *= fade[::-1]
    return samples


def excerpt(
    audio: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, list[tuple[int, int]]]:
    """Cut up to 4 s at unit active level; also return its audible spans, in frames."""
    frames, power, active = framed(audio)
    length = rng.integers(*EXCERPT_FRAMES)
    start = rng.choice(active[active <= max(active[0], active[-1] - length)])
    kept = active[(active >= start) & (active < start + length)]
    cut = faded(frames[start : kept[-1] + 1].ravel() / np.sqrt(power[kept].mean()))
    runs = np.split(kept - start, np.flatnonzero(np.diff(kept) > PAUSE_FRAMES) + 1)
    return cut, [(run[0], run[-1] + 1) for run in runs]


def merge_overlaps(events: list[Event]) -> list[Event]:
    merged: list[Event] = []
    for onset, offset, label in sorted(events, key=lambda e: (e[2], e[0])):
        if merged and merged[-1][2] == label and onset <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(offset, merged[-1][1]), label)
        else:
            merged.append((onset, offset, label))
    return sorted(merged)


def short_sounds(sources: Sources, rng: np.random.Generator) -> Iterator[Sound]:
    """The benchmark's: up to four excerpts, with all classes alike."""
    for _ in range(rng.choice(len(EVENT_COUNT_ODDS), p=EVENT_COUNT_ODDS)):
        label = str(rng.choice(sorted(sources)))
        cut, spans = excerpt(sources[label][rng.integers(len(sources[label]))], rng)
        at = int(rng.integers(SCENE - len(cut)))
        events = [((at + a * FRAME) / RATE, (at + b * FRAME) / RATE, label) for a, b in spans]
        yield Sound(cut, at, events)


def mix(
    sources: Sources, backgrounds: list[np.ndarray], compose: Composer, rng: np.random.Generator
) -> tuple[np.ndarray, list[Event]]:
    background = backgrounds[rng.integers(len(backgrounds))]
    scene = np.resize(np.roll(background, rng.integers(len(background))), SCENE)
    scene = scene / np.sqrt((scene**2).mean())
    events: list[Event] = []
    for samples, at, its_events in compose(sources, rng):
        scene[at : at + len(samples)] += samples * 10 ** (rng.uniform(*SNR_DB) / 20)
        events += its_events
    peak = 10 ** (rng.uniform(-25, -1) / 20)
    return scene * peak / np.abs(scene).max(), merge_overlaps(events)


def class_name(folder: Path) -> str:
    """ESC-10's "001 - Dog bark" is dog_bark."""
    return re.sub(r"^\d+ - ", "", folder.name).lower().replace(" ", "_")


def read_sources(esc10: Path, split: str) -> Sources:
    pattern = f"[{FOLDS[split]}]-*"
    if not any(esc10.glob(f"*/{pattern}")):
        example = f"{FOLDS[split][0]}-100-A.ogg"
        raise MilsedError(f"{esc10} should hold a folder per class, with files such as {example}")
    return {
        class_name(folder): [load(path) for path in paths]
        for folder in esc10.iterdir()
        if (paths := sorted(folder.glob(pattern)))
    }


def read_backgrounds(folder: Path) -> list[np.ndarray]:
    if absent := [name for name in BACKGROUNDS if not (folder / f"{name}.ogg").exists()]:
        raise MilsedError(f"{folder} lacks {absent[0]}.ogg")
    return [load(folder / f"{name}.ogg") for name in BACKGROUNDS]


def write_split(
    sources: Sources,
    whole_backgrounds: list[np.ndarray],
    compose: Composer,
    out: Path,
    split: str,
    count: int,
    seed: int,
) -> None:
    """Write ``SPLIT/``, ``SPLIT_tags.csv`` and, but for `train`, ``SPLIT_events.tsv``."""
    rng = np.random.default_rng([seed, list(FOLDS).index(split)])
    low, high = BACKGROUND_PART[split]
    backgrounds = [b[int(low * len(b)) : int(high * len(b))] for b in whole_backgrounds]

    (out / split).mkdir(parents=True, exist_ok=True)
    tag_rows = [["filename", "labels"]]
    event_rows = [["filename", "onset", "offset", "event_label"]]
    for index in range(count):
        name = f"{split}_{index:05d}.wav"
        scene, events = mix(sources, backgrounds, compose, rng)
        soundfile.write(out / split / name, scene, RATE, subtype="PCM_16")
        tag_rows.append([name, ";".join(sorted({label for _, _, label in events}))])
        rows = [[name, f"{a:.3f}", f"{b:.3f}", label] for a, b, label in events]
        event_rows += rows or [[name, "", "", ""]]

    with open(out / f"{split}_tags.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows(tag_rows)
    if split != "train":
        with open(out / f"{split}_events.tsv", "w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter="\t", lineterminator="\n").writerows(event_rows)
