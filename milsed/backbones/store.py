"""Rows of numbers for each recording, computed once on all cores and kept on disk.

An entry is named for its recording's path, size and times, so nothing stale is ever found.
Its two files are named as the feature cache's shards are, which puts them under the same
limit on size: ``NAME.f16`` holds the rows, and ``NAME.index`` comes last and describes them.
"""

import json
import os
import shutil
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from milsed.audio import open_audio
from milsed.audio.faults import Fault
from milsed.core.errors import AudioError, MilsedError
from milsed.core.parallel import parallel_map
from milsed.core.progress import progress_bar
from milsed.core.storage import atomic_file, clear_abandoned_drafts, digest, file_crc32, file_stamp

REVISION = 1  # raise it with any change to how rows are cut, computed or stored
LEAST_FREE_BYTES = 200e6


class Piece(NamedTuple):
    waveform: np.ndarray
    rate: int
    is_first: bool
    is_last: bool

    def own(self, rows: np.ndarray, skipped: int, count: int) -> np.ndarray:
        """Of overlapping pieces' rows, `count` after `skipped`, and those at a recording's ends."""
        return rows[0 if self.is_first else skipped : None if self.is_last else skipped + count]


class Describer(Protocol):
    """Turns sound into rows, a piece at a time. `identity` holds all that decides them."""

    identity: str

    def pieces(self, rate: int) -> tuple[float, float]:
        """The seconds in a piece, and from the start of one to the next."""

    def describe(self, piece: Piece) -> np.ndarray:
        """The piece's rows, in the type in which they are stored."""


@dataclass(frozen=True)
class Stored:
    """One recording's rows. They stay on disk until they are read."""

    file: str
    shape: tuple[int, ...]
    dtype: str
    checksum: int
    rate: int
    seconds: float
    faults: tuple[Fault, ...]

    def __len__(self) -> int:
        return self.shape[0]

    def read(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        start, stop, _ = slice(start, stop).indices(len(self))
        rows = np.empty((max(0, stop - start), *self.shape[1:]), self.dtype)
        with suppress(OSError), open(self.file, "rb", buffering=0) as file:
            file.seek(start * rows[:1].nbytes)
            if file.readinto(rows.data) == rows.nbytes:
                return rows
        raise MilsedError(f"{self.file} left the cache while it was in use; run this again")


class _Ending(NamedTuple):
    rate: int
    seconds: float
    faults: tuple[Fault, ...]


class Store:
    """The entries of one describer, in a folder of their own under `root`."""

    def __init__(self, describer: Describer, root: Path, channel: int | None = None) -> None:
        self._describer, self._channel = describer, channel
        layout = REVISION, version("soxr"), channel, type(channel).__name__
        self.folder = root / digest(describer.identity, repr(layout))
        self.folder.mkdir(parents=True, exist_ok=True)
        clear_abandoned_drafts(self.folder)

    def fill(self, paths: Sequence[str], title: str) -> tuple[dict[str, Stored], dict[str, str]]:
        """Each path's entry, and a line on each that can't be read. Missing ones are made."""
        stems = {path: self._stem(path) for path in paths}
        found = {path: _look_up(stem) for path, stem in stems.items()}
        missing, failures = [path for path, entry in found.items() if entry is None], {}
        with progress_bar(title, len(missing), "file") as bar:
            jobs = ((path, part) for path in missing for part in self._parts(path))
            results = parallel_map(self._describe, jobs) if missing else ()
            for path, parts in groupby(results, key=lambda result: result[0]):
                try:
                    found[path] = self._write(stems[path], (part for _, part in parts))
                except AudioError as error:
                    failures[path] = str(error)
                bar.update()
        return {path: entry for path, entry in found.items() if entry is not None}, failures

    def _stem(self, path: str) -> str:
        key = digest(file_stamp(path))
        return os.path.join(self.folder, f"{int(key[:16], 16):020d}-{key[16:]}")

    def _parts(self, path: str) -> Iterator[Piece | _Ending | AudioError]:
        try:
            with open_audio(path, channel=self._channel) as recording:
                rate, end = recording.rate, 0
                for start, piece in _cut(recording.blocks, rate, *self._describer.pieces(rate)):
                    end = start + len(piece.waveform)
                    yield piece
            yield _Ending(rate, end / rate, tuple(recording.faults))
        except AudioError as error:
            yield error

    def _describe(
        self, job: tuple[str, Piece | _Ending | AudioError]
    ) -> tuple[str, np.ndarray | _Ending | AudioError]:
        path, part = job
        return path, self._describer.describe(part) if isinstance(part, Piece) else part

    def _write(self, stem: str, parts: Iterable[np.ndarray | _Ending | AudioError]) -> Stored:
        count = checksum = 0
        with atomic_file(f"{stem}.f16", "wb") as file:
            for part in parts:
                if isinstance(part, AudioError):
                    raise part
                if isinstance(part, _Ending):
                    ending = part
                    continue
                self._check_disk()
                rows = np.ascontiguousarray(part)
                file.write(rows.data)
                count, checksum = count + len(rows), zlib.crc32(rows.data, checksum)
        facts = (count, *rows.shape[1:]), rows.dtype.str, checksum, *ending
        with atomic_file(f"{stem}.index") as file:
            json.dump([*facts, zlib.crc32(json.dumps(facts).encode())], file)
        return Stored(f"{stem}.f16", *facts)

    def _check_disk(self) -> None:
        if shutil.disk_usage(self.folder).free < LEAST_FREE_BYTES:
            raise MilsedError(
                f"the disk of {self.folder.parent} is nearly full; "
                "make room, or choose another folder with --cache"
            )


def _look_up(stem: str) -> Stored | None:
    """The entry, unless it is missing or damaged."""
    try:
        with open(f"{stem}.index", "rb") as file:
            *facts, their_checksum = json.load(file)
        if zlib.crc32(json.dumps(facts).encode()) != their_checksum:
            return None
        shape, dtype, checksum, rate, seconds, faults = facts
        actual = file_crc32(f"{stem}.f16")
    except OSError, ValueError, TypeError:
        return None
    if actual != checksum:
        return None
    with suppress(OSError):  # it may be another user's
        os.utime(f"{stem}.index")  # what was used longest ago is the first to go
    faults = tuple(Fault(*fault) for fault in faults)
    return Stored(f"{stem}.f16", tuple(shape), dtype, checksum, rate, seconds, faults)


def _cut(
    blocks: Iterable[np.ndarray], rate: int, seconds: float, step: float
) -> Iterator[tuple[int, Piece]]:
    """Each piece and its first sample. The last is the first that reaches the end."""
    size, held, held_samples, start, count = round(seconds * rate), [], 0, 0, 0
    for block in blocks:
        held.append(block)
        held_samples += len(block)
        while held_samples > size:
            waveform = np.concatenate(held) if len(held) > 1 else held[0]
            yield start, Piece(waveform[:size], rate, count == 0, False)
            count += 1
            passed = round(count * step * rate) - start
            held, held_samples, start = [waveform[passed:]], held_samples - passed, start + passed
    yield start, Piece(np.concatenate(held), rate, count == 0, True)
