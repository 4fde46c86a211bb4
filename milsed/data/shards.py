"""The cache's files. Each shard is written once, by one job, so runs can share a folder.

``NAME.f16`` holds the float16 frames of many entries end to end. ``NAME.index`` comes last
and holds a `PLACE` for each. Names sort by age, and a later entry replaces an earlier one
with the same key.
"""

import os
import time
import uuid
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from milsed.core.storage import atomic_file

OPEN_SHARDS = 128  # well below any system's limit on open files
IN_USE_SECONDS = 3600
PLACE = np.dtype(
    [
        ("key", "<u8"),
        ("shard", "S29"),
        ("start", "<i8"),
        ("frames", "<i8"),
        ("checksum", "<u4"),
        ("partial", "?"),
    ]
)


def new_shard_name() -> str:
    return f"{time.time_ns():020d}-{uuid.uuid4().hex[:8]}"


def write_shard(folder: Path, entries: Iterable[tuple[int, np.ndarray, bool]]) -> np.ndarray:
    """Write each key's frames, and whether some sound was lost. Return their places."""
    shard, rows, start = new_shard_name(), [], 0
    with atomic_file(folder / f"{shard}.f16", "wb") as file:
        for key, frames, is_partial in entries:
            data = frames.astype("<f2").tobytes()
            file.write(data)
            rows.append((key, shard, start, len(frames), zlib.crc32(data), is_partial))
            start += len(frames)
    places = np.array(rows, PLACE)
    if rows:
        write_index(folder, shard, places)
    else:
        (folder / f"{shard}.f16").unlink()
    return places


def write_index(folder: Path, shard: str, places: np.ndarray) -> None:
    with atomic_file(folder / f"{shard}.index", "wb") as file:
        file.write(places.tobytes())


def evict(root: Path, limit: float) -> None:
    """Keep all shards under `root` within `limit` bytes, but for those that may be in use."""
    shards = []
    for index in root.glob(f"*/{'[0-9]' * 20}-*.index"):
        with suppress(OSError):  # another run was quicker
            shards.append((index.stat().st_mtime, index.with_suffix(".f16").stat().st_size, index))
    total = sum(size for _, size, _ in shards)
    for used, size, index in sorted(shards):
        if total > limit and time.time() - used > IN_USE_SECONDS:
            with suppress(OSError):
                index.unlink()
                index.with_suffix(".f16").unlink()
            total -= size


class Shards:
    """Finds and reads entries. A shard that is damaged in its index or size is passed over."""

    def __init__(self, folder: Path, width: int) -> None:
        @lru_cache(OPEN_SHARDS)
        def mapped(shard: bytes) -> np.ndarray:
            frames = np.memmap(folder / f"{shard.decode()}.f16", "<f2", "r")
            return np.asarray(frames).reshape(-1, width)

        self._folder, self._width, self._mapped = folder, width, mapped
        self.places, listed = np.empty(0, PLACE), []
        for index in sorted(folder.glob("*.index")):
            with suppress(OSError):
                places = np.fromfile(index, PLACE)
                if index.with_suffix(".f16").stat().st_size == 2 * width * places["frames"].sum():
                    listed.append(places)
        self.add(listed)

    def __reduce__(self) -> tuple[type, tuple[Path, int], dict[str, np.ndarray]]:
        return Shards, (self._folder, self._width), {"places": self.places}

    def add(self, written: list[np.ndarray]) -> None:
        self.places = np.concatenate([self.places, *written], dtype=PLACE)

    def mark_used(self, rows: np.ndarray) -> None:
        for shard in set(self.places["shard"][rows].tolist()):
            with suppress(OSError, ValueError):  # it may be another user's, or damaged
                os.utime(self._folder / f"{shard.decode()}.index")

    def find(self, keys: np.ndarray) -> np.ndarray:
        """Each key's row in `places`, or -1."""
        if not len(self.places):
            return np.full(len(keys), -1)
        order = np.argsort(self.places["key"], kind="stable")
        held = self.places["key"][order]
        latest = np.searchsorted(held, keys, side="right") - 1
        return np.where(held[latest] == keys, order[latest], -1)

    def read(self, place: np.void, *, verify: bool) -> np.ndarray | None:
        """The entry's frames, or None if they are gone or damaged."""
        _, shard, start, count, checksum, _ = place.item()
        try:
            frames = self._mapped(shard)[start : start + count]
        except OSError, ValueError:
            return None
        return None if verify and zlib.crc32(frames.data) != checksum else frames
