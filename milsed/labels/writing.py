"""Writing events and tags, one recording at a time, in every format that milsed reads back."""

import csv
import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, NamedTuple

from milsed.core.errors import MilsedError
from milsed.core.storage import PathLike, atomic_file, path_for
from milsed.labels.cells import escape_formula
from milsed.labels.labels import CLOCK_COLUMN, EVENT_COLUMNS, Event
from milsed.labels.values import escape_tag

Opener = Callable[[PathLike], AbstractContextManager[IO[str]]]
ClockTime = Callable[[str, float], str]  # of a recording's name, and seconds into it


class FileResult(NamedTuple):
    """What was found in one recording, on which `channel` and up to how many Hz."""

    name: str
    seconds: float
    events: Sequence[Event]
    tags: Sequence[str]
    channel: int = 1
    highest: float = 16000


def event_record(event: Event) -> dict[str, object]:
    onset, offset, label, confidence = event
    return {"onset": onset, "offset": offset, "event_label": label, "confidence": confidence}


def _times(event: Event) -> list[str]:
    return [f"{time:.6f}".removesuffix("000") for time in (event.onset, event.offset)]


def _label(event: Event) -> str:
    return escape_tag(event.label)


def _confidence(event: Event) -> str:
    return "" if event.confidence is None else f"{event.confidence:.3f}"


def _clock(clock_time: ClockTime | None, name: str, event: Event) -> dict[str, str]:
    return {CLOCK_COLUMN: clock_time(name, event.onset)} if clock_time else {}


def _tsv(file: IO[str], results: Iterable[FileResult], clock_time: ClockTime | None) -> None:
    table = csv.writer(file, delimiter="\t", lineterminator="\n")
    table.writerow(header := EVENT_COLUMNS + [CLOCK_COLUMN] * bool(clock_time))
    for name, _, events, *_ in results:
        rows = [[*_times(e), _label(e), *_clock(clock_time, name, e).values()] for e in events]
        table.writerows([name, *row] for row in rows or [[""] * len(header[1:])])


def _csv(file: IO[str], results: Iterable[FileResult], clock_time: ClockTime | None) -> None:
    table = csv.writer(file, lineterminator="\n")
    table.writerow(header := [*EVENT_COLUMNS, "confidence"] + [CLOCK_COLUMN] * bool(clock_time))
    for name, _, events, *_ in results:
        rows = [
            [*_times(e), escape_formula(_label(e)), _confidence(e), *clock.values()]
            for e in events
            for clock in [_clock(clock_time, name, e)]
        ]
        table.writerows([escape_formula(name), *row] for row in rows or [[""] * len(header[1:])])


def _json_lines(file: IO[str], results: Iterable[FileResult], clock_time: ClockTime | None) -> None:
    for name, _, events, *_ in results:
        for record in [{**event_record(e), **_clock(clock_time, name, e)} for e in events] or [{}]:
            print(json.dumps({"filename": name, **record}, ensure_ascii=False), file=file)


def _audacity(file: IO[str], result: FileResult) -> None:
    table = csv.writer(file, delimiter="\t", lineterminator="\n")
    table.writerows([*_times(event), _label(event)] for event in result.events)


def _raven(file: IO[str], result: FileResult) -> None:
    table = csv.writer(file, delimiter="\t", lineterminator="\n")
    place = ["Begin Time (s)", "End Time (s)", "Low Freq (Hz)", "High Freq (Hz)"]
    table.writerow(["Selection", "View", "Channel", *place, "Annotation", "Confidence"])
    for number, event in enumerate(result.events, 1):
        # Raven needs a box, and an event has no frequency range: this one spans what is heard.
        box = [result.channel, *_times(event), 0, int(result.highest)]
        table.writerow([number, "Spectrogram 1", *box, _label(event), _confidence(event)])


def _jams(file: IO[str], result: FileResult) -> None:
    import jams

    annotation = jams.Annotation("tag_open", time=0, duration=result.seconds)
    annotation.annotation_metadata.annotation_tools = "milsed"
    for onset, offset, label, confidence in result.events:
        annotation.append(time=onset, duration=offset - onset, value=label, confidence=confidence)
    metadata = {"title": result.name, "duration": result.seconds}
    file.write(jams.JAMS([annotation], metadata).dumps(indent=1))


TABLE_FORMATS = {"tsv": _tsv, "csv": _csv, "jsonl": _json_lines}
# These describe one recording each, so the output is a folder of files with these endings.
SIDECAR_FORMATS: dict[str, tuple[str, Callable[[IO[str], FileResult], None]]] = {
    "jams": (".jams", _jams),
    "raven": (".Table.1.selections.txt", _raven),
    "audacity": (".labels.txt", _audacity),
}
EVENT_FORMATS = [*TABLE_FORMATS, *SIDECAR_FORMATS]


def event_format(path: PathLike, format: str | None) -> str:
    """The format that was asked for, or else the one that the extension implies."""
    suffix = Path(path).suffix.lower()[1:]
    chosen = format or {"": "tsv", "txt": "tsv"}.get(suffix, suffix)
    if chosen not in (EVENT_FORMATS if format else TABLE_FORMATS):
        raise MilsedError(
            f"{path}: use the extension .tsv, .csv or .jsonl, or name a folder and "
            f"a --format of {', '.join(SIDECAR_FORMATS)}"
        )
    if chosen in TABLE_FORMATS and Path(path).is_dir():
        raise MilsedError(f"{path} is a folder; name a file to write")
    return chosen


def sidecar_path(folder: PathLike, name: str, format: str) -> Path:
    return path_for(folder, name + SIDECAR_FORMATS[format][0])


def event_outputs(
    path: PathLike, names: Iterable[str], format: str | None, has_clock: bool = False
) -> list[PathLike]:
    """The files that writing these recordings' events would make."""
    format = event_format(path, format)
    if has_clock and format not in TABLE_FORMATS:
        raise MilsedError(f"{format} has no place for clock times; write .csv, .tsv or .jsonl")
    return [path] if format in TABLE_FORMATS else [sidecar_path(path, n, format) for n in names]


def write_events(
    path: PathLike,
    results: Iterable[FileResult],
    format: str | None = None,
    opener: Opener = atomic_file,
    clock_time: ClockTime | None = None,
) -> None:
    format = event_format(path, format)
    if format in TABLE_FORMATS:
        with opener(path) as file:
            TABLE_FORMATS[format](file, results, clock_time)
        return
    for result in results:
        with opener(sidecar_path(path, result.name, format)) as file:
            SIDECAR_FORMATS[format][1](file, result)


def tag_delimiter(path: PathLike) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", ".tsv", ".txt", ""):
        raise MilsedError(f"{path}: use the extension .csv or .tsv for tags")
    return "\t" if suffix == ".tsv" else ","


def write_tags(path: PathLike, results: Iterable[FileResult], opener: Opener = atomic_file) -> None:
    """Write ``filename,labels``, with tabs if the name ends in ``.tsv``."""
    escape = escape_formula if Path(path).suffix.lower() == ".csv" else str
    with opener(path) as file:
        table = csv.writer(file, delimiter=tag_delimiter(path), lineterminator="\n")
        table.writerow(["filename", "labels"])
        for result in results:
            joined = ";".join(map(escape_tag, result.tags))
            table.writerow([escape(result.name), escape(joined)])
