"""`milsed demo`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import milsed
from milsed.core.errors import MilsedError
from milsed.core.outputs import locked
from milsed.core.progress import say
from milsed.demo.scenes import write_scenes
from milsed.drawing.plots import save_figure

SETTINGS = {"training.steps": 60}
NOTICE_FILE = "SYNTHETIC.txt"
NOTICE = "The demo's audio is synthetic, and easier than real recordings."


def run_demo(folder: Path, clips: int, settings: Mapping[str, Any], overwrite: bool) -> None:
    if folder.exists() and any(folder.iterdir()) and not (folder / NOTICE_FILE).exists():
        raise MilsedError(f"{folder} holds other files; choose another folder with -o")
    if (folder / "report.html").exists() and not overwrite:
        raise MilsedError(f"{folder} holds a finished demo; add --overwrite to replace it")
    if clips < 10:
        raise MilsedError("the demo needs at least 10 clips")
    with locked(folder):
        _fill(folder, clips, settings)


def _fill(folder: Path, clips: int, settings: Mapping[str, Any]) -> None:
    say(f"{NOTICE}\nMaking {clips} street scenes to train on, and {clips // 3} to test on")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / NOTICE_FILE).write_text(f"{NOTICE}\n", "utf-8")
    write_scenes(folder, "train", clips, seed=1)
    write_scenes(folder, "test", clips // 3, seed=2)

    say("Training on the scenes' tags; the model never sees an event's times")
    model = milsed.train(
        folder / "train",
        folder / "train_tags.csv",
        folder / "model",
        settings={**SETTINGS, **settings},
        overwrite=True,
        cache=folder / "cache",
    )
    truth = milsed.read_labels(folder / "test_events.tsv")
    found = model.detect(folder / "test" / name for name in truth.tags)
    found.save(folder / "events.csv", overwrite=True)
    print(f"Scores on {len(truth.tags)} unseen synthetic scenes\n\n{milsed.evaluate(truth, found)}")

    busiest = sorted(truth.tags, key=lambda name: -len(truth.tags[name]))[:2]
    figure = found.plot(*busiest, truth=truth)
    figure.suptitle("Unseen synthetic scenes; the model was trained on tags alone")
    save_figure(figure, folder / "demo.png")
    options: dict[str, Any] = {"model": model, "reference": truth, "excerpts": 12}
    milsed.write_report(found, folder / "test", folder / "report.html", overwrite=True, **options)
    say(f"\nSee {folder / 'demo.png'}, and listen in {folder / 'report.html'}")
