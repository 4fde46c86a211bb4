"""Which files are recordings, and the names that they carry in results."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from milsed.errors import MilsedError
from milsed.storage import PathLike

SNDFILE_SUFFIXES = {".wav", ".wave", ".bwf", ".rf64", ".w64", ".flac", ".ogg", ".oga", ".aif"}
SNDFILE_SUFFIXES |= {".aiff", ".aifc", ".au", ".caf"}
AUDIO_SUFFIXES = SNDFILE_SUFFIXES | {".mp3", ".opus", ".m4a", ".aac", ".wma", ".amr", ".wv"}
AUDIO_SUFFIXES |= {".mp4", ".mov", ".webm", ".mkv", ".mka", ".avi", ".3gp"}


def find_audio(folder: PathLike) -> dict[str, str]:
    """Map the name of each recording below `folder`, relative to it, to its path."""
    if not os.path.isdir(folder):
        raise MilsedError(f"{folder} is not a folder")
    found = dict(sorted(_walk(os.fspath(folder), "", frozenset())))
    if not found:
        raise MilsedError(f"{folder} holds no audio files")
    return found


def _walk(folder: str, prefix: str, above: frozenset[str]) -> Iterator[tuple[str, str]]:
    real = os.path.realpath(folder)
    if real in above:  # a link back to a parent
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith("."):
                continue
            if entry.is_dir():
                yield from _walk(entry.path, f"{prefix}{entry.name}/", above | {real})
            elif os.path.splitext(entry.name)[1].lower() in AUDIO_SUFFIXES:
                # Names go into UTF-8 tables, even where the file system's bytes are not that.
                name = os.fsencode(prefix + entry.name).decode(errors="backslashreplace")
                yield name, entry.path


def name_audio(sources: PathLike | Iterable[PathLike]) -> dict[str, str]:
    """Map names to paths for any mix of files and folders.

    Names are relative to the folder that was given, and a file's is its own. Where two
    would clash, all are relative to the folder that the sources have in common.
    """
    found = [
        item
        for source in ([sources] if isinstance(sources, str | os.PathLike) else sources)
        for item in (
            find_audio(source).items()
            if os.path.isdir(source)
            else [(Path(source).name, os.fspath(source))]
        )
    ]
    if not found:
        raise MilsedError("no audio was given")
    names = {os.path.abspath(path): name for name, path in found}
    if len(set(names.values())) == len(names):
        return {name: path for name, path in found if names[os.path.abspath(path)] == name}
    common = os.path.commonpath(list(names))
    return {Path(path).relative_to(common).as_posix(): path for path in names}
