"""``OUTPUT.partial``: what an unfinished search has found, and which files it has written."""

import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from milsed.audio.faults import Fault
from milsed.core.errors import MilsedError
from milsed.core.storage import PathLike, atomic_file, digest, is_stream
from milsed.detection.engine import Searched
from milsed.labels.labels import Event
from milsed.labels.writing import FileResult

FOUND, WROTE = "found", "wrote"


class Journal:
    """One JSON list per line. Only the lines' places are held in memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._offsets: dict[str, int] = {}
        self._written: set[str] = set()
        file.seek(end := 0)
        for line in file:
            try:
                kind, key, *_ = json.loads(line if line.endswith(b"\n") else b"")
            except ValueError, TypeError:
                break  # the line that was being written when the run stopped
            self._note(kind, key, end)
            end += len(line)
        file.truncate(end)

    def __contains__(self, key: str) -> bool:
        return key in self._offsets

    def __getitem__(self, key: str) -> Searched[FileResult]:
        self._file.seek(self._offsets[key])
        *_, (name, seconds, events, *rest), rate, faults = json.loads(self._file.readline())
        result = FileResult(name, seconds, [Event(*event) for event in events], *rest)
        return Searched(result, rate, [Fault(*fault) for fault in faults])

    def add(self, key: str, searched: Searched[FileResult]) -> None:
        self._append(FOUND, key, *searched)

    def results(self, keys: Iterable[str]) -> Iterator[FileResult]:
        return (self[key].result for key in keys if key in self)

    def publish(self, draft: Path, path: Path) -> None:
        """Give a whole file its name. The record comes first, so no kill can fall between."""
        self._append(WROTE, _mark(path, draft))
        draft.replace(path)

    def wrote(self, path: PathLike) -> bool:
        """Whether this search wrote the file, and nobody has changed it since."""
        if not self._written or not os.path.isfile(path):
            return False
        return _mark(path, path) in self._written

    def output_file(self, path: PathLike) -> Any:
        return atomic_file(path, publish=self.publish)

    def _append(self, kind: str, key: str, *values: object) -> None:
        self._note(kind, key, self._file.seek(0, os.SEEK_END))
        self._file.write(json.dumps([kind, key, *values]).encode() + b"\n")
        self._file.flush()

    def _note(self, kind: str, key: str, offset: int) -> None:
        if kind == FOUND:
            self._offsets[key] = offset
        elif kind == WROTE:
            self._written.add(key)


def _mark(path: PathLike, content: PathLike) -> str:
    status = os.stat(content)
    return digest(os.path.realpath(path), f"{status.st_size} {status.st_mtime_ns}")


@contextmanager
def open_journal(output: PathLike) -> Iterator[Journal]:
    """The journal of `output`, which is kept only if the search stops with something in it."""
    if is_stream(output):
        with tempfile.TemporaryFile() as anonymous:
            yield Journal(anonymous)
        return
    path, is_finished = Path(f"{os.path.realpath(output)}.partial"), False
    try:
        with path.open("a+b") as file:
            file.seek(0)
            if not b'["'.startswith(file.read(2)):
                raise MilsedError(f"{path} is in the way, and is not milsed's")
            yield Journal(file)
            is_finished = True
    finally:
        if is_finished or (path.is_file() and not path.stat().st_size):
            path.unlink()
