"""The default recipe on small synthetic sets that differ from the benchmark in one way each."""

from functools import partial
from pathlib import Path

import numpy as np

import milsed
from milsed.cli.parser import Parser
from milsed.demo.scenes import RATE, SOUNDS, place, street_noise, write_scenes
from milsed.labels import Event
from milsed.studies import run_script


def whistle(hertz: float, rng: np.random.Generator) -> np.ndarray:
    time = np.arange(int(rng.uniform(1, 3) * RATE)) / RATE
    return np.sin(2 * np.pi * hertz * rng.uniform(0.98, 1.02) * time)


WHISTLES = {"low whistle": partial(whistle, 2000), "high whistle": partial(whistle, 2400)}
OTHERS = {"passing engine": 0.4, "reversing beeps": 0.4}


def scene(
    odds: dict[str, float],
    rng: np.random.Generator,
    seconds: float = 10,
    length: float | None = None,
) -> tuple[np.ndarray, list[Event]]:
    """Each class sounds once with its odds. The first is cut or repeated to `length` seconds."""
    audio, events = street_noise(rng, seconds), []
    for number, label in enumerate(odds):
        if rng.random() < odds[label]:
            sound = (SOUNDS | WHISTLES)[label](rng)
            sound = np.resize(sound, int(length * RATE)) if length and not number else sound
            events.append(Event(*place(audio, sound, rng.uniform(-5, 12), rng), label))
    return 0.5 * audio / np.abs(audio).max(), events


SIRENS = partial(scene, {"siren": 0.4} | OTHERS)
# The class in question, the training clips, and how training and test scenes are made.
CASES: dict[str, tuple] = {
    "one-class": ("siren", 60, *[partial(scene, {"siren": 0.5})] * 2),
    "common": ("siren", 100, SIRENS, SIRENS),
    "rare": ("siren", 600, partial(scene, {"siren": 0.01} | OTHERS), SIRENS),
    "fills-its-clip": ("siren", 60, *[partial(SIRENS, length=10)] * 2),
    "short-events": ("horn", 60, *[partial(scene, {"horn": 0.5} | OTHERS, length=0.2)] * 2),
    "close-pitches": ("low whistle", 60, *[partial(scene, dict.fromkeys(WHISTLES, 0.5))] * 2),
    "minute-long": ("siren", 40, partial(SIRENS, seconds=60), SIRENS),
}


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default="runs", metavar="DIR")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    args = parser.parse_args()
    for case in args.cases:
        (label, clips, training, test), folder = CASES[case], args.output / case
        if not (folder / "model").exists():
            write_scenes(folder, "train", clips, 1, training)
            write_scenes(folder, "test", 100, 2, test)
            milsed.train(folder / "train", folder / "train_tags.csv", folder / "model")
        found = milsed.load(folder / "model").detect(folder / "test")
        f1 = milsed.evaluate(folder / "test_events.tsv", found)[f"segment.per_class.{label}.f1"]
        tagged = milsed.read_labels(folder / "train_tags.csv").tag_table()[label].sum()
        print(f"{case}: {label} in {tagged} of {clips} clips, segment F1 {f1:.3f}", flush=True)


if __name__ == "__main__":
    run_script(main)
