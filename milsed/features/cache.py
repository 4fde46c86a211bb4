"""Features computed once, on all cores, and read back through memory maps.

The folder is named for the settings, and an entry's key for its file's path, size and
times, so nothing stale is ever found. The cache may be deleted at any time.
"""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import platformdirs

from milsed.audio import open_audio, read_audio
from milsed.augment.copies import ORIGINAL, Copy, make_copies
from milsed.errors import AudioError, MilsedError
from milsed.features.framing import Framing
from milsed.features.shards import Place, ShardReader, read_places, write_shard
from milsed.parallel import core_count, parallel_map
from milsed.progress import progress_bar, say
from milsed.storage import PathLike, digest, file_stamp

REVISION = 1  # raise it with any change to the code that computes features
ENTRIES_PER_SHARD = 256
SHORTEST_TAIL = 0.25  # seconds; less than this after a full window is a codec's padding
SIZE_WORTH_SAYING = 200e6


class Entry(NamedTuple):
    """One version of one recording."""

    path: str
    copy: Copy = ORIGINAL


def cache_folder(given: PathLike | None = None) -> Path:
    chosen = given or os.environ.get("MILSED_CACHE") or platformdirs.user_cache_dir("milsed")
    return Path(chosen).absolute()


def keys_of(entries: Sequence[Entry]) -> list[str]:
    stamps = {path: digest(file_stamp(path)) for path in {entry.path for entry in entries}}
    return [f"{stamps[path]} {copy.kind} {copy.value}" for path, copy in entries]


@dataclass(frozen=True)
class _ShardMaker:
    folder: Path
    framing: Framing
    channel: int | None
    longest: float
    base: str  # of relative paths, since a worker has its own current folder

    def __call__(self, job: list[tuple[str, Entry]]) -> tuple[dict[str, Place], dict[str, str]]:
        failures: dict[str, str] = {}

        def computed() -> Iterator[tuple[str, np.ndarray]]:
            for path, items in groupby(job, lambda item: item[1].path):
                keys = {entry.copy: key for key, entry in items}
                try:
                    waveform, rate = read_audio(
                        os.path.join(self.base, path), channel=self.channel, longest=self.longest
                    )
                    for copy, changed in make_copies(waveform, rate, keys):
                        yield keys[copy], self._frames(changed, rate)
                except AudioError as error:
                    failures[path] = str(error)

        return write_shard(self.folder, computed()), failures

    def _frames(self, waveform: np.ndarray, rate: int) -> np.ndarray:
        """Window by window, as detection sees them, since some features scale by the window."""
        framing, size = self.framing, round(self.framing.window * rate)
        starts = range(0, max(1, len(waveform) - round(SHORTEST_TAIL * rate)), size)
        *full, last = (framing.extractor(waveform[at : at + size], rate) for at in starts)
        if not framing.local:
            full = [framing.fill(frames, framing.frames) for frames in full]
        return np.concatenate([*full, last[: framing.frames]])


class CachedFeatures:
    """The frames of some entries, by position. Making one computes whatever is missing.

    Attributes
    ----------
    entries, keys
        The entries that could be read, and their cache keys.
    failures
        For each path that could not be read, a line that names it and says why.
    """

    def __init__(
        self,
        entries: Sequence[Entry],
        framing: Framing,
        *,
        longest: float,
        channel: int | None = None,
        cache: PathLike | None = None,
        scheduler: str | None = None,
    ) -> None:
        extractor = framing.extractor
        layout = REVISION, version("soxr"), framing.window, framing.frames, channel, longest
        self.folder = folder = cache_folder(cache) / digest(extractor.identity, repr(layout))
        folder.mkdir(parents=True, exist_ok=True)
        self._maker = _ShardMaker(
            folder, framing, channel, longest, os.getcwd() if scheduler else ""
        )
        self._reader = ShardReader(extractor.width)
        keys = keys_of(entries)
        wanted = dict(zip(keys, entries, strict=True))
        places = read_places(folder, wanted, extractor.width)
        self.failures: dict[str, str] = {}
        if missing := [item for item in wanted.items() if item[0] not in places]:
            self._check_disk([entry for _, entry in missing])
            places |= self._compute(missing, scheduler)
        self.keys = [key for key in keys if key in places]
        self.entries = [wanted[key] for key in self.keys]
        self._places = [places[key] for key in self.keys]
        self._verified = np.zeros(len(self.keys), bool)
        self.lengths = np.array([place.frames for place in self._places], int)

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, index: int) -> np.ndarray:
        """Read-only float16 (frames, width). An entry is checked when it is first read."""
        frames = self._reader.read(self._places[index], verify=not self._verified[index])
        if frames is None:
            key, entry = self.keys[index], self.entries[index]
            say(f"Rebuilding the damaged cache entry of {entry.path}")
            places, failures = self._maker([(key, entry)])
            if failures:
                raise MilsedError(failures[entry.path])
            self._places[index] = places[key]
            frames = self._reader.read(places[key], verify=True)
            if frames is None:
                raise MilsedError(f"{self.folder} does not keep what is written to it")
        self._verified[index] = True
        return frames

    def _compute(self, missing: list[tuple[str, Entry]], scheduler: str | None) -> dict[str, Place]:
        size = min(ENTRIES_PER_SHARD, max(16, len(missing) // (8 * core_count())))
        jobs = [missing[at : at + size] for at in range(0, len(missing), size)]
        places: dict[str, Place] = {}
        with progress_bar("Features", len(missing), "clip") as bar:
            shards = parallel_map(self._maker, jobs, scheduler=scheduler)
            for job, (written, failures) in zip(jobs, shards, strict=True):
                places |= written
                self.failures |= failures
                bar.update(len(job))
        return places

    def _check_disk(self, missing: list[Entry]) -> None:
        seconds = []
        for entry in missing[:: max(1, len(missing) // 100)]:
            with suppress(AudioError), open_audio(entry.path) as recording:
                seconds.append(min(recording.seconds, self._maker.longest))
        extractor, folder = self._maker.framing.extractor, self.folder
        needed = len(missing) * np.mean(seconds or 0) / extractor.hop * extractor.width * 2
        free = shutil.disk_usage(folder).free
        account = (
            f"Features for {len(missing):,} clips take about {needed / 1e9:.1f} GB "
            f"in {folder.parent}, where {free / 1e9:.1f} GB are free"
        )
        if 1.1 * needed > free:
            raise MilsedError(f"{account}; make room, or choose another folder with --cache")
        if needed > SIZE_WORTH_SAYING:
            say(account)
