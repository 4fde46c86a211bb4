"""The one guard that every output passes before the work starts.

Audio and inputs are never replaced, and other files only on request. While a run holds its
outputs, another that asks for them is refused.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from milsed.core.errors import MilsedError
from milsed.core.progress import some
from milsed.core.storage import PathLike, clear_drafts, hidden_sibling, is_stream
from milsed.core.suffixes import AUDIO_SUFFIXES

# How recordings start, for those that go by another name.
AUDIO_START = re.compile(
    rb"(RIF[FX]|RF64|BW64)....WAVE|riff\x2e\x91|FORM....AIF|caff\0|\.snd\0|fLaC|OggS\0|wvpk"
    rb"|ID3[\2-\4]|\xff[\xe2-\xfd]|\0...ftyp|\x1a\x45\xdf\xa3|#!AMR",
    re.DOTALL,
)


@contextmanager
def claimed(output: PathLike, inputs: Iterable[PathLike], *, overwrite: bool) -> Iterator[None]:
    """Hold one file for the work that makes it."""
    with locked(output):
        check_outputs([output], inputs, overwrite=overwrite)
        clear_drafts([output])
        yield


@contextmanager
def locked(*outputs: PathLike | None) -> Iterator[None]:
    """Keep other runs from these files or folders. A killed run's lock holds nothing."""
    with ExitStack() as held:
        for path in dict.fromkeys(_targets(outputs)):
            _check_folder(path.parent)
            lock = hidden_sibling(path, "lock")
            try:
                held.enter_context(FileLock(lock, timeout=0))
            except Timeout:
                raise MilsedError(f"another run of milsed is writing {path}") from None
            held.callback(_remove, lock)
        yield


def check_outputs(
    outputs: Iterable[PathLike | None], inputs: Iterable[PathLike], *, overwrite: bool
) -> None:
    """Raise unless each of these files may be written."""
    targets = _targets(outputs)
    if len(set(targets)) < len(targets):
        raise MilsedError("two outputs have the same path")
    for folder in {target.parent for target in targets}:
        _check_folder(folder)
    existing = [target for target in targets if target.exists()]
    identities = set(map(_identity, existing))
    for source in inputs if existing else ():
        if os.path.exists(source) and _identity(source) in identities:
            raise MilsedError(f"{source} is an input; choose another name for the output")
    for target in existing:
        if target.is_dir():
            raise MilsedError(f"{target} is a folder, where the name of a file is expected")
        if _is_audio(target):
            raise MilsedError(f"{target} is a recording; choose another name for the output")
    if existing and not overwrite:
        exist, them = ("exists", "it") if len(existing) == 1 else ("exist", "them")
        names = some(list(map(str, existing)), 3)
        raise MilsedError(f"{names} already {exist}; add --overwrite to replace {them}")


def _targets(outputs: Iterable[PathLike | None]) -> list[Path]:
    return [Path(os.path.realpath(p)) for p in outputs if p is not None and not is_stream(p)]


def _check_folder(folder: Path) -> None:
    nearest = next((path for path in (folder, *folder.parents) if path.exists()), folder)
    if not nearest.is_dir():
        raise MilsedError(f"{nearest} is not a folder")
    if not os.access(nearest, os.W_OK):
        raise MilsedError(f"there is no permission to write in {nearest}")


def _identity(path: PathLike) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_dev, status.st_ino


def _is_audio(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix.lower() in AUDIO_SUFFIXES or bool(AUDIO_START.match(file.read(12)))


def _remove(lock: Path) -> None:
    with suppress(OSError):  # on Windows it is filelock that removes it
        lock.unlink()
