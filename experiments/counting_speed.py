"""CPU time and peak memory of whole `milsed summarise` processes on a made-up season, on Linux.

The recordings are sparse WAV files of an hour of silence, which take next to no disk space.
"""

import struct
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
from timing import MILSED, timed

from milsed.cli.parser import Parser
from milsed.labels import Event
from milsed.labels.writing import FileResult, write_events
from milsed.studies import run_script

RATE, SECONDS, SITES, CLASSES = 8000, 3600, 20, 20
HOURS_APART = 4.5  # so that every other recording crosses the end of an hour


def write_silence(path: Path) -> None:
    size = 2 * RATE * SECONDS
    layout = b"fmt ", 16, 1, 1, RATE, 2 * RATE, 2, 16
    header = struct.pack("<4sI4s4sIHHIIHH4sI", b"RIFF", 36 + size, b"WAVE", *layout, b"data", size)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(header)
        file.truncate(len(header) + size)


def made_up(name: str, count: int, rng: np.random.Generator) -> FileResult:
    onsets = np.sort(rng.uniform(0, SECONDS - 5, count))
    offsets, labels = onsets + rng.uniform(0.1, 5, count), rng.integers(CLASSES, size=count)
    rows = zip(onsets.round(3), offsets.round(3), labels, rng.random(count).round(3), strict=True)
    events = [Event(onset, offset, f"species {n}", score) for onset, offset, n, score in rows]
    return FileResult(name, SECONDS, events, [])


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--recordings", type=int, default=10_000)
    parser.add_argument("--format", choices=["csv", "tsv", "jsonl"], default="csv")
    parser.add_argument("-o", "--output", type=Path, default="runs/counting", metavar="DIR")
    args = parser.parse_args()
    audio, events = args.output / "season", args.output / f"events.{args.format}"
    names = []
    for number in range(args.recordings):
        start = datetime(2024, 3, 1) + timedelta(hours=number // SITES * HOURS_APART)
        names.append(f"site-{number % SITES:02}/{start:%Y%m%d_%H%M%S}.WAV")
        write_silence(audio / names[-1])
    rng, each = np.random.default_rng(0), args.events // args.recordings
    write_events(events, (made_up(name, each, rng) for name in names))

    command = [*MILSED, "summarise", events, audio, "-o", args.output / "table.csv", "--overwrite"]
    zones = ["--recorder-timezone", "UTC", "--timezone", "Europe/Berlin"]
    extras = ["--presence", args.output / "presence.csv", "--plot", args.output / "activity.png"]
    runs = {f"--by {by}": ["--by", by, *zones] for by in ("recording", "day", "hour")}
    runs["--by hour --presence --plot"] = [*runs["--by hour"], *extras]
    runs["--by day --column"] = [*runs["--by day"], "--column", "label=event_label"]
    print(f"{each * len(names):,} events in {len(names):,} recordings")
    for title, options in runs.items():
        took = timed(*command, *options)
        print(f"{title}: {took.cpu_seconds:.1f} s of CPU, {took.megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    run_script(main)
