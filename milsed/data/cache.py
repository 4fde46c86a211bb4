"""Features computed once, on all cores, and read back through memory maps.

The folder is named for the settings, and an entry's key for its file's path, size and
times, so nothing stale is ever found. The cache may be deleted at any time.
"""

import os
import shutil
from collections.abc import Collection
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import numpy as np
import platformdirs

from milsed.audio import open_audio
from milsed.core.errors import AudioError, MilsedError
from milsed.core.parallel import core_count, parallel_map
from milsed.core.progress import progress_bar, say
from milsed.core.storage import PathLike, clear_abandoned_drafts, digest, file_stamp
from milsed.data.entries import Entries, Entry
from milsed.data.shard_maker import ShardMaker
from milsed.data.shards import Shards, evict
from milsed.features.framing import Framing

REVISION = 3  # raise it with any change to the code that computes or stores features
ENTRIES_PER_SHARD = 256
DISK_SHARE = 0.2
SIZE_WORTH_SAYING = 200e6


def cache_folder(given: PathLike | None = None) -> Path:
    chosen = given or os.environ.get("MILSED_CACHE") or platformdirs.user_cache_dir("milsed")
    return Path(chosen).absolute()


def size_limit(root: Path) -> float:
    """The bytes that everything in the cache may take together."""
    try:
        limit = 1e9 * float(os.environ.get("MILSED_CACHE_GB", "nan"))
    except ValueError:
        raise MilsedError("MILSED_CACHE_GB must be a number") from None
    return limit if limit >= 0 else DISK_SHARE * shutil.disk_usage(root).total


def _key(text: str) -> int:
    return int(digest(text)[:16], 16)


class FeatureCache:
    """The folder for one kind of features. Only `unlimited` paths may pass `longest` seconds."""

    def __init__(
        self,
        framing: Framing,
        *,
        longest: float,
        unlimited: Collection[str] = (),
        channel: int | None = None,
        cache: PathLike | None = None,
        scheduler: str | None = None,
    ) -> None:
        extractor = framing.extractor
        layout = REVISION, version("soxr"), framing.window, framing.frames, channel, longest
        self.folder = folder = cache_folder(cache) / digest(extractor.identity, repr(layout))
        folder.mkdir(parents=True, exist_ok=True)
        clear_abandoned_drafts(folder)
        self.shards, self._scheduler = Shards(folder, extractor.width), scheduler
        base = os.getcwd() if scheduler else ""
        self._maker = ShardMaker(folder, framing, channel, longest, frozenset(unlimited), base)
        self._file_keys: dict[str, int] = {}

    def _file_key(self, path: str) -> int:
        if path not in self._file_keys:
            self._file_keys[path] = _key(f"{file_stamp(path)} {path in self._maker.unlimited}")
        return self._file_keys[path]

    def keys(self, entries: Entries) -> np.ndarray:
        files = np.array([self._file_key(path) for path in entries.paths], np.uint64)
        copies = np.array([_key(f"{kind} {value}") for kind, value in entries.copies], np.uint64)
        return files[entries.clips] ^ copies[entries.versions]

    def features(self, entries: Entries) -> CachedFeatures:
        """The features of these entries. Whatever is missing is computed first."""
        keys, failures = self.keys(entries), {}
        rows = self.shards.find(keys)
        if (rows < 0).any():
            failures = self._compute(keys[rows < 0], entries.subset(rows < 0))
            rows = self.shards.find(keys)
        self.shards.mark_used(rows[rows >= 0])
        return CachedFeatures(self, entries, rows, failures)

    def trim(self) -> None:
        """Remove what was used longest ago, of any kind of features, until the cache fits."""
        evict(self.folder.parent, size_limit(self.folder.parent))

    def rebuild(self, key: int, entry: Entry) -> np.ndarray:
        """Compute an entry again, and return its new place."""
        say(f"Rebuilding the damaged cache entry of {entry.path}")
        places, failures = self._maker([(key, entry)])
        if failures:
            raise MilsedError(failures[entry.path])
        return places[0]

    def _compute(self, keys: np.ndarray, missing: Entries) -> dict[str, str]:
        self._check_disk(missing)
        size = min(ENTRIES_PER_SHARD, max(16, len(missing) // (8 * core_count())))
        spans = [range(len(keys))[at : at + size] for at in range(0, len(keys), size)]
        jobs = ([(int(keys[n]), missing[n]) for n in span] for span in spans)
        written = []
        failures: dict[str, str] = {}
        with progress_bar("Features", len(missing), "clip") as bar:
            shards = parallel_map(self._maker, jobs, scheduler=self._scheduler)
            for span, (places, its_failures) in zip(spans, shards, strict=True):
                written.append(places)
                failures |= its_failures
                bar.update(len(span))
        self.shards.add(written)
        return failures

    def _check_disk(self, missing: Entries) -> None:
        seconds = []
        for n in range(0, len(missing), max(1, len(missing) // 100)):
            with suppress(AudioError), open_audio(missing[n].path) as recording:
                seconds.append(min(recording.seconds, self._maker.limit(missing[n].path)))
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


class CachedFeatures:
    """The frames of some entries, by position.

    Attributes
    ----------
    entries, lengths
        Those that could be read, and their counts of frames.
    is_present : bool array
        Which of the entries that were asked for those are.
    is_partial : bool array
        Which of those that could be read have lost some of their sound.
    failures
        For each path that could not be read, a line that names it and says why.
    """

    def __init__(
        self, cache: FeatureCache, wanted: Entries, rows: np.ndarray, failures: dict[str, str]
    ) -> None:
        self.is_present, self.failures = rows >= 0, failures
        self.entries = wanted.subset(self.is_present)
        self._cache, self._places = cache, cache.shards.places[rows[self.is_present]]
        self._verified = np.zeros(len(self.entries), bool)
        self.lengths, self.is_partial = (
            self._places["frames"].copy(),
            self._places["partial"].copy(),
        )

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: int) -> np.ndarray:
        """Read-only float16 (frames, width). An entry is checked when it is first read."""
        cache, places = self._cache, self._places
        frames = cache.shards.read(places[index], verify=not self._verified[index])
        if frames is None:
            places[index] = cache.rebuild(int(places["key"][index]), self.entries[index])
            frames = cache.shards.read(places[index], verify=True)
            if frames is None:
                raise MilsedError(f"{cache.folder} does not keep what is written to it")
        self._verified[index] = True
        return frames
