"""`write_clips`, and what it returns."""

import html
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from milsed.audio.faults import Fault, note_faults
from milsed.audio.limits import MAX_SECONDS
from milsed.core.errors import AudioError, MilsedError
from milsed.core.outputs import check_outputs, locked
from milsed.core.parallel import parallel_map
from milsed.core.progress import progress_bar, some
from milsed.core.storage import PathLike, atomic_folder, clear_drafts, file_sha256, path_for
from milsed.counting.clip_files import Cut, write_cuts
from milsed.counting.file_names import FileNames, is_unfit
from milsed.counting.inputs import (
    Audio,
    Found,
    as_names,
    files_among,
    note_late_events,
    read_events,
    sources_of,
    with_audio,
)
from milsed.counting.tables import write_table
from milsed.labels.cells import unescape_formula
from milsed.labels.spelling import class_key

INDEX = "clips.csv"


@dataclass(frozen=True, repr=False)
class Clips:
    """The files that were written. In Jupyter it shows its table.

    Attributes
    ----------
    table : pandas.DataFrame
        One row per clip: clip_file, within `folder`; the event's filename, onset, offset,
        event_label and confidence; clip_start and clip_end, in the recording's seconds; sha256.
    failures
        For each recording that is missing or could not be read in full, a line that says why.
    """

    folder: Path
    table: pd.DataFrame
    failures: dict[str, str]

    def __repr__(self) -> str:
        return f"<Clips: {len(self.table):,} in {self.folder}>"

    def _repr_html_(self) -> str:
        table = self.table.to_html(max_rows=10, index=False, na_rep="")
        return f"<p>{html.escape(repr(self))}</p>{table}"


def write_clips(
    events: Any,
    audio: Audio = None,
    output: PathLike = "detections",
    *,
    padding: float = 0.5,
    classes: str | Iterable[str] = (),
    top: int | None = None,
    channel: int | None = None,
    columns: Mapping[str, str] | None = None,
    overwrite: bool = False,
) -> Clips:
    """Save each event as a WAV file in its class's folder, and list them in ``clips.csv``.

    Parameters
    ----------
    events, audio
        What detection gave, and the files or folders that it was given. `Detections` know theirs.
    padding
        Seconds before and after each event, as far as the recording goes.
    classes, top
        Only these classes, and only so many of the most confident events of each.
    channel
        Keep only this one, counted from 1.
    overwrite
        Remove an earlier run's clips from the folder. Edited ones and other files stay.

    Examples
    --------
    ::

        milsed.write_clips("events.csv", "season", "owls", classes="owl", top=50).table
    """
    if not 0 <= padding <= MAX_SECONDS:
        raise MilsedError(f"the padding is from 0 to {MAX_SECONDS:,.0f} s, which {padding} is not")
    sources, folder = sources_of(events, audio), Path(output)
    with locked(folder):
        check_outputs([folder / INDEX], files_among(events), overwrite=overwrite)
        labels, only = read_events(events, columns), as_names(classes)
        for label in (c for c in only if class_key(c) not in map(class_key, labels.classes)):
            raise MilsedError(
                f"no event is of the class {label!r}: only {some(labels.classes, 20)}"
            )
        found = with_audio(labels, sources, (), only)
        table = _planned(_most_confident(found.events, top), padding)
        earlier = _make_room(folder, table["clip_file"], found)
        clear_drafts([folder])
        with atomic_folder(folder, earlier) as draft:
            table = _written(draft, table, found, padding, channel or None)
            table["sha256"] = [file_sha256(path_for(draft, name)) for name in table["clip_file"]]
            write_table(draft / INDEX, table)
    return Clips(folder, table, found.failures)


def _most_confident(events: pd.DataFrame, top: int | None) -> pd.DataFrame:
    if top is None:
        return events
    if top < 1:
        raise MilsedError(f"--top is at least 1, which {top} is not")
    if len(events) and events["confidence"].isna().all():
        raise MilsedError("--top needs confidences, which `milsed detect` writes to .csv or .jsonl")
    ranked = events.sort_values("confidence", ascending=False, kind="stable")
    return ranked.groupby("event_label").head(top)


def _planned(events: pd.DataFrame, padding: float) -> pd.DataFrame:
    table = events.sort_values(["filename", "onset", "offset"], ignore_index=True)
    # Texts that are fit as they are go first, so that they keep their names.
    labels = sorted(table["event_label"].unique(), key=lambda c: (is_unfit(c), c))
    folder_names, stem_names, taken = FileNames([INDEX]), FileNames(), dict[str, int]()
    folders = {label: folder_names.new(label) for label in labels}
    stems = {n: stem_names.new(os.path.splitext(n)[0]) for n in table["filename"].unique()}
    files = []
    for name, onset, offset, label, _ in table.itertuples(index=False):
        file = f"{folders[label]}/{stems[name]}_{onset:.3f}-{offset:.3f}"
        taken[file] = uses = taken.get(file, 0) + 1
        files.append(f"{file}.wav" if uses == 1 else f"{file}-{uses}.wav")
    table.insert(0, "clip_file", pd.Series(files, dtype=str))
    return table.assign(clip_start=(table["onset"] - padding).clip(lower=0).round(9))


def _make_room(folder: Path, files: pd.Series, found: Found) -> list[Path]:
    """The earlier run's unchanged files, which may go. Anything else in the way is refused."""
    if not folder.exists():
        return []
    for inner in (path_for(folder, name) for name in {file.split("/")[0] for file in files}):
        if inner.is_symlink():
            raise MilsedError(f"{inner} is a link, which would lead clips out of {folder}")
    inputs = {os.path.realpath(s) for s in found.sources.values() if isinstance(s, str)}
    earlier = {
        name
        for name, checksum in _listed(folder / INDEX).items()
        if (path := path_for(folder, name)).is_file()
        and not path.parent.is_symlink()
        and file_sha256(path) == checksum
        and os.path.realpath(path) not in inputs
    }
    check_outputs([path_for(folder, f) for f in files if f not in earlier], inputs, overwrite=False)
    return [Path(INDEX), *(path_for("", name) for name in earlier)]


def _listed(index: Path) -> dict[str, str]:
    """The checksum of each name in an index that it could have been given."""
    try:
        table = pd.read_csv(index, usecols=["clip_file", "sha256"], dtype=str, na_filter=False)
    except FileNotFoundError, ValueError:
        return {}
    return {
        name: checksum
        for name, checksum in zip(
            map(unescape_formula, table["clip_file"]), table["sha256"], strict=True
        )
        if name.count("/") == 1 and not any(map(is_unfit, name.split("/")))
    }


def _written(
    draft: Path, table: pd.DataFrame, found: Found, padding: float, channel: int | None
) -> pd.DataFrame:
    """The rows of the clips that could be cut, with their ends."""
    files, rows_of = table["clip_file"].tolist(), table.groupby("filename").indices
    times = np.column_stack([table["onset"], table["clip_start"], table["offset"] + padding])
    folders = [path_for(draft, name) for name in {file.split("/")[0] for file in files}]
    for folder in folders:
        folder.mkdir()

    def cut(name: str) -> tuple[list[float | None], list[Fault]] | AudioError:
        cuts = [Cut(path_for(draft, files[row]), *times[row]) for row in rows_of[name]]
        try:
            return write_cuts(found.sources[name], cuts, channel)
        except AudioError as error:
            for each in cuts:
                each.path.unlink(missing_ok=True)
            return error

    ends = np.full(len(table), np.nan)
    with progress_bar("Cutting", len(rows_of), "file") as bar:
        for name, outcome in zip(rows_of, parallel_map(cut, rows_of), strict=True):
            if isinstance(outcome, AudioError):
                note_faults(found.failures, name, found.sources[name], outcome)
            else:
                note_faults(found.failures, name, found.sources[name], outcome[1])
                ends[rows_of[name]] = outcome[0]
                if late := outcome[0].count(None):
                    note_late_events(found.failures, name, late)
            bar.update()
    if len(table) and np.isnan(ends).all():  # or earlier clips would give way to none
        raise MilsedError("no clip could be cut")
    for folder in (folder for folder in folders if not any(folder.iterdir())):
        folder.rmdir()
    return table.assign(clip_end=ends.round(9)).dropna(subset="clip_end", ignore_index=True)
