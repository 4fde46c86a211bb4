"""Events, each matched with its recording."""

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from milsed.audio import Source, name_audio
from milsed.core.errors import MilsedError
from milsed.core.progress import say, some
from milsed.core.storage import PathLike
from milsed.detection.results import Detections
from milsed.labels import Labels, match_names, read_labels, spelled_as
from milsed.labels.names import split_name

Audio = PathLike | Iterable[PathLike] | None


@dataclass
class Found:
    """Names are those of the audio.

    Attributes
    ----------
    sources
        The recordings that the events list, with or without an event.
    failures
        A line for each recording that is missing, to which later steps add theirs.
    """

    events: pd.DataFrame
    classes: list[str]
    sources: dict[str, Source]
    failures: dict[str, str]


def sources_of(events: Any, audio: Audio) -> Mapping[str, Source]:
    if audio is not None:
        return name_audio(audio)
    if not isinstance(events, Detections):
        raise MilsedError("give the audio too: the files or folders that were searched")
    return events.sources


def files_among(*inputs: object) -> list[Path]:
    """What no output may replace. A folder is one of tables."""
    paths = [Path(each) for each in inputs if isinstance(each, str | os.PathLike)]
    return [*paths, *(inner for path in paths if path.is_dir() for inner in path.rglob("*"))]


def read_events(events: Any, columns: Mapping[str, str] | None) -> Labels:
    labels = read_labels(events, columns=columns)
    if labels.events is None:
        raise MilsedError("these are tags; events with times are needed, as `milsed detect` writes")
    if not labels.tags:
        raise MilsedError("the events list no recording, not even one without events")
    return labels


def with_audio(
    labels: Labels, audio: Mapping[str, Source], known: Collection[str], only: Collection[str]
) -> Found:
    """Keep the classes in `only`, or else all, with those that are `known` to the model."""
    labels = spelled_as(labels, [*known, *only])
    names = _matched(labels.tags, audio)
    if not names:
        raise MilsedError(
            f"no recording is in both the events, which have {next(iter(labels.tags))}, "
            f"and the audio, which has {next(iter(audio))}"
        )
    missing = [name for name in labels.tags if name not in names]
    if missing:
        say(f"Left out, being in the events but not the audio ({len(missing):,}): {some(missing)}")
    if missing or any(old != new for old, new in names.items()):
        labels = labels.renamed(names)
    judged = {span.label for spans in labels.spans.values() for span in spans if span.label}
    classes = sorted(set(only) or {*labels.classes, *judged, *known})
    events = labels.event_table()
    return Found(
        events[events["event_label"].isin(classes)] if only else events,
        classes,
        {name: source for name, source in audio.items() if name in labels.tags},
        {name: f"{name}: it is not in the audio" for name in missing},
    )


def _matched(wanted: Collection[str], audio: Mapping[str, Source]) -> dict[str, str]:
    """Recorders give the same names at every site, so one folder never stands in for another."""
    exact = {name: name for name in wanted if name in audio}
    if len(exact) == len(wanted):
        return exact
    # By whole paths, since the audio may be one folder of those that were searched.
    by_path = {
        os.path.abspath(source) if isinstance(source, str) else name: name
        for name, source in audio.items()
    }
    others = match_names([name for name in wanted if name not in exact], by_path)
    return exact | {n: by_path[p] for n, p in others.items() if _same_folders(n, by_path[p], p)}


def _same_folders(wanted: str, name: str, path: str) -> bool:
    """As far up as both names go, and at least the innermost."""
    depth = max(1, len(split_name(name).folders))
    pairs = zip(split_name(wanted).folders, split_name(path).folders[:depth], strict=False)
    return all(one == other for one, other in pairs)


def as_names(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def note_late_events(failures: dict[str, str], name: str, count: int) -> None:
    say(line := f"{name}: events that start after its end are left out ({count:,})")
    failures.setdefault(name, line)
