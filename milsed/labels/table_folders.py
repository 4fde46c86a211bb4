"""A folder with a file of events for each recording, among files of other kinds."""

from collections.abc import Mapping
from pathlib import Path

from milsed.core.errors import MilsedError
from milsed.core.progress import say, some
from milsed.labels.cells import NotLabels
from milsed.labels.formats import TAG_FORMATS, format_of, verdict_table
from milsed.labels.labels import Labels
from milsed.labels.names import TableName, split_name
from milsed.labels.source import WORKBOOKS, Source

SUFFIXES = {".txt", ".tsv", ".csv", ".tab", ".lab", ".jams", ".json", ".jsonl", ".textgrid"}
SUFFIXES |= {".rttm", ".ndjson", ".labels", ".selections", *WORKBOOKS}


def read_folder(folder: Path, columns: Mapping[str, str]) -> tuple[Labels, list[str]]:
    """Also returns the headers that were seen."""
    parts, reasons = [], {}
    headers: dict[str, None] = {}
    for path in sorted(folder.rglob("*")):
        inner = path.relative_to(folder)
        # ~$ starts the lock file of a workbook that is open.
        is_hidden = any(part.startswith((".", "~$")) for part in inner.parts)
        if is_hidden or path.suffix.lower() not in SUFFIXES or path.is_dir():
            continue
        source = Source(path, columns)
        try:
            labels = _events_in(source)
        except NotLabels as reason:
            reasons[inner.as_posix()] = str(reason)
            continue
        headers |= dict.fromkeys(source.headers)
        parts.append((labels, {name: _placed(name, inner.parent) for name in labels.tags}))
    if not parts:
        why = "".join(f" ({reason})" for reason in list(reasons.values())[:1])
        raise MilsedError(f"{folder} holds no tables of events{why}")
    if reasons:
        say(f"Passed over in {folder}: {some(list(reasons))} ({next(iter(reasons.values()))})")
    return _with_one_name_each(Labels.joined(parts)), list(headers)


def _events_in(source: Source) -> Labels:
    format = format_of(source)
    labels = None if format in TAG_FORMATS else format.read(source)
    if labels is None or labels.events is None:
        raise NotLabels(f"{source} has no times")
    if labels.tags or format is verdict_table:
        return labels
    return Labels.from_events({source.recording: []})


def _placed(name: str, folder: Path) -> str:
    """A bare name takes its table's folder, since two sites may have recordings named alike."""
    if split_name(name).folders or not folder.parts:
        return name
    return type(name)(f"{folder.as_posix()}/{name}")


def _with_one_name_each(labels: Labels) -> Labels:
    """A recording that one table lists and another is named for is still one recording."""

    def place(name: str) -> tuple[tuple[str, ...], str]:
        parts = split_name(name)
        return parts.folders, parts.stem

    listed = {place(name): name for name in labels.tags if not isinstance(name, TableName)}
    named_for = [name for name in labels.tags if isinstance(name, TableName)]
    names = {name: name for name in labels.tags}
    return labels.renamed(names | {name: listed.get(place(name), name) for name in named_for})
