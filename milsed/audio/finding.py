"""Which files are recordings, and the names that they carry in results."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path, PurePath

from milsed.core.errors import MilsedError
from milsed.core.progress import say
from milsed.core.storage import PathLike
from milsed.core.suffixes import AUDIO_SUFFIXES

# Operating systems and network drives keep deleted files and thumbnails in these.
SYSTEM_FOLDERS = {"$recycle.bin", "recycler", "#recycle", "@recycle", "@eadir", "__macosx"}
SYSTEM_FOLDERS |= {"system volume information", "lost+found"}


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
    try:
        entries = list(os.scandir(folder))
    except OSError as error:
        say(f"Passed over the folder {folder}: {error.strerror}")
        return
    for entry in entries:
        if entry.name.startswith(".") or entry.name.lower() in SYSTEM_FOLDERS:
            continue
        # Unlike the entry's own test, this one is false for a link that loops.
        if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():
            yield from _walk(entry.path, f"{prefix}{entry.name}/", above | {real})
        elif os.path.splitext(entry.name)[1].lower() in AUDIO_SUFFIXES:
            yield _as_text(prefix + entry.name), entry.path
        elif entry.is_symlink() and not os.path.exists(entry):
            say(f"Passed over the link {entry.path}, which leads nowhere")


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
            else [(_as_text(Path(source).name), os.fspath(source))]
        )
    ]
    if not found:
        raise MilsedError("no audio was given")
    names = {os.path.abspath(path): name for name, path in found}
    if len(set(names.values())) == len(names):
        return {name: path for name, path in found if names[os.path.abspath(path)] == name}
    return dict(zip(distinct_names(list(map(Path, names))), names, strict=True))


def distinct_names(paths: Sequence[PurePath]) -> list[str]:
    """Absolute paths without the folders that all share. Drives that differ become folders."""
    routes = [(path.drive.replace(":", "").strip("\\"), *path.parts[1:]) for path in paths]
    levels = zip(*(route[:-1] for route in routes), strict=False)
    shared = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
    kind = type(paths[0])
    return [_as_text(kind(*route[shared:]).as_posix()) for route in routes]


def _as_text(name: str) -> str:
    """Names go into UTF-8 tables, even where the file system's bytes are not that."""
    return os.fsencode(name).decode(errors="backslashreplace")
