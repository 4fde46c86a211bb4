"""Where each recording was made: its top folder, unless a table says otherwise."""

import os
import unicodedata
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import pandas as pd

from milsed.audio import Source
from milsed.audio.stamps import parse_time
from milsed.core.errors import MilsedError
from milsed.core.progress import say, some
from milsed.labels import match_names
from milsed.labels import source as label_source
from milsed.labels.cells import NotLabels, frame_rows
from milsed.labels.rows import cells_of


class Placed(NamedTuple):
    sites: dict[str, str]  # of every recording
    starts: dict[str, datetime]  # of those for which the table gives one


def place(sources: Mapping[str, Source], table: Any) -> Placed:
    """`table` is a file, a frame, or a mapping from recordings and folders to sites."""
    sites, starts = ({}, {}) if table is None else _read(table)
    folders = {name: [_folder_key(p) for p in PurePosixPath(name).parents] for name in sources}
    for name, source in sources.items():
        if "/" not in name:
            folders[name] = [_folder_key(_top_folder(name, source))]
    known = {folder for its in folders.values() for folder in its}
    of_folder = {_folder_key(key): site for key, site in sites.items()}
    keys = [key for key in sites | starts if key in starts or _folder_key(key) not in known]
    named = match_names(keys, sources)
    if unused := [key for key in keys if key not in named]:
        if len(unused) == len(sites | starts):
            raise MilsedError(
                f"the sites name no recording or folder of the audio: they have {unused[0]}, "
                f"and it has {next(iter(sources))}"
            )
        say(f"The sites name what is not in the audio ({len(unused):,}): {some(unused)}")
    own = {name: sites[key] for key, name in named.items() if key in sites}

    def site_of(name: str) -> str:
        inherited = (of_folder[folder] for folder in folders[name] if folder in of_folder)
        return own.get(name) or next(inherited, "") or _top_folder(name, sources[name])

    return Placed(
        {name: site_of(name) for name in sources},
        {name: starts[key] for key, name in named.items() if key in starts},
    )


def _top_folder(name: str, source: Source) -> str:
    if "/" in name or not isinstance(source, str):
        return name.partition("/")[0]
    folder = Path(os.path.abspath(source)).parent.name
    return os.fsencode(folder).decode(errors="backslashreplace")


def _folder_key(folder: object) -> str:
    return unicodedata.normalize("NFC", str(PurePosixPath(str(folder).replace("\\", "/"))))


def _read(given: Any) -> tuple[dict[str, str], dict[str, datetime]]:
    if isinstance(given, Mapping):
        given = pd.DataFrame(given.items(), columns=["filename", "site"])
    is_frame = isinstance(given, pd.DataFrame)
    path, rows = (Path("the sites"), frame_rows(given)) if is_frame else (Path(given), None)
    if not is_frame and not path.is_file():
        raise MilsedError(f"{path} is not a file")
    unfit = MilsedError(f"{path} needs the columns filename,site or folder,site, and may add start")
    try:
        table = label_source.Source(path, {"filename": "folder"}, rows).table
    except NotLabels:
        raise unfit from None
    roles = {role: at for role in ("site", "start") if (at := table.find(role)) is not None}
    if not roles or not (roles := roles | table.roles("filename")).keys() >= {"filename"}:
        raise unfit
    sites: dict[str, str] = {}
    starts: dict[str, datetime] = {}
    for row in cells_of(table, roles):
        name, site, start = row.name(), row["site"], parse_time(row["start"])
        if row["start"] and not start:
            raise row.error(f"write the start {row['start']!r} like 2024-05-01T05:30:00+02:00")
        if site and sites.setdefault(name, site) != site:
            raise row.error(f"{name} is already at the site {sites[name]!r}")
        if start and starts.setdefault(name, start) != start:
            raise row.error(f"{name} already starts at {starts[name]}")
    return sites, starts
