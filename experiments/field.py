"""The default, with nothing set, on real recordings: from tags, times or both.

Each folder in FIELD is a set, with train/, dev/, test/, and PART_tags.csv and PART_events.tsv
for each. A model that exists is scored again, but not trained again. With a backbone, the
small model and the two-stage form are both scored.
"""

from pathlib import Path
from typing import Any

import pandas as pd
import soundfile

import milsed
from milsed.cli.parser import Parser
from milsed.studies import run_script

SPEEDS = {"fast": 8, "slow": 1 / 4}  # from tags
CASES = ["tags", "times", "both", "five", "few", "few-and-rest", *SPEEDS]
FEW = 5  # tagged clips of each class; "few-and-rest" adds the others unlabelled


def labels_for(case: str, data: Path) -> dict[str, Any]:
    tags, events = data / "train_tags.csv", milsed.read_labels(data / "train_events.tsv")
    boxed = [name for name, classes in events.tags.items() if classes]

    def boxes_of(count: int) -> Any:
        return events.named_as(boxed[:: len(boxed) // count][:count])

    few: list[str] = []
    for label in events.classes:
        wanted = FEW - sum(label in events.tags[name] for name in few)
        few += [n for n in boxed if label in events.tags[n] and n not in few][: max(0, wanted)]
    few += [name for name, classes in events.tags.items() if not classes][:FEW]
    few_tags = milsed.read_labels(tags).named_as(few)
    cases: dict[str, dict[str, Any]] = {
        "few": {"labels": few_tags},
        "few-and-rest": {"labels": few_tags, "unlabelled": data / "train"},
        "times": {"events": events},
        "both": {"labels": tags, "events": boxes_of(10)},
        "five": {"events": boxes_of(5)},
    }
    return cases.get(case, {"labels": tags})


def played(data: Path, speed: float, copy: Path) -> Path:
    """The same samples, at another stated rate."""
    for part in ("train", "dev", "test"):
        if not (copy / f"{part}_events.tsv").exists():
            (copy / part).mkdir(parents=True, exist_ok=True)
            for path in (data / part).iterdir():
                samples, rate = soundfile.read(path, dtype="int16")
                soundfile.write(copy / part / path.name, samples, round(rate * speed))
            (copy / f"{part}_tags.csv").write_bytes((data / f"{part}_tags.csv").read_bytes())
            events = pd.read_table(data / f"{part}_events.tsv")
            events[["onset", "offset"]] /= speed
            events.to_csv(copy / f"{part}_events.tsv", sep="\t", index=False)
    return copy


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("field", type=Path)
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=["tags", "times"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--part", choices=["dev", "test"], default="test")
    parser.add_argument("-o", "--output", type=Path, default="runs/field", metavar="DIR")
    parser.add_argument("--backbone", metavar="FILE")
    args = parser.parse_args()
    taught: dict[str, Any] = {"backbone": args.backbone, "settings": {"backbone.keep": "both"}}
    for name, case in ((name, case) for name in args.sets for case in args.cases):
        data = args.field / name
        if case in SPEEDS:
            data = played(data, SPEEDS[case], args.output / f"{name}-{case}")
        stem = f"{name}-{case}{'-backbone' * bool(args.backbone)}"
        folders = [args.output / f"{stem}-{seed}" for seed in args.seeds]
        for seed, folder in zip(args.seeds, folders, strict=True):
            if not folder.exists():
                options = labels_for(case, data) | (taught if args.backbone else {})
                milsed.train(data / "train", output=folder, seed=seed, **options)
        if args.backbone:
            report(f"{name}, {case}, small", [f / "small" for f in folders], data / args.part)
        report(f"{name}, {case}{', two stages' * bool(args.backbone)}", folders, data / args.part)


def report(title: str, models: list[Path], part: Path) -> None:
    rows = []
    for folder in models:
        scored = milsed.evaluate(f"{part}_events.tsv", milsed.load(folder).detect(part))
        rows.append([scored[key] for key in ("overlap.f1", "tagging.f1", "count.error")])
    event, tag, count = pd.DataFrame(rows).mean()
    seeds = " ".join(f"{row[0]:.3f}" for row in rows)
    print(
        f"{title}: event F1 {event:.3f} ({seeds}), tag F1 {tag:.3f}, count {count:+.0%}", flush=True
    )


if __name__ == "__main__":
    run_script(main)
