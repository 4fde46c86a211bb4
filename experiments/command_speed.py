"""Time and peak memory of the commands beside `detect`, on small and large inputs, on Linux.

Each runs as a whole process, from the command line and from Python.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from timing import MILSED, timed

import milsed
from milsed.cli.parser import Parser
from milsed.studies import run_script

EVENTS_PER_FILE, CLASSES = 10, 20


def write_tables(folder: Path, rows: int) -> tuple[Path, Path]:
    """A made-up reference, and an estimate whose times are a little off."""
    rng, paths = np.random.default_rng(0), (folder / f"{n}-{rows}.tsv" for n in ("true", "found"))
    names = [f"site{n % 20}/{n}.wav" for n in np.arange(rows) // EVENTS_PER_FILE]
    onsets, lengths = rng.uniform(1, 590, rows), rng.lognormal(0, 1, rows) + 0.1
    labels = [f"class{n}" for n in rng.integers(CLASSES, size=rows)]
    truth, guess = paths
    for path, start in ((truth, onsets), (guess, onsets + rng.normal(0, 0.1, rows))):
        table = {"filename": names, "onset": start, "offset": start + lengths}
        pd.DataFrame(table | {"event_label": labels}).round(3).to_csv(path, sep="\t", index=False)
    return truth, guess


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("scenes", type=Path)
    parser.add_argument("model")
    parser.add_argument("-o", "--output", type=Path, default="runs/commands", metavar="DIR")
    args = parser.parse_args()
    out, model = args.output, args.model
    out.mkdir(parents=True, exist_ok=True)
    print("| Command | Input | Seconds | CPU seconds | Peak MB | Seconds in Python |")
    print("|---" * 6 + "|")

    def row(name: str, size: str, *inputs: object, **options: object) -> None:
        """The options' names are the same in both interfaces."""
        flags = [f"--{key}" + f"={value}" * (value is not True) for key, value in options.items()]
        took = timed(*MILSED, name, *inputs, *flags)
        plain = {key: str(v) if isinstance(v, Path) else v for key, v in options.items()}
        function = "write_report" if name == "report" else name
        called = timed(
            "-c", f"import milsed; repr(milsed.{function}(*{[*map(str, inputs)]}, **{plain}))"
        )
        figures = f"{took.seconds:.1f} | {took.cpu_seconds:.1f} | {took.megabytes:.0f}"
        print(f"| `{name}` | {size} | {figures} | {called.seconds:.1f} |", flush=True)

    for rows in (1000, 200_000):
        row("evaluate", f"{rows:,} events a side", *write_tables(out, rows))
    for part, excerpts in (("dev", 20), ("train", 200)):
        audio, events = args.scenes / part, out / f"{part}.csv"
        size = f"{len(list(audio.iterdir())):,} scenes"
        milsed.load(model).detect_to(audio, events, overwrite=True)
        row("check", size, audio, labels=args.scenes / f"{part}_tags.csv")
        page = {"output": out / "report.html", "model": model, "excerpts": excerpts}
        row("report", f"{size}, {excerpts} excerpts", events, audio, **page, overwrite=True)


if __name__ == "__main__":
    run_script(main)
