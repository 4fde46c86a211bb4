"""The default, with nothing set, on real recordings: from tags, times or both.

Each folder in FIELD is a set, with train/, dev/, test/, and PART_tags.csv and PART_events.tsv
for each. A model that exists is scored again, but not trained again.
"""

from pathlib import Path
from typing import Any

import pandas as pd
import soundfile

import milsed
from milsed.cli.parser import Parser
from milsed.studies import run_script

SPEEDS = {"fast": 8, "slow": 1 / 4}  # from tags
CASES = ["tags", "times", "both", "five", *SPEEDS]


def labels_for(case: str, data: Path) -> dict[str, Any]:
    tags, events = data / "train_tags.csv", milsed.read_labels(data / "train_events.tsv")
    boxed = [name for name, classes in events.tags.items() if classes]

    def boxes_of(count: int) -> Any:
        return events.named_as(boxed[:: len(boxed) // count][:count])

    return {
        "times": {"events": events},
        "both": {"labels": tags, "events": boxes_of(10)},
        "five": {"events": boxes_of(5)},
    }.get(case, {"labels": tags})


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
    args = parser.parse_args()
    for name, case in ((name, case) for name in args.sets for case in args.cases):
        data, rows = args.field / name, []
        if case in SPEEDS:
            data = played(data, SPEEDS[case], args.output / f"{name}-{case}")
        for seed in args.seeds:
            folder = args.output / f"{name}-{case}-{seed}"
            if not folder.exists():
                milsed.train(data / "train", output=folder, seed=seed, **labels_for(case, data))
            found = milsed.load(folder).detect(data / args.part)
            scored = milsed.evaluate(data / f"{args.part}_events.tsv", found)
            rows.append([scored[key] for key in ("overlap.f1", "tagging.f1", "count.error")])
        event, tag, count = pd.DataFrame(rows).mean()
        seeds = " ".join(f"{row[0]:.3f}" for row in rows)
        print(
            f"{name}, {case}: event F1 {event:.3f} ({seeds}), tag F1 {tag:.3f}, count {count:+.0%}",
            flush=True,
        )


if __name__ == "__main__":
    run_script(main)
