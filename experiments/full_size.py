"""Time and memory at the size of DCASE 2017 Task 4, and at a tenth of it.

The real training list gets stand-in audio: links, under its names, to a folder of 10 s clips.
"""

import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits
from timing import MILSED, emptied, timed

import milsed
from milsed.cli.parser import Parser
from milsed.data import Dataset
from milsed.data.cache import ENTRIES_PER_SHARD, FeatureCache
from milsed.data.entries import Entries
from milsed.data.shards import PLACE, new_shard_name, write_index, write_shard
from milsed.features import make_extractor
from milsed.features.framing import Framing
from milsed.labels import Event, Labels
from milsed.models import load_model
from milsed.recipes import Recipe
from milsed.studies import run_script
from milsed.training.feeding import epoch_batches
from milsed.training.preparation import prepare
from milsed.training.sampling import plan_draws
from milsed.training.self_labelling import label_events

STEPS_FOR_A_RATE = {"default": 30, "crnn-d": 5}


def stages(rows: list[str], clips: list[Path], folder: Path) -> None:
    audio, labels, outputs = folder / "audio", folder / "weak.csv", emptied(folder / "timed")
    model, found = outputs / "model", outputs / "tags.csv"
    emptied(folder / "cache")
    audio.mkdir(parents=True, exist_ok=True)
    labels.write_text("\n".join(rows), "utf-8")
    names = milsed.read_labels(labels).tags
    for name, clip in zip(names, cycle(clips)):
        if not (audio / f"Y{name}").exists():
            (audio / f"Y{name}").symlink_to(clip)
    train = ["train", audio, "--labels", labels, "-o", model, "--cache", folder / "cache"]
    train += ["--overwrite", "--set=training.epochs=1"]
    one_step = [*train, "--set=training.steps=1", "--set=training.validation=0"]
    # Left alone, the network would widen with the data, and the two sizes could not be compared.
    narrow = "--set=encoder.width=1"
    commands = {
        "check": ["check", audio, "--labels", labels],
        "features and one step": [*one_step, narrow],
        "one step, with a warm cache": [*one_step, narrow],
        "200 steps and validation": [*train, narrow, "--set=training.steps=200"],
        "detect": [
            "detect",
            model,
            audio,
            "-o",
            outputs / "events.tsv",
            "--tags",
            found,
            "--overwrite",
        ],
        "evaluate": ["evaluate", labels, found],
    }
    for name, command in commands.items():
        report(len(names), name, *command)
    places = [np.fromfile(path, PLACE) for path in (folder / "cache").rglob("*.index")]
    size = sum(path.stat().st_size for path in (folder / "cache").rglob("*.f16"))
    print(f"The cache holds {sum(map(len, places)):,} entries in {size / 1e9:.2f} GB")

    dataset = milsed.load_dataset(audio, labels)
    for name, steps in STEPS_FOR_A_RATE.items():
        recipe = milsed.load_recipe(name, {"training.validation": 0})
        if recipe.copies.pitch:
            stand_in_copies(dataset, recipe, folder / "cache")
        own = [*one_step, f"--recipe={name}"]
        report(len(names), f"{name} at its own size: one step, with a warm cache", *own)
        timed(*MILSED, *own, f"--set=training.steps={steps}")
        print(f"{name} trains on {load_model(model).history['windows_per_second'].item()} clips/s")
        sampler(dataset, recipe, folder / "cache")


def report(clips: int, name: str, *command: object) -> None:
    took = timed(*MILSED, *command)
    memory = f"{took.megabytes:.0f} | {took.own_megabytes:.0f}"
    print(f"| {clips:,} | {name} | {took.seconds:.1f} | {memory} |", flush=True)


def stand_in_copies(dataset: Dataset, recipe: Recipe, cache: Path) -> None:
    """Give every clip and copy a cache entry, in shards that are hard links to one real one."""
    framing = Framing(recipe, make_extractor(recipe))
    store = FeatureCache(framing, longest=recipe.training.longest, cache=cache)
    real = store.features(Entries.of(dataset.paths[:ENTRIES_PER_SHARD]))
    places = write_shard(store.folder, ((n, real[n], False) for n in range(len(real))))
    source = store.folder / f"{places['shard'][0].decode()}.f16"
    keys = store.keys(plan_draws(dataset, recipe)[0])
    for first in range(0, len(keys), len(places)):
        shard, at = new_shard_name(), min(first, len(keys) - len(places))
        places["shard"], places["key"] = shard, keys[at : at + len(places)]
        (store.folder / f"{shard}.f16").hardlink_to(source)
        write_index(store.folder, shard, places)


def sampler(dataset: Dataset, recipe: Recipe, cache: Path) -> None:
    examples, labels = prepare(dataset, recipe, cache=cache).training, None
    if recipe.remix:  # pasting costs most, and needs frame labels: here a third of each clip
        scores = np.zeros((examples.framing.steps, len(dataset.classes)))
        scores[: len(scores) // 3] = 1
        labels = label_events(examples, lambda pieces: [(scores, scores)] * len(pieces), None)
    with threadpool_limits(1):
        began = time.perf_counter()
        clips = sum(
            len(batch["features"]) for batch in islice(epoch_batches(examples, 0, labels), 512)
        )
        rate = clips / (time.perf_counter() - began)
    print(
        f"{recipe.name}: {len(examples.features):,} entries give {rate:,.0f} clips/s, "
        f"with {len(list(Path('/proc/self/fd').iterdir()))} open files",
        flush=True,
    )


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
    rows = args.labels.read_text("utf-8").splitlines()
    clips = sorted(args.clips.absolute().iterdir())
    names = list(milsed.read_labels(args.labels).tags)
    tenth = set(names[::10])
    print("| Clips | Process | Seconds | Peak MB | Of its own |\n|---|---|---|---|---|")
    stages([row for row in rows if row.split("\t")[0] in tenth], clips, args.output / "tenth")
    stages(rows, clips, args.output / "whole")
    segments = args.labels.with_name("training_set.csv")  # the same tags, in AudioSet's layout
    report(len(names), "evaluate, the two label files", "evaluate", args.labels, segments)
    a_day_of_events()


if __name__ == "__main__":
    run_script(main)
