"""What `train --from` gains from verdicts, and what a new class costs the old ones.

FIELD is laid out as for field.py. Verdicts are simulated from the true times of dev, which the
model has not seen: a detection is right if half of it, or of a true event, lies in the other.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

import milsed
from milsed.cli.options import SHARED
from milsed.cli.parser import Parser
from milsed.studies import run_script

VERDICTS = 100


def judged(model: milsed.Detector, part: Path) -> pd.DataFrame:
    """All that it could detect, surest first, with the true events and false alarms so far."""
    found = model.candidates().detect(part).events
    thresholds = found["event_label"].map(model.manifest.thresholds)
    found["margin"] = logit(found["confidence"]) - logit(thresholds)
    found = found.sort_values("margin", ascending=False, ignore_index=True)
    truth = milsed.read_labels(f"{part}_events.tsv").event_table()
    pairs = found.reset_index().merge(truth.reset_index(), on=["filename", "event_label"])
    ends, starts = pairs[["offset_x", "offset_y"]], pairs[["onset_x", "onset_y"]]
    shared, lengths = ends.min(axis=1) - starts.max(axis=1), ends.values - starts.values
    pairs = pairs[shared >= lengths.min(axis=1) / 2]
    firsts = pairs.groupby("index_y")["index_x"].min()
    found["correct"] = found.index.isin(pairs["index_x"])
    found["hits"] = np.bincount(firsts, minlength=len(found)).cumsum()
    return found.assign(alarms=(~found["correct"]).cumsum())


def with_verdicts(parent: milsed.Detector, data: Path, part: str, **options: Any) -> None:
    reviewed = judged(parent, data / "dev").query("margin > -1")
    reviewed = reviewed.sample(min(VERDICTS, len(reviewed)), random_state=0)
    verdicts = reviewed.drop(columns=["margin", "hits", "alarms"])
    child = milsed.train(data / "dev", events=verdicts, start_from=parent.folder, **options)
    print(f"{len(verdicts)} verdicts, {(~verdicts['correct']).sum()} of them wrong")
    for name in dict.fromkeys(["dev", part]):
        before, after = judged(parent, data / name), judged(child, data / name)
        hits = min(before.query("margin >= 0")["hits"].max(), after["hits"].max())
        old, new = (form.query(f"hits >= {hits}")["alarms"].min() for form in (before, after))
        print(f"{name}: {old} false alarms before and {new} after, for {hits} true events")


def only_for(new: str, source: Path) -> pd.DataFrame:
    """The clips of one class and as many others, labelled for that class alone."""
    tags = milsed.read_labels(source / "train_tags.csv").tag_table([new])[new]
    clips = pd.concat([tags[tags], tags[~tags].sample(tags.sum(), random_state=0)])
    return clips.map({True: new, False: ""}).rename("labels").reset_index()


def with_a_class(
    parent: milsed.Detector, part: Path, source: Path, new: str, alone: bool, **options: Any
) -> None:
    labels = only_for(new, source) if alone else source / "train_tags.csv"
    child = milsed.train(source / "train", labels, start_from=parent.folder, **options)

    def f1(model: milsed.Detector, part: Path, classes: list[str]) -> str:
        truth, found = milsed.read_labels(f"{part}_events.tsv"), model.detect(part).labels
        for table in (truth, found):
            for name, events in (table.events or {}).items():
                events[:] = [event for event in events if event.label in classes]
                table.tags[name] = {event.label for event in events}
        scored = milsed.evaluate(truth, found)
        return f"{scored['overlap.f1']:.3f} (tags {scored['tagging.f1']:.3f})"

    old = parent.classes
    print(f"old classes: event F1 {f1(parent, part, old)} before, {f1(child, part, old)} after")
    print(f"{new}: {f1(child, source / part.name, [new])}")


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("data", type=Path, metavar="FIELD/SET")
    parser.add_argument("--new", nargs=2, metavar=("SET", "CLASS"), help="one that the model lacks")
    parser.add_argument("--alone", action="store_true", help="with no tags of the old classes")
    parser.add_argument("--part", choices=["dev", "test"], default="test")
    parser.add_argument("--set", **SHARED["--set"])
    parser.add_argument("-o", "--output", type=Path, default="runs/improved", metavar="DIR")
    args = parser.parse_args()
    parent = milsed.load(args.model)
    options = {"output": args.output, "settings": dict(args.set), "overwrite": True}
    if args.new:
        source = args.data.parent / args.new[0]
        with_a_class(parent, args.data / args.part, source, args.new[1], args.alone, **options)
    else:
        with_verdicts(parent, args.data, args.part, **options)


if __name__ == "__main__":
    run_script(main)
