"""Reading labels from anything. See docs/formats.md for what each format looks like."""

import gc
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from milsed.core.errors import MilsedError
from milsed.core.progress import say, some
from milsed.labels.blanks import settle_blanks
from milsed.labels.cells import frame_rows
from milsed.labels.formats import format_of
from milsed.labels.labels import MAX_CLASSES, Labels
from milsed.labels.layout import HEADERS, plain
from milsed.labels.source import Source
from milsed.labels.spelling import with_one_spelling
from milsed.labels.table_folders import read_folder
from milsed.labels.verdicts import disputed


def read_labels(source: Any, *, columns: Mapping[str, str] | None = None) -> Labels:
    """Read tags, events or verdicts.

    Parameters
    ----------
    source
        A table (text or ``.xlsx``), a file from Raven, BirdNET, Audacity, Praat or Label
        Studio, JAMS, RTTM, JSON lines, a folder of these, a pandas frame, `Labels` or
        `Detections`.
    columns
        The header of each role (filename, label, onset, offset, duration, confidence,
        group, correct, corrected_label) whose usual headers the table does not use.

    Examples
    --------
    >>> import pandas as pd
    >>> read_labels(pd.DataFrame({"filename": ["a.wav"], "labels": ["dog;rain"]})).classes
    ['dog', 'rain']
    """
    return read_each([source], columns=columns)[0]


def read_each(sources: Iterable[Any], *, columns: Mapping[str, str] | None = None) -> list[Labels]:
    """As `read_labels`. Each of `columns` holds for the sources that have it, and one must."""
    columns = dict(columns or {})
    for role in columns.keys() - HEADERS.keys():
        raise MilsedError(f"{role!r} is not a column's role; the roles are {', '.join(HEADERS)}")
    with _no_search_for_cycles():
        found = [(source, *_read(source, columns)) for source in sources]
    seen = {plain(header) for _, _, headers in found for header in headers}
    for header in (header for header in columns.values() if plain(header) not in seen):
        for source, _, headers in (each for each in found if each[2]):
            name = source if isinstance(source, str | os.PathLike) else "the table"
            raise MilsedError(f"{name} has no column {header!r}; it has {some(headers, 30)}")
    return [_checked(labels, is_new=labels is not given) for given, labels, _ in found]


@contextmanager
def _no_search_for_cycles() -> Iterator[None]:
    """Python would go through a long table's rows again and again, for a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _read(given: Any, columns: Mapping[str, str]) -> tuple[Labels, list[str]]:
    if isinstance(given, str | os.PathLike):
        path = Path(given)
        if not path.exists():
            raise MilsedError(f"{path} does not exist")
        if path.is_dir():
            labels, headers = read_folder(path, columns)
            return settle_blanks(labels), headers
        if path.suffix.lower() == ".partial":
            raise MilsedError(
                f"{path} is an unfinished run; run `milsed detect` again to finish it"
            )
        source = Source(path, columns)
    elif hasattr(given, "itertuples"):
        source = Source(Path("the table"), columns, frame_rows(given))
    elif isinstance(labels := getattr(given, "labels", given), Labels):
        return labels, []
    else:
        raise MilsedError(f"labels can't be read from a {type(given).__name__}")
    return settle_blanks(format_of(source).read(source)), source.headers


def _checked(labels: Labels, *, is_new: bool) -> Labels:
    labels = with_one_spelling(labels)
    doubts = [
        f"{label} in {name} at {onset:g} s"
        for name, said in labels.verdicts.items()
        for onset, _, label in disputed(said)
    ]
    if doubts and is_new:
        say(f"Taken as unsure, being marked both right and wrong ({len(doubts):,}): {some(doubts)}")
    if len(labels.classes) > MAX_CLASSES:
        raise MilsedError(f"{len(labels.classes):,} classes is more than {MAX_CLASSES:,}")
    return labels
