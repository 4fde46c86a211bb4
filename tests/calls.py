"""Recordings of calls that come in quick runs, among other sounds. Only the rate sets the scale."""

import numpy as np
import soundfile

from milsed.labels import Event
from milsed.labels.writing import FileResult, write_events, write_tags

CALL = 1600  # samples
# Cut down to train in seconds.
BRIEFLY = {"training": {"steps": 24, "batch": 6}, "encoder.width": 0.5}


def sweep(rng, start, end):
    """From one frequency to another, in cycles per sample."""
    length = int(CALL * rng.uniform(0.8, 1.2))
    tone = np.sin(2 * np.pi * np.cumsum(np.linspace(start, end, length) * rng.uniform(0.95, 1.05)))
    return tone * np.minimum(1, 10 * np.hanning(length)) * rng.uniform(0.05, 0.3)


def recording(rng, rate, has_calls, length=24 * CALL):
    audio, events = 0.005 * rng.standard_normal(length), []
    at = int(rng.uniform(1, 4) * CALL)
    while at < length - 2 * CALL:
        is_call = has_calls and (not events or rng.random() < 0.6)
        for _ in range(rng.integers(2, 5) if is_call else 1):
            sound = sweep(rng, 0.15, 0.25) if is_call else sweep(rng, 0.06, 0.05)
            if at + len(sound) < length:
                audio[at : at + len(sound)] += sound
                events += [Event(at / rate, (at + len(sound)) / rate, "call")] * is_call
            at += len(sound) + int(rng.uniform(0.5, 0.9) * CALL)
        at += int(rng.uniform(2, 5) * CALL)
    return audio, events


def write_calls(folder, split, count, rate, every=2, **options):
    """One in `every` recordings has calls."""
    rng, results = np.random.default_rng(len(split)), []
    (folder / split).mkdir(parents=True)
    for number in range(count):
        audio, events = recording(rng, rate, number % every == 0, **options)
        name = f"{split}{number:03d}.wav"
        soundfile.write(folder / split / name, audio, rate)
        results.append(FileResult(name, len(audio) / rate, events, ["call"] * bool(events)))
    write_tags(folder / f"{split}_tags.csv", results)
    write_events(folder / f"{split}_events.tsv", results)
