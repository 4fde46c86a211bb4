"""Time and memory at the size of DCASE 2017 Task 4, and at a tenth of it.

The real training list gets stand-in audio: links, under its names, to a folder of 10 s clips.
"""

import shutil
import time
from itertools import cycle
from pathlib import Path

import numpy as np
from speed import MILSED, timed

import milsed
from milsed.cli.parser import Parser
from milsed.labels import Event, Labels
from milsed.studies import run_script


def stages(rows: list[str], clips: list[Path], folder: Path) -> None:
    audio, labels, model = folder / "audio", folder / "weak.csv", folder / "model"
    shutil.rmtree(folder / "cache", ignore_errors=True)
    audio.mkdir(parents=True, exist_ok=True)
    labels.write_text("\n".join(rows), "utf-8")
    names = milsed.read_labels(labels).tags
    for name, clip in zip(names, cycle(clips)):
        if not (audio / f"Y{name}").exists():
            (audio / f"Y{name}").symlink_to(clip)
    train = [
        "train",
        audio,
        "--labels",
        labels,
        "-o",
        model,
        "--overwrite",
        "--cache",
        folder / "cache",
    ]
    train += ["--set=training.epochs=1", "--set=encoder.width=1"]
    one_step = ["--set=training.steps=1", "--set=training.validation=0"]
    commands = {
        "check": ["check", audio, "--labels", labels],
        "features and one step": [*train, *one_step],
        "one step, with a warm cache": [*train, *one_step],
        "200 steps and validation": [*train, "--set=training.steps=200"],
        "detect": [
            "detect",
            model,
            audio,
            "-o",
            folder / "events.tsv",
            "--tags",
            folder / "tags.csv",
        ],
        "evaluate": ["evaluate", labels, folder / "tags.csv"],
    }
    for name, command in commands.items():
        took = timed(*MILSED, *command)
        print(
            f"| {len(names):,} | {name} | {took.seconds:.1f} | {took.megabytes:.0f} |", flush=True
        )
    size = sum(path.stat().st_size for path in (folder / "cache").rglob("*.f16"))
    print(f"| {len(names):,} | the cache holds {size / 1e9:.2f} GB | | |")


def a_day_of_events() -> None:
    rng = np.random.default_rng(0)
    onsets, labels = rng.uniform(1, 86000, 10_000), rng.choice(list("abcdefghij"), 10_000).tolist()
    sides = []
    for _ in range(2):
        times = np.column_stack([onsets, onsets + 2]) + rng.normal(0, 0.1, (10_000, 2))
        events = [
            Event(on, off, label) for (on, off), label in zip(times.tolist(), labels, strict=True)
        ]
        sides.append(Labels.from_events({"day.wav": events}))
    milsed.evaluate(*[Labels.from_events({"a.wav": []})] * 2)  # imports are not what is timed
    began = time.perf_counter()
    milsed.evaluate(*sides)
    print(f"\nScoring 10,000 events in 24 hours: {time.perf_counter() - began:.1f} s")


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("labels", type=Path, help="groundtruth_weak_label_training_set.csv")
    parser.add_argument("clips", type=Path, help="a folder of 10 s clips")
    parser.add_argument("-o", "--output", type=Path, default="runs/full-size", metavar="DIR")
    args = parser.parse_args()
    rows, clips = (
        args.labels.read_text("utf-8").splitlines(),
        sorted(args.clips.absolute().iterdir()),
    )
    tenth = set(list(milsed.read_labels(args.labels).tags)[::10])
    print("| Clips | Process | Seconds | Peak MB |\n|---|---|---|---|")
    stages([row for row in rows if row.split("\t")[0] in tenth], clips, args.output / "tenth")
    stages(rows, clips, args.output / "whole")
    a_day_of_events()


if __name__ == "__main__":
    run_script(main)
