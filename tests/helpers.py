"""Small things that many tests need."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import soundfile

import milsed
from milsed.labels import Event
from milsed.labels.writing import FileResult, write_events, write_tags

ROOT = Path(__file__).parents[1]
MILSED = [sys.executable, "-m", "milsed"]

# A recipe cut down to train in a second or two on the `tones` fixture.
SMALL = {
    "window": 2,
    "copies.clips": 0,
    "training": {"epochs": 2, "steps": 40, "batch": 8, "learning_rate": 5e-3},
}


def run(*arguments, program=MILSED, env=None, **options):
    options = {"capture_output": True, "encoding": "utf-8"} | options
    command = [*program, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | (env or {}), check=False, **options)


def wait_until(condition, process):
    deadline = time.monotonic() + 300
    while not condition():
        assert process.poll() is None, "the process ended first"
        assert time.monotonic() < deadline
        time.sleep(0.005)


def small_recipe(name, settings=None):
    recipe = milsed.load_recipe(name, SMALL)
    if recipe.encoder.kind in ("crnn", "instance-cnn"):
        recipe = milsed.load_recipe(recipe, {"encoder.width": 0.125})
    if recipe.first_stage:
        first = small_recipe(recipe.first_stage).model_dump()
        recipe = milsed.load_recipe(recipe, {"features.recipe": first})
    return milsed.load_recipe(recipe, settings)


def write_tones(folder, split, count, seed, seconds=2.0, rate=16000):
    """Noise with a low hum, a high whistle, both or neither, in the scenes' layout."""
    rng, results = np.random.default_rng(seed), []
    (folder / split).mkdir(parents=True)
    for number in range(count):
        audio, events = 0.02 * rng.standard_normal(int(seconds * rate)), []
        for bit, (label, hertz) in enumerate({"hum": 300, "whistle": 3000}.items()):
            if number >> bit & 1:
                onset = rng.uniform(0, seconds - 1.5)
                tone = 0.2 * np.sin(
                    2 * np.pi * hertz * rng.uniform(0.95, 1.05) * np.arange(1.4 * rate) / rate
                )
                audio[int(onset * rate) :][: len(tone)] += tone
                events.append(Event(onset, onset + 1.4, label))
        name = f"{split}{number:03d}.wav"
        soundfile.write(folder / split / name, audio, rate)
        results.append(FileResult(name, seconds, events, [event.label for event in events]))
    write_tags(folder / f"{split}_tags.csv", results)
    write_events(folder / f"{split}_events.tsv", results)


def encode(path, audio, rate, codec):
    """Write mono audio through FFmpeg, as a phone would."""
    import av

    with av.open(str(path), "w") as container:
        stream = container.add_stream(
            codec, rate=48000 if codec == "libopus" else rate, layout="mono"
        )
        stream.cctx.bit_rate = 128000
        frame = av.AudioFrame.from_ndarray(audio.astype(np.float32)[None], "flt", "mono")
        frame.sample_rate, frame.pts = rate, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])


def assert_same_events(first, second, within=0.0):
    first, second = (sorted(events, key=lambda e: (e.label, e.onset)) for events in (first, second))
    assert [event.label for event in first] == [event.label for event in second]
    np.testing.assert_allclose([e[:2] for e in first], [e[:2] for e in second], atol=within + 1e-9)
