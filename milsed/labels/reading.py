"""One reader for every label format. See docs/formats.md for what each looks like."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from milsed.errors import MilsedError
from milsed.labels.cells import DELIMITERS, Row, read_text, sheet_rows, text_rows
from milsed.labels.labels import MAX_CLASSES, Event, Labels
from milsed.labels.layout import (
    HEADERS,
    ROWS_BEFORE_HEADER,
    Layout,
    layout_from_header,
    layout_without_header,
    names_columns,
)
from milsed.labels.names import split_name
from milsed.labels.rows import checked_event, parse_rows

# What Raven, Audacity and JAMS add to the name of the one recording that a file describes.
SIDECAR_SUFFIX = re.compile(r"(\.Table\.\d+)?(\.selections|\.labels)?\.(txt|jams|tsv|csv)$", re.I)


def read_labels(source: Any, *, columns: Mapping[str, str] | None = None) -> Labels:
    """Read tags or events.

    Parameters
    ----------
    source
        A table (text or ``.xlsx``), JSON lines, a JAMS file, a folder of JAMS, Raven or
        Audacity files, a pandas frame, `Labels` or `Detections`.
    columns
        The header of each role (filename, label, onset, offset, confidence, group) whose
        usual headers the table does not use.

    Examples
    --------
    >>> import pandas as pd
    >>> read_labels(pd.DataFrame({"filename": ["a.wav"], "labels": ["dog;rain"]})).classes
    ['dog', 'rain']
    """
    columns = dict(columns or {})
    for role in columns.keys() - HEADERS.keys():
        raise MilsedError(f"{role!r} is not a column's role; the roles are {', '.join(HEADERS)}")
    if isinstance(source, str | os.PathLike):
        labels = _read_path(Path(source), columns)
    elif hasattr(source, "itertuples"):
        labels = _read_table("the table", {"\t": _frame_rows(source)}, columns, "")
    else:
        labels = getattr(source, "labels", source)
    if not isinstance(labels, Labels):
        raise MilsedError(f"labels can't be read from a {type(source).__name__}")
    if len(labels.classes) > MAX_CLASSES:
        raise MilsedError(f"{len(labels.classes):,} classes is more than {MAX_CLASSES:,}")
    return labels


def _read_path(path: Path, columns: dict[str, str]) -> Labels:
    if not path.exists():
        raise MilsedError(f"{path} does not exist")
    if path.is_dir():
        return _read_folder(path, columns)
    return _read_file(path, columns, SIDECAR_SUFFIX.sub("", path.name))


def _read_file(path: Path, columns: dict[str, str], recording: str) -> Labels:
    suffix = path.suffix.lower()
    if suffix == ".partial":
        raise MilsedError(f"{path} is an unfinished run; run `milsed detect` again to finish it")
    if suffix == ".jams":
        return _read_jams(path, recording)
    if suffix == ".jsonl":
        return _read_json_lines(path)
    if suffix in (".xlsx", ".xlsm"):
        sheets = [rows for rows in sheet_rows(path) if rows]
        headed = [rows for rows in sheets if _header_at(rows, columns) is not None] or sheets
        if len(headed) != 1:
            raise MilsedError(f"{path} has {len(headed)} sheets of labels; it should have one")
        return _read_table(str(path), {"\t": headed[0]}, columns, recording)
    text = read_text(path)
    if not text.strip() and suffix == ".txt":  # Audacity's export of a track without labels
        return Labels.from_events({recording: []})
    readings = {delimiter: text_rows(path, text, delimiter) for delimiter in DELIMITERS}
    return _read_table(str(path), readings, columns, recording)


def _read_folder(folder: Path, columns: dict[str, str]) -> Labels:
    events: dict[str, list[Event]] = {}
    for path in sorted(folder.rglob("[!.]*")):
        if path.suffix.lower() in (".txt", ".jams"):
            name = SIDECAR_SUFFIX.sub("", path.relative_to(folder).as_posix())
            found = _read_file(path, columns, name).events
            if found is None:
                raise MilsedError(f"{path} holds tags, where a recording's events are expected")
            for recording, its_events in found.items():
                events.setdefault(recording, []).extend(its_events)
    if not events:
        raise MilsedError(f"{folder} holds no JAMS, Raven or Audacity files")
    return Labels.from_events(events)


def _header_at(rows: list[Row], columns: dict[str, str]) -> int | None:
    top = rows[:ROWS_BEFORE_HEADER]
    return next((at for at, row in enumerate(top) if names_columns(row, columns)), None)


def _read_table(
    source: str, readings: Mapping[str, Iterable[Row]], columns: dict[str, str], recording: str
) -> Labels:
    """`readings` holds the rows that each possible delimiter gives; the first that fits wins."""
    rests = {delimiter: iter(rows) for delimiter, rows in readings.items()}
    tops = {delimiter: list(islice(rest, ROWS_BEFORE_HEADER)) for delimiter, rest in rests.items()}
    layout: Layout | None
    for delimiter, top in tops.items():
        at = _header_at(top, columns)
        if at is not None and layout_without_header(top[:at], delimiter) is None:
            rows = [*top[at + 1 :], *rests[delimiter]]
            layout = layout_from_header(source, top[at], rows, columns)
            if "filename" not in layout.roles:
                _refuse_unnamed_files(source, layout)
            return parse_rows(source, layout, delimiter, recording)
    for delimiter, top in tops.items() if not columns else ():
        if layout := layout_without_header([*top, *rests[delimiter]], delimiter):
            return parse_rows(source, layout, delimiter, recording)
    first = next((" ".join(top[0].cells) for top in tops.values() if top), None)
    if first is None:
        raise MilsedError(f"{source} is empty")
    raise MilsedError(
        f"{source}: no column of file names is recognised in {first[:80]!r}; use the header "
        "filename,labels or name yours with --column filename=HEADER --column label=HEADER"
    )


def _refuse_unnamed_files(source: str, layout: Layout) -> None:
    """Without a filename column a table describes one recording, unless it plainly lists some."""
    for row in layout.rows[:1]:
        for header, cell in zip(layout.header or [], row.cells, strict=False):
            if split_name(cell).suffix:
                raise MilsedError(
                    f"{source}: if {header!r} holds the file names, "
                    f"say so with --column filename={header}"
                )


def _frame_rows(frame: Any) -> list[Row]:
    if frame.index.name is not None:
        frame = frame.reset_index()
    cells = frame.astype(object).where(frame.notna(), "").itertuples(index=False)

    def text(cell: Any) -> str:
        return ";".join(cell) if isinstance(cell, list | set | tuple) else str(cell).strip()

    return [Row(line, list(map(text, row))) for line, row in enumerate([frame.columns, *cells], 1)]


def _read_json_lines(path: Path) -> Labels:
    events: dict[str, list[Event]] = {}
    for line, text in enumerate(read_text(path).split("\n"), 1):
        try:
            if text.strip():
                row = json.loads(text)
                found = events.setdefault(str(row["filename"]), [])
                if any(row.get(key) is not None for key in ("onset", "offset", "event_label")):
                    times = float(row["onset"]), float(row["offset"])
                    label = "" if row["event_label"] is None else str(row["event_label"]).strip()
                    found.append(checked_event(*times, label, row.get("confidence")))
        except KeyError as error:
            raise MilsedError(f"{path}, line {line}: {error} is missing") from None
        except (ValueError, TypeError) as error:
            raise MilsedError(f"{path}, line {line}: {error}") from None
    if not events:
        raise MilsedError(f"{path} is empty")
    return Labels.from_events(events)


def _read_jams(path: Path, recording: str) -> Labels:
    import jams

    try:
        annotations = jams.JAMS.loads(read_text(path)).search(namespace="tag_|scaper|segment_open")
        events = [
            checked_event(
                item.time,
                round(item.time + item.duration, 9),
                str(item.value["label"] if isinstance(item.value, dict) else item.value),
                item.confidence,
            )
            for annotation in annotations
            for item in annotation.data
            if not (isinstance(item.value, dict) and item.value.get("role") == "background")
        ]
    except (ValueError, TypeError, KeyError, jams.JamsError) as error:
        raise MilsedError(f"{path} is not a valid JAMS file: {error}") from None
    return Labels.from_events({recording: events})
